import { randomBytes } from "node:crypto";
import { describe, expect, test } from "vitest";
import { readLedgers, writeLedger } from "../../../shared/sync/ledger/store.ts";
import { outcomeOf } from "../../../shared/sync/outcome.ts";
import { fakeClock } from "../../support/clock.ts";
import { passOn, useCluster } from "../../support/cluster.ts";
import { examplesIn } from "../../support/examples.ts";
import { before, failing } from "../../support/interference.ts";
import {
  annotated,
  configMap,
  configMaps,
  deadWebhook,
  deployment,
  namespace,
  object,
  roleBinding,
  secret,
  service,
  widget,
  widgetCrd,
} from "../../support/objects.ts";
import { eventually, sceneOn } from "../../support/scene.ts";

const cluster = await useCluster({ audit: false });
const [a, b, shared] = [configMap("a"), configMap("b"), configMap("shared")];
const ready = {
  status: {
    observedGeneration: 1,
    replicas: 1,
    updatedReplicas: 1,
    readyReplicas: 1,
    availableReplicas: 1,
  },
};

describe("a bundle", () => {
  test("two manifests of one object are an error that names both, whatever their versions and namespaces say", async () => {
    const { sync, name } = await sceneOn(cluster);
    const role = (metadata = {}) =>
      object("rbac.authorization.k8s.io/v1", "ClusterRole", name, { metadata });

    const report = await sync([role(), a, role({ namespace: "other" })]);

    expect(report).toMatchObject({
      writes: 0,
      problems: [
        { where: "app.yaml:3", what: `ClusterRole ${name} is also defined at app.yaml:1` },
      ],
    });
  });

  test("goes in stage by stage, and out in reverse", async () => {
    const { sync, name, group } = await sceneOn(cluster);
    const objects = [
      deadWebhook(name, ["none"], ["pods"]),
      widget(group, "a"),
      deployment("web"),
      roleBinding("team", "view"),
      a,
      widgetCrd(group),
    ];
    const order: string[] = [];
    const onResult = (_: string, result: any) => void order.push(result.object.kind);

    await sync(objects, { onResult, planned: false });
    await sync([], { onResult, planned: false, settings: { uninstall: true, allow: ["prune"] } });

    const kinds = objects.map(({ kind }) => kind);
    expect(order).toEqual([...kinds.toReversed(), ...kinds]);
  });

  test("a plan finds faults in objects whose namespace is still to be made", async () => {
    const { sync, name } = await sceneOn(cluster);
    const settings = { namespace: `${name}-new` };

    const report = await sync([namespace(`${name}-new`), a, deployment("web", { replicas: -1 })], {
      settings,
    });

    expect(Object.values(report.states)).toEqual(["created", "created", "blocked"]);
  });

  test("its default namespace can be created, and is then nobody's to delete", async () => {
    const { sync, name, get } = await sceneOn(cluster);
    const settings = { namespace: `${name}-new`, createNamespace: true };

    expect(Object.values((await sync([a], { settings })).states)).toEqual(["created", "created"]);
    expect(await sync([a], { settings })).toMatchObject({ requests: 2, writes: 0 });
    await sync([], { settings: { ...settings, uninstall: true, allow: ["prune"] } });

    expect((await get(namespace(`${name}-new`))).metadata.deletionTimestamp).toBeUndefined();
  });

  test("objects to be made only if absent are never touched once they are there", async () => {
    const { syncAll, bundle, create, get } = await sceneOn(cluster);
    const theirs = await create(configMap("a", { mode: "theirs" }));

    const report = await syncAll([bundle("base", [a, b], {}, { onlyIfAbsent: true })]);

    expect(report.states.base).toEqual({ "ConfigMap a": "unchanged", "ConfigMap b": "created" });
    expect([await get(a), (await get(b)).metadata.labels]).toEqual([theirs, undefined]);
  });

  test("a broken APIService holds up nothing but its own kinds", async () => {
    const { sync, group, name } = await sceneOn(cluster);
    const spec = {
      group,
      version: "v1",
      groupPriorityMinimum: 100,
      versionPriority: 1,
      service: { namespace: name, name: "none" },
      insecureSkipTLSVerify: true,
    };
    const api = object("apiregistration.k8s.io/v1", "APIService", `v1.${group}`, { spec });
    await sync([api]);

    const report = await sync([api, a, widget(group, "w")], { verify: true });

    expect(Object.values(report.states)).toEqual(["unchanged", "created", "waiting"]);
    expect(report.of(api).health?.state).toBe("progressing");
  });

  test("changes wait for a healthy dependency, while drift is repaired all the same", async () => {
    const { syncAll, bundle, edit, remove } = await sceneOn(cluster);
    const web = deployment("web");
    const states = async (objects: any[]) =>
      (
        await syncAll(
          [bundle("app", objects, { dependsOn: ["base", "elsewhere"] }), bundle("base", [web])],
          { planned: false },
        )
      ).states.app;

    expect(await states([a, b])).toEqual({ "ConfigMap a": "waiting", "ConfigMap b": "waiting" });
    await edit(web, ready, "controller", "status");
    expect(await states([a, b])).toEqual({ "ConfigMap a": "created", "ConfigMap b": "created" });
    await edit(web, { status: { availableReplicas: 0 } }, "controller", "status");
    await remove(a);
    expect(await states([a, shared])).toEqual({
      "ConfigMap a": "created",
      "ConfigMap b": "waiting",
      "ConfigMap shared": "waiting",
    });
  });

  test("an observed bundle shows how it differs, whatever its dependencies", async () => {
    const { syncAll, bundle } = await sceneOn(cluster);
    const observed = bundle("app", [a], { mode: "observe", dependsOn: ["base"] });

    const report = await syncAll([observed, bundle("base", [b], { mode: "observe" })], {
      planned: false,
    });

    expect(report.states.app).toEqual({ "ConfigMap a": "created" });
  });

  test("twenty bundles share their lists, and health costs no request", async () => {
    const { syncAll, bundle } = await sceneOn(cluster);
    const bundles = Array.from({ length: 20 }, (_, n) =>
      bundle(`b${n}`, [configMap(`c${n}`), deployment(`d${n}`)]),
    );
    await syncAll(bundles, { planned: false });

    const report = await syncAll(bundles, { planned: false });

    expect(report).toMatchObject({ requests: 3, writes: 0 });
    expect(outcomeOf(report, fakeClock())).toMatchObject({ kind: "converged", changes: [] });
    expect(outcomeOf(report, fakeClock()).units![0]).toMatchObject({
      sync: "in-sync",
      health: "progressing",
    });
  });

  test("a new Kubernetes version, or a day, brings a full verification", async () => {
    const { sync } = await sceneOn(cluster);
    const clock = fakeClock();
    let dryRuns = 0;
    const through = (send: any) => (request: any) => (
      (dryRuns += Number(request.path.includes("dryRun"))),
      send(request)
    );
    const verified = async (kubernetesVersion: string) => (
      (dryRuns = 0),
      await sync([a, b], { clock, through, kubernetesVersion }),
      dryRuns
    );

    expect([
      await verified("1.33"),
      await verified("1.33"),
      await verified("1.34"),
      await verified("1.34"),
    ]).toEqual([0, 0, 2, 0]);
    clock.step(24 * 3_600_000);
    expect([await verified("1.34"), await verified("1.34")]).toEqual([2, 0]);
  });

  test.for([false, true])(
    "a pass that runs out of time (verifying: %s) goes on where it stopped",
    async (verify) => {
      const { sync } = await sceneOn(cluster);
      const objects = configMaps(40);
      const clock = fakeClock();
      if (verify) await sync(objects, { clock, planned: false });
      const deadline = new Date(clock.now().getTime() + 1000);

      const first = await sync(objects, {
        clock,
        deadline,
        verify,
        through: before(/^PATCH/, () => clock.step(1000)),
      });
      const patched: string[] = [];
      const second = await sync(objects, {
        clock,
        through: (send) => (request) => (
          request.method === "PATCH" && patched.push(request.path),
          send(request)
        ),
      });

      expect([first.outOfTime, first.sync, second.sync]).toEqual([true, "waiting", "in-sync"]);
      expect(patched).toHaveLength(first.objects.filter(({ state }) => state === "waiting").length);
      expect(patched.length).toBeLessThan(40);
    },
  );
});

