import { describe, expect, test } from "vitest";
import { useCluster } from "../../support/cluster.ts";
import { failing } from "../../support/interference.ts";
import { annotated, deployment, job, object, widget, widgetCrd } from "../../support/objects.ts";
import { sceneOn } from "../../support/scene.ts";

const cluster = await useCluster({ audit: false });

describe("a default that was derived from an earlier manifest", () => {
  const web = (pod: object) => {
    const base = deployment("web");
    Object.assign(base.spec.template.spec, pod);
    return base;
  };

  test.for([
    { from: { serviceAccountName: "admin" }, to: {}, account: undefined },
    { from: { serviceAccount: "admin" }, to: { serviceAccount: "reader" }, account: "reader" },
  ])("does not keep the service account of $from", async ({ from, to, account }) => {
    const { sync, get, expectSettled } = await sceneOn(cluster);
    await sync([web(from)]);

    expect((await sync([web(to)])).states).toEqual({ "Deployment web": "updated" });

    expect((await get(web(to))).spec.template.spec.serviceAccountName).toBe(account);
    await expectSettled([web(to)]);
  });

  test("does not stand in the way of a volume's source", async () => {
    const { sync, get } = await sceneOn(cluster);
    const mounted = web({ volumes: [{ name: "data", configMap: { name: "data" } }] });
    await sync([web({ volumes: [{ name: "data" }] })]);

    await sync([mounted]);

    expect((await get(mounted)).spec.template.spec.volumes).toEqual([
      { name: "data", configMap: { name: "data", defaultMode: 0o644 } },
    ]);
  });

  test("does not decide which of a NetworkPolicy's rules are enforced", async () => {
    const { sync, get, expectSettled } = await sceneOn(cluster);
    const policy = (spec: object) =>
      object("networking.k8s.io/v1", "NetworkPolicy", "a", { spec: { podSelector: {}, ...spec } });
    const egress = [{ ports: [{ port: 443 }] }];

    for (const [spec, types] of [
      [{}, ["Ingress"]],
      [{ egress }, ["Ingress", "Egress"]],
      [{ egress, policyTypes: ["Egress"] }, ["Egress"]],
      [{ egress: [] }, ["Ingress"]],
    ] as const) {
      await sync([policy(spec)]);
      expect((await get(policy(spec))).spec.policyTypes).toEqual(types);
    }
    await expectSettled([policy({ egress: [] })]);
  });
});

describe("another API version", () => {
  const scaler = (version: string, spec = {}) =>
    object(`autoscaling/${version}`, "HorizontalPodAutoscaler", "web", {
      spec: {
        scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
        maxReplicas: 3,
        ...spec,
      },
    });
  const metric = (name: string, averageUtilization: number) => ({
    type: "Resource",
    resource: { name, target: { type: "Utilization", averageUtilization } },
  });
  const inV1 = { targetCPUUtilizationPercentage: 33 };
  const inV2 = {
    metrics: [metric("memory", 50), metric("cpu", 33)],
    behavior: { scaleDown: { selectPolicy: "Disabled" } },
  };

  test.for([
    { from: scaler("v1", inV1), to: scaler("v2"), cpu: 80 },
    { from: scaler("v2", inV2), to: scaler("v1"), cpu: 80 },
    { from: scaler("v2", inV2), to: scaler("v1", inV1), cpu: 33 },
  ])(
    "hides nothing that Helm set in $from.apiVersion from adoption (%#)",
    async ({ from, to, cpu }) => {
      const { sync, create, get, expectSettled } = await sceneOn(cluster);
      await create(from, "helm");

      expect((await sync([to], { settings: { allow: ["adopt"] } })).of(to).state).toBe("updated");

      expect((await get(scaler("v2"))).spec).toEqual(
        scaler("v2", { minReplicas: 1, metrics: [metric("cpu", cpu)] }).spec,
      );
      await expectSettled([to]);
    },
  );

  test("loses nothing of an object whose metadata alone is synced", async () => {
    const { sync, create, get } = await sceneOn(cluster);
    const before = await create(scaler("v2", inV2), "helm");

    await sync([annotated(scaler("v1"), { "trueup.dev/sync": "metadata" })]);

    expect((await get(scaler("v2"))).spec).toEqual(before.spec);
  });

  test("is got past although it fails only the write, and not its dry run", async () => {
    const { sync, group } = await sceneOn(cluster);
    const crd = widgetCrd(group, { size: { type: "integer" } }, { size: { type: "integer" } });
    const moved = widget(group, "a", { size: 2 }, "v2");
    await sync([crd, widget(group, "a")]);
    const refusing = failing(/./, 500, "failed to prune fields: .spec.size: field not declared");
    let refusals = 0;

    const report = await sync([crd, moved], {
      through: (send) => (request) => {
        const isWrite =
          request.path.includes("/widgets/a?") &&
          request.method === "PATCH" &&
          !request.path.includes("dryRun");
        return (isWrite && refusals++ === 0 ? refusing(send) : send)(request);
      },
    });

    expect(report.of(moved).state).toBe("updated");
  });

  test("is got past if the server begins to serve it between the read and the write", async () => {
    const { sync, group } = await sceneOn(cluster);
    const size = { type: "integer" };
    const crd = widgetCrd(group, { size }, { size, depth: size });
    const grown = widget(group, "a", { size: 1, depth: 2 }, "v2");
    await sync([crd, widget(group, "a")]);
    const notServed = failing(/./, 404, "the server could not find the requested resource");
    let reads = 0;

    const report = await sync([crd, grown], {
      through: (send) => (request) => {
        const isRead = request.method === "GET" && /\/v2\/.*\/widgets\/a\b/.test(request.path);
        return (isRead && reads++ === 0 ? notServed(send) : send)(request);
      },
    });

    expect([report.of(grown).state, reads > 1]).toEqual(["updated", true]);
  });

  test("that comes with the same pass is planned as the pass turns out", async () => {
    const { sync, create, group } = await sceneOn(cluster);
    const size = { type: "integer" };
    await sync([widgetCrd(group), widget(group, "same"), widget(group, "grown")]);
    await create(widget(group, "theirs"), "kustomize-controller");

    const report = await sync([
      widgetCrd(group, { size }, { size, depth: size }),
      widget(group, "same", { size: 1 }, "v2"),
      widget(group, "grown", { size: 1, depth: 2 }, "v2"),
      widget(group, "theirs", { size: 1 }, "v2"),
      widget(group, "new", { size: 1 }, "v2"),
    ]);

    expect(report.states).toMatchObject({
      "Widget same": "unchanged",
      "Widget grown": "updated",
      "Widget theirs": "blocked",
      "Widget new": "created",
    });
  });
});

test("a change that only a new Job or Pod can take is a recreate, in whatever words it is refused", async () => {
  const { sync } = await sceneOn(cluster);
  const pod = (name: string, names: string[], spec = {}) =>
    object("v1", "Pod", name, {
      spec: { containers: names.map((each) => ({ name: each, image: "app" })), ...spec },
    });
  const indexed = (completions: number) =>
    job("shards", { completionMode: "Indexed", completions });
  const tolerations = [{ key: "gpu", operator: "Exists" }];
  await sync([indexed(2), pod("grows", ["a"]), pod("tolerates", ["a"], { tolerations })]);

  const report = await sync([indexed(3), pod("grows", ["a", "b"]), pod("tolerates", ["a"])]);

  expect(Object.values(report.states)).toEqual(["recreated", "recreated", "recreated"]);
});