describe("ownership", () => {
  test("adopting a Helm release's object removes what Helm left, but nothing outside metadata without consent", async () => {
    const { sync, create, get, expectSettled } = await sceneOn(cluster);
    await create(
      annotated(deployment("web", { replicas: 3, container: { args: ["old"] } }), {
        "meta.helm.sh/release-name": "web",
      }),
      "helm",
    );
    await create(configMap("a", { mode: "one", theirs: "x" }), "helm");
    await create(configMap("b", { mode: "one", theirs: "x" }), "some-controller");

    const report = await sync([deployment("web"), a, b]);

    expect(Object.values(report.states)).toEqual(["blocked", "blocked", "updated"]);
    expect(report.of(a).problem!.what).toBe(
      "it exists already, and adopting it would remove theirs",
    );
    const approvals = report.objects.flatMap(({ consent }) => consent?.id ?? []);
    await sync([deployment("web"), a, b], { approvals });
    const web = await get(deployment("web"));
    expect([web.spec.replicas, web.spec.template.spec.containers[0].args]).toEqual([3, undefined]);
    expect([(await get(a)).data, (await get(b)).data]).toEqual([
      { mode: "one" },
      { mode: "one", theirs: "x" },
    ]);
    await expectSettled([deployment("web"), a, b]);
  });

  test.for([
    { rival: "Flux", manager: "kustomize-controller", marks: {} },
    { rival: "Argo CD", manager: "someone", marks: { "argocd.argoproj.io/tracking-id": "app" } },
    { rival: "an EKS add-on", manager: "eks", marks: {} },
  ])("what $rival manages is adopted only with consent", async ({ rival, manager, marks }) => {
    const { sync, apply, get } = await sceneOn(cluster);
    const theirs = await apply(annotated(a, marks as any), manager);

    expect((await sync([a])).of(a).problem).toMatchObject({
      code: "needs-consent",
      what: expect.stringContaining(rival),
    });
    expect([await get(a), (await sync([a])).writes]).toEqual([theirs, 0]);
    expect((await sync([annotated(a, { "trueup.dev/adopt": "true" })])).of(a).state).toBe(
      "updated",
    );
  });

  test("on an adopted Namespace or ServiceAccount only the declared fields are enforced", async () => {
    const { sync, create, edit, get, name } = await sceneOn(cluster);
    const account = object("v1", "ServiceAccount", "app");
    await create(annotated(account, { theirs: "x" }), "kubectl-create");
    await edit(namespace(name), { metadata: { annotations: { theirs: "x" } } }, "kubectl-annotate");
    const wanted = [namespace(name), account].map((each) => annotated(each, { ours: "y" }));

    await sync(wanted);
    await sync(wanted, { verify: true });

    for (const each of wanted)
      expect((await get(each)).metadata.annotations).toMatchObject({ theirs: "x", ours: "y" });
  });

  test("an object moves between bundles without being deleted, however long the move takes", async () => {
    const { syncAll, bundle, get } = await sceneOn(cluster);
    await syncAll([bundle("from", [a, shared]), bundle("to", [b])]);
    const { uid } = (await get(shared)).metadata;
    const from = bundle("from", [a]);

    expect(
      (
        await syncAll([from, bundle("to", [b, shared], {}, { suspended: true })], {
          planned: false,
        })
      ).states.from!["ConfigMap shared"],
    ).toBe("kept");
    const moved = await syncAll([from, bundle("to", [b, shared])]);

    expect([moved.states.from!["ConfigMap shared"], moved.states.to!["ConfigMap shared"]]).toEqual([
      "released",
      "updated",
    ]);
    expect((await get(shared)).metadata.uid).toBe(uid);
    expect((await syncAll([from, bundle("to", [b])])).states.to!["ConfigMap shared"]).toBe(
      "deleted",
    );
  });

  test("a removed bundle loses nothing, and a renamed one keeps its objects", async () => {
    const { syncAll, bundle, get } = await sceneOn(cluster);
    await syncAll([bundle("old", [a, b])]);

    expect((await syncAll([bundle("new", [a])])).bundles).toMatchObject([
      { objects: [{ reason: "moved from bundle old" }] },
    ]);
    expect(await get(b)).toBeDefined();
  });

  test("what a removed bundle leaves is listed by kind, until it is deleted or let go", async () => {
    const { syncAll, bundle, name, remove, ledgers } = await sceneOn(cluster);
    const budget = object("policy/v1", "PodDisruptionBudget", "web", {
      spec: { maxUnavailable: 0 },
    });
    await syncAll([bundle("old", [a, ...configMaps(7), budget])]);
    const folded = [bundle("new", [a])];

    const report = await syncAll(folded);

    expect(report.plan!.warnings).toEqual(report.warnings);
    expect(outcomeOf(report, fakeClock())).toMatchObject({
      kind: "converged",
      warnings: [{ code: "left-behind", where: "bundle old" }],
    });
    expect(report.warnings![0]!.what).toMatch(`/map-4 and 2 more; PodDisruptionBudget ${name}/web`);
    await remove(budget);
    const next = await syncAll(folded);
    expect([next.requests, next.writes]).toEqual([3, 0]);
    expect(next.warnings![0]!.what).toMatch(/and 2 more$/);
    const ledger = (await ledgers()).find(({ metadata }) =>
      next.warnings![0]!.fix.includes(`delete secret ${metadata.name}`),
    );
    await remove({ ...ledger, apiVersion: "v1", kind: "Secret" });
    expect((await syncAll(folded)).warnings).toEqual([]);
  });

  test("two bundles that want one object are both told, and neither writes it", async () => {
    const { syncAll, bundle, get } = await sceneOn(cluster);

    const { states } = await syncAll([bundle("one", [a, shared]), bundle("two", [shared])]);

    expect(states).toEqual({
      one: { "ConfigMap a": "created", "ConfigMap shared": "blocked" },
      two: { "ConfigMap shared": "blocked" },
    });
    expect(await get(shared)).toBeUndefined();
  });

  test("another fleet's object is taken only with consent, and then neither fleet deletes it", async () => {
    const { sync, get, ledgers } = await sceneOn(cluster);
    await sync([a, shared]);
    const [ledger] = await ledgers();
    const other = { fleet: "other" };

    expect((await sync([b, shared], other)).of(shared).problem!.what).toContain("still wants it");
    await sync([b, shared], { ...other, settings: { allow: ["adopt"] } });

    expect(await ledgers()).toContainEqual(ledger);
    expect((await sync([a, shared])).of(shared).state).toBe("blocked");
    expect([(await sync([a])).of(shared).state, (await sync([b], other)).of(shared).state]).toEqual(
      ["released", "kept"],
    );
    expect(await get(shared)).toBeDefined();
  });

  test("the CLI writes to a fleet's bundle only when told to", async () => {
    const { sync } = await sceneOn(cluster);
    const release = { id: "r", sequence: 5 };
    await sync([a], { release });
    const changed = [configMap("a", { mode: "two" })];

    await expect(sync(changed, { fleet: undefined })).rejects.toMatchObject({
      problems: [{ code: "managed-by-fleet" }],
    });
    expect((await sync(changed, { fleet: undefined, overrideFleet: true })).of(a).state).toBe(
      "updated",
    );
    expect((await sync([a], { release })).of(a).state).toBe("updated");
  });
});

describe("the ledger", () => {
  const release = (sequence: number) => ({ release: { id: `r${sequence}`, sequence } });

  test("refuses a pass of an older release", async () => {
    const { sync } = await sceneOn(cluster);
    await sync([a], release(2));

    await expect(sync([b], release(1))).rejects.toMatchObject({
      problems: [{ code: "stale-release" }],
    });
  });

  test("stops the prune of a pass that a newer one has overtaken", async () => {
    const { sync, get } = await sceneOn(cluster);
    await sync([a, b], release(1));

    const stale = await sync([a], {
      ...release(2),
      through: before(/^PUT/, () => sync([a, b], release(3))),
    });

    expect(stale).toMatchObject({ sync: "waiting", problems: [{ code: "ledger-conflict" }] });
    expect(await get(b)).toBeDefined();
  });

  test("is written before the first create, or nothing is created", async () => {
    const { sync, get } = await sceneOn(cluster);

    const report = await sync([a], { through: failing(/^POST .*secrets/, 403) });

    expect(report).toMatchObject({
      sync: "blocked",
      problems: [{ what: expect.stringContaining("the ledger could not be written") }],
    });
    expect(await get(a)).toBeUndefined();
  });

  test("of a later release of trueup is refused, not overwritten", async () => {
    const { sync, edit, ledgers } = await sceneOn(cluster);
    await sync([a]);
    await edit(
      { ...(await ledgers())[0], apiVersion: "v1", kind: "Secret" },
      { metadata: { annotations: { "trueup.dev/format": "2" } } },
    );

    await expect(sync([b])).rejects.toMatchObject({ problems: [{ code: "newer-format" }] });
  });

  test("holds nothing against which a Secret's value could be guessed", async () => {
    const { sync, remove, ledgerNamespace } = await sceneOn(cluster);
    const { kube } = passOn(cluster.endpoint());
    const entryFor = async (pin: string) => {
      await sync([secret("login", { pin })]);
      const [ledger] = await readLedgers(kube, ledgerNamespace);
      await remove(secret("login", {}));
      return ledger!.contents!.entries[0]!;
    };

    const [first, same, other] = [await entryFor("1"), await entryFor("1"), await entryFor("2")];

    expect(other.hash).toBe(first.hash);
    expect(same.values).not.toBe(first.values);
  });

  test("is split when large, and is whole or absent", async () => {
    const { sync, ledgers, ledgerNamespace, remove } = await sceneOn(cluster);
    const { kube } = passOn(cluster.endpoint());
    await sync([a]);
    const read = async () => (await readLedgers(kube, ledgerNamespace))[0]!;
    const small = await read();
    const entries = Array.from({ length: 20_000 }, (_, n) => ({
      group: "",
      kind: "ConfigMap",
      name: `n${n}`,
      uid: randomBytes(60).toString("hex"),
    }));
    const large = { ...small, contents: { ...small.contents!, entries } };

    await writeLedger(
      kube,
      ledgerNamespace,
      large,
      await writeLedger(kube, ledgerNamespace, large, small),
    );

    expect((await read()).contents!.entries).toEqual(entries);
    const stored = await ledgers();
    expect(stored).toHaveLength(3);
    await remove({ ...stored[1], apiVersion: "v1", kind: "Secret" });
    expect((await read()).contents).toBeUndefined();
  });
});

describe("observing", () => {
  test("reports drift with only the documented rights, which cannot write, and leaves nothing behind", async () => {
    const { sync, create, apply, get, name, ledgerNamespace } = await sceneOn(cluster);
    for (const grant of examplesIn("observe.md").filter((each) => each.apiVersion))
      await apply(grant, "admin");
    const groups = ["trueup-observers"];
    const observer = passOn(cluster.endpoint(...groups)).kube;
    const probe = () =>
      observer.create(
        { apiVersion: "v1", plural: "configmaps" },
        configMap(`probe-${Date.now()}`, {}, { metadata: { namespace: name } }),
      );
    await eventually(() =>
      expect(probe()).rejects.toMatchObject({
        serverMessage: expect.stringContaining("only dry runs"),
      }),
    );
    const frozen = (mode: string) => configMap("frozen", { mode }, { immutable: true });
    const there = [
      deployment("web"),
      configMap("a", { mode: "odd" }),
      frozen("one"),
      service("web"),
    ];
    const before = await Promise.all(
      there.map((each) => create(each, "kubectl-client-side-apply")),
    );
    const wanted = [
      deployment("web"),
      a,
      frozen("two"),
      service("web"),
      roleBinding("team", "admin"),
    ];

    const report = await sync(wanted, {
      groups,
      planned: false,
      settings: { mode: "observe", allow: ["recreate"] },
    });

    expect(report).toMatchObject({ sync: "drifted", writes: 0 });
    expect(Object.values(report.states)).toEqual([
      "unchanged",
      "updated",
      "recreated",
      "unchanged",
      "created",
    ]);
    expect(outcomeOf({ ...report, bundles: [report] }, fakeClock())).toMatchObject({
      kind: "converged",
      changes: [],
    });
    expect(await Promise.all(there.map(get))).toEqual(before);
    expect(await get(namespace(ledgerNamespace))).toBeUndefined();
  });

  test("a bundle that was applied before reports what would be pruned, and prunes nothing", async () => {
    const { sync, get } = await sceneOn(cluster);
    await sync([a, b]);

    expect(await sync([a], { settings: { mode: "observe" } })).toMatchObject({
      sync: "drifted",
      writes: 0,
      states: { "ConfigMap b": "deleted" },
    });
    expect(await get(b)).toBeDefined();
  });
});
