import { describe, expect, test } from "vitest";
import { discover } from "../../../shared/kube/discovery.ts";
import { useCluster } from "../../support/cluster.ts";
import { failing } from "../../support/interference.ts";
import {
  annotated,
  claim,
  configMap,
  configMaps,
  job,
  namespace,
  object,
  secret,
  service,
  widget,
  widgetCrd,
  workload,
} from "../../support/objects.ts";
import { eventually, sceneOn, type SyncOptions } from "../../support/scene.ts";

const cluster = await useCluster({ controllers: true, audit: false });
const stays = configMap("stays");
const keep = { "trueup.dev/prune": "false" };
const once = { "trueup.dev/sync": "once" };
const settings = { allow: ["prune", "recreate"] };
const inside = (name: string, base: any) => ({
  ...base,
  metadata: { ...base.metadata, namespace: name },
});
const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }: any) => ({
  metadata: { ownerReferences: [{ apiVersion, kind, name, uid }] },
});
const asSecret = (ledger: any) => ({ ...ledger, apiVersion: "v1", kind: "Secret" });

describe("a delete takes nothing along that is meant to stay", () => {
  test("a Namespace stays for as long as it holds a released object", async () => {
    const { sync, name, remove } = await sceneOn(cluster);
    const [home, released] = [
      namespace(`${name}-x`),
      inside(`${name}-x`, annotated(configMap("data"), keep)),
    ];
    await sync([stays, home, released]);
    await sync([stays], { settings });

    expect((await sync([stays], { settings })).of(home).state).toBe("kept");
    await remove(released);
    expect((await sync([stays], { settings })).of(home).state).toBe("deleted");
  });

  test("or another fleet's, whatever has become of that fleet's ledger", async () => {
    const { sync, name, remove, ledgers } = await sceneOn(cluster);
    const home = namespace(`${name}-x`);
    await sync([stays, home]);
    await sync([inside(`${name}-x`, configMap("theirs"))], { fleet: "other" });
    await remove(
      asSecret((await ledgers()).find(({ metadata }) => metadata.name.includes(".other."))),
    );

    expect((await sync([stays], { settings })).of(home).state).toBe("kept");
  });

  test("Namespaces that leave together share their lists, and each stays for what it holds", async () => {
    const { sync, name, create } = await sceneOn(cluster);
    const homes = ["empty", "few", "many", "refused"].map((each) => namespace(`${name}-${each}`));
    await sync([stays, ...homes]);
    await create(inside(`${name}-few`, annotated(service("data"), keep)));
    await create(inside(`${name}-many`, annotated(configMap("data"), keep)));
    await create(inside(`${name}-refused`, annotated(secret("data", { pin: "1" }), keep)));
    const lists: string[] = [];
    const through: SyncOptions["through"] = (send) => (request) => {
      const { path } = request;
      if (!path.includes("labelSelector")) lists.push(path.split("?")[0]!);
      // The cluster's ConfigMaps do not fit in one page, and its Secrets may not be listed.
      const short = path.replace(/^(\/api\/v1\/configmaps\?limit=)\d+/, "$11");
      const isRefused = path.startsWith("/api/v1/secrets?limit");
      return (isRefused ? failing(/^/, 403)(send) : send)({ ...request, path: short });
    };

    const { of } = await sync([stays], { settings, through });

    expect(homes.map((each) => of(each).state)).toEqual(["deleted", "kept", "kept", "kept"]);
    expect(lists.filter((path) => path.endsWith("/services"))).toEqual(["/api/v1/services"]);
  });

  test("standing consent does not recreate a CRD that has wanted objects", async () => {
    const { sync, group } = await sceneOn(cluster);
    const crd = widgetCrd(group);
    await sync([crd, widget(group, "a")]);

    const report = await sync(
      [{ ...crd, spec: { ...crd.spec, scope: "Cluster" } }, widget(group, "a")],
      { settings },
    );

    expect(report.of(crd).problem?.what).toMatch(/would delete Widget .*\/a too/);
  });

  test("the owner of a wanted object is kept", async () => {
    const { sync, create, get } = await sceneOn(cluster);
    await sync([stays, configMap("owner")]);
    await create(secret("made", {}, ownedBy(await get(configMap("owner")))));

    expect((await sync([stays, secret("made", {})])).states).toMatchObject({
      "Secret made": "updated",
      "ConfigMap owner": "kept",
    });
  });

  test("and so is its owner's owner, until all of them leave together", async () => {
    const { sync, edit, get } = await sceneOn(cluster);
    const [top, middle] = [configMap("top"), configMap("middle")];
    await sync([stays, top, middle, configMap("other")]);
    await edit(middle, ownedBy(await get(top)), "controller");
    await edit(stays, ownedBy(await get(middle)), "controller");

    expect((await sync([stays])).states).toMatchObject({
      "ConfigMap top": "kept",
      "ConfigMap middle": "kept",
    });
    const { states } = await sync([configMap("other")], { planned: false });
    expect(Object.values(states)).toEqual(["created", "deleted", "deleted", "deleted"]);
  });

  test.for<Record<string, string>>([{ "trueup.dev/hold": "1h" }, keep])(
    "the owner of an object with %o is kept, pass after pass",
    async (annotations) => {
      const { sync, edit, get } = await sceneOn(cluster);
      const [owner, held] = [configMap("owner"), configMap("held")];
      await sync([stays, owner, held]);
      await edit(held, ownedBy(await get(owner)), "controller");
      await edit(held, { metadata: { annotations } });
      await sync([stays]);

      expect((await sync([stays])).of(owner).state).toBe("kept");
    },
  );

  test("the owner of a claim that awaits consent is not recreated", async () => {
    const { sync, edit, get } = await sceneOn(cluster);
    const owner = (mode: string) => configMap("owner", { mode }, { immutable: true });
    await sync([owner("one"), claim("data")]);
    await edit(claim("data"), ownedBy(await get(owner("one"))), "controller");

    const { problem } = (await sync([owner("two")])).of(owner("two"));

    expect(problem?.what).toMatch(/would delete PersistentVolumeClaim .*\/data too/);
  });

  test("a CRD stays while someone's object of its kind owns a wanted one", async () => {
    const { sync, create, edit, group } = await sceneOn(cluster);
    await sync([stays, widgetCrd(group)]);
    await edit(stays, ownedBy(await create(widget(group, "theirs"))), "controller");

    expect((await sync([stays], { settings })).of(widgetCrd(group)).state).toBe("kept");
  });

  test.for([
    { how: "suspended", mode: "apply", suspended: true },
    { how: "observed", mode: "observe", suspended: false },
  ])(
    "a Namespace stays for what a bundle that is $how would delete",
    async ({ mode, suspended }) => {
      const { syncAll, bundle, name } = await sceneOn(cluster);
      const [home, other] = [namespace(`${name}-x`), configMap("other")];
      await syncAll([
        bundle("base", [stays, home]),
        bundle("app", [other, inside(`${name}-x`, configMap("data"))]),
      ]);

      const { states } = await syncAll([
        bundle("base", [stays], settings),
        bundle("app", [other], { mode }, { suspended }),
      ]);

      expect(states.base![`Namespace ${name}-x`]).toBe("kept");
    },
  );
});

describe("protections hold", () => {
  test("on an object that is made once", async () => {
    const { sync } = await sceneOn(cluster);
    const seed = annotated(configMap("seed"), once);
    await sync([stays, seed]);
    await sync([stays, annotated(seed, keep)]);

    expect((await sync([stays])).of(seed).state).toBe("released");
  });

  test.for(["annotation", "keepKinds", "another's key"])(
    "against a recreate, by %s",
    async (how) => {
      const { sync, edit } = await sceneOn(cluster);
      const login = (type: string) =>
        annotated(secret("login", { username: "u" }, { type }), how === "annotation" ? keep : {});
      const options = { settings: { keepKinds: how === "keepKinds" ? ["Secret"] : [] } };
      await sync([login("Opaque")], options);
      if (how === "another's key")
        await edit(login("Opaque"), { stringData: { password: "p" } }, "operator");

      expect((await sync([login("kubernetes.io/basic-auth")], options)).objects).toMatchObject([
        { problem: { code: "needs-consent" } },
      ]);
    },
  );

  test("for an adopted object that had to be made again", async () => {
    const { sync, create, remove } = await sceneOn(cluster);
    await create(configMap("aws-auth"));
    await sync([stays, configMap("aws-auth")]);
    await remove(configMap("aws-auth"));
    await sync([stays, configMap("aws-auth")]);

    expect((await sync([stays])).of(configMap("aws-auth"))).toMatchObject({
      state: "kept",
      warnings: [{ fix: expect.stringContaining("ownAdopted: true") }],
    });
  });

  test("for the keys that a controller set, and those left by a first adoption of metadata", async () => {
    const { sync, create } = await sceneOn(cluster);
    await create(configMap("aws-auth", { mode: "nodes" }), "node-manager");
    await create(configMap("b", { mode: "one", theirs: "x" }), "kubectl-create");
    await sync([annotated(configMap("b"), { "trueup.dev/sync": "metadata" })]);

    expect(
      (await sync([configMap("aws-auth"), configMap("b")])).objects.map(
        ({ problem }) => problem?.code,
      ),
    ).toEqual(["needs-consent", "needs-consent"]);
  });

  test("against a large prune, though most of the bundle never existed", async () => {
    const { sync } = await sceneOn(cluster);
    await sync(
      [
        stays,
        ...configMaps(11),
        ...Array.from({ length: 30 }, (_, n) => widget("absent.example.com", `w${n}`)),
      ],
      { planned: false },
    );

    expect((await sync([stays])).sync).toBe("blocked");
  });
});

describe("work is not repeated, and size is not lost", () => {
  const hook = annotated(job("hook"), { ...once, "trueup.dev/recreate": "true" });

  test("a Job that was changed as it was admitted is not run again by a verification", async () => {
    const { sync } = await sceneOn(cluster);
    const mirror = (send: any) => (request: any) =>
      send({ ...request, body: request.body?.replace("example.invalid", "mirror.invalid") });
    await sync([job("task")], { through: mirror });

    expect((await sync([job("task")], { verify: true })).objects).toMatchObject([
      { state: "unchanged", warnings: [{ code: "changed-at-admission" }] },
    ]);
  });

  test("nor a hook by the loss of the ledger, or by a new name for its bundle", async () => {
    const { sync, syncAll, bundle, remove, ledgers } = await sceneOn(cluster);
    await sync([hook]);
    await remove(asSecret((await ledgers())[0]));
    expect((await sync([hook])).of(hook).state).toBe("unchanged");

    await remove(hook);
    expect((await syncAll([bundle("renamed", [hook])])).states.renamed).toEqual({
      "Job hook": "unchanged",
    });
  });

  test("a Job that failed is still failed once it has expired", async () => {
    const { sync, edit, remove } = await sceneOn(cluster);
    await sync([hook]);
    const conditions = ["FailureTarget", "Failed"].map((type) => ({ type, status: "True" }));
    await edit(
      hook,
      { status: { startTime: "2020-01-01T00:00:00Z", conditions } },
      "controller",
      "status",
    );
    await sync([hook]);
    await remove(hook);

    expect((await sync([hook])).of(hook).health?.state).toBe("failed");
  });

  test("a recreate keeps an ignored count, also when the pass ends after the delete", async () => {
    const { sync, edit, get } = await sceneOn(cluster);
    const web = (app: string) => workload("Deployment", "web", { app, replicas: 1 });
    const options = { settings: { ignore: [{ paths: ["/spec/replicas"] }] } };
    await sync([web("a")], options);
    await edit(web("a"), { spec: { replicas: 5 } }, "kubectl", "scale");
    const death = new AbortController();
    const through = (send: any) => async (request: any) => {
      const response = await send(request);
      if (request.method === "DELETE") death.abort(new Error("killed"));
      return response;
    };
    await expect(sync([web("b")], { ...options, through, signal: death.signal })).rejects.toThrow(
      "killed",
    );

    await sync([web("b")], options);

    expect((await get(web("b"))).spec.replicas).toBe(5);
  });
});

describe("it converges", () => {
  test("with characters that YAML treats apart", async () => {
    const { sync, get } = await sceneOn(cluster);
    const odd = configMap("odd", { text: "a\u0085b \u2028 c\u007f\u0092\uffff" });
    await sync([odd]);

    expect((await get(odd)).data).toEqual(odd.data);
  });

  test("when a custom object's map is emptied, by the manifest or against a hand edit", async () => {
    const { sync, edit, get, group, expectSettled } = await sceneOn(cluster);
    const crd = widgetCrd(group, {
      signer: { type: "object", properties: { list: { type: "string" } } },
    });
    const empty = widget(group, "a", { signer: {} });
    await sync([crd, widget(group, "a", { signer: { list: "x" } })]);

    expect((await sync([crd, empty])).sync).toBe("in-sync");
    await edit(empty, { spec: { signer: { list: "y" } } });
    expect((await sync([crd, empty])).sync).toBe("in-sync");

    expect((await get(empty)).spec).toEqual({ signer: {} });
    await expectSettled([crd, empty]);
  });

  test("as planned, when a value or a class is new in the same pass, or immutability was set by hand", async () => {
    const { sync, edit, group, name } = await sceneOn(cluster);
    const crd = (...values: string[]) =>
      widgetCrd(group, { tier: { type: "string", enum: values } });
    const priority = object("scheduling.k8s.io/v1", "PriorityClass", name, { value: 1 });
    const pod = object("v1", "Pod", "bare", {
      spec: { priorityClassName: name, containers: [{ name: "a", image: "example.invalid/a" }] },
    });
    await sync([crd("a"), widget(group, "w", { tier: "a" }), configMap("old"), stays]);
    await edit(stays, { immutable: true });

    const report = await sync([
      crd("a", "b"),
      widget(group, "w", { tier: "b" }),
      priority,
      pod,
      stays,
    ]);

    expect(report.states).toMatchObject({
      "Widget w": "updated",
      "Pod bare": "created",
      "ConfigMap stays": "recreated",
      "ConfigMap old": "deleted",
    });
  });

  test("with a key that is too long for YAML", async () => {
    const { sync, get, group, expectSettled } = await sceneOn(cluster);
    const crd = widgetCrd(group, {
      rules: { type: "object", additionalProperties: { type: "string" } },
    });
    const rules = { a: `"${"v".repeat(1100)}":`, ["k".repeat(1100)]: "b", ['"'.repeat(600)]: "c" };
    const long = widget(group, "a", { rules });

    expect((await sync([crd, long])).of(long)).toMatchObject({ state: "created" });
    expect((await get(long)).spec).toEqual({ rules });
    await expectSettled([crd, long]);
  });

  test("in a namespace that an observed bundle would create too", async () => {
    const { syncAll, bundle, name } = await sceneOn(cluster);
    const home = { namespace: `${name}-x`, createNamespace: true };

    const { states } = await syncAll([
      bundle("watched", [configMap("other")], { ...home, mode: "observe" }),
      bundle("app", [stays], home),
    ]);

    expect(states.app).toEqual({
      "ConfigMap stays": "created",
      [`Namespace ${name}-x`]: "created",
    });
  });

  test("beside a copy of the ledger", async () => {
    const { sync, create, ledgers } = await sceneOn(cluster);
    await sync([stays]);
    const [{ metadata, ...ledger }] = await ledgers();
    const { name, namespace, labels, annotations } = metadata;
    await create(
      asSecret({
        ...ledger,
        metadata: { name: `copy-of-${name}`, namespace, labels, annotations },
      }),
    );

    expect((await sync([stays, configMap("new")])).sync).toBe("in-sync");
  });

  test("after the ledger has lost its label", async () => {
    const { sync, edit, ledgers } = await sceneOn(cluster);
    await sync([stays]);
    await edit(asSecret((await ledgers())[0]), { metadata: { labels: null } });
    await sync([stays, configMap("new")], { planned: false });

    expect((await sync([stays, configMap("new")])).sync).toBe("in-sync");
  });

  test("on the metadata of an object whose content would be refused", async () => {
    const { sync, get } = await sceneOn(cluster);
    const data = (size: string) =>
      annotated(claim("data"), { "trueup.dev/sync": "metadata", size });
    await sync([data("1")]);

    const report = await sync([{ ...data("2"), spec: { accessModes: ["refused"] } }], {
      through: failing(/^PATCH .*"refused"/, 403),
    });

    expect(report.objects).toMatchObject([
      { state: "updated", warnings: [{ code: "not-enforced" }] },
    ]);
    expect((await get(data("2"))).metadata.annotations.size).toBe("2");
  });
});

test("stripping our marks again and again is a fight", async () => {
  const { sync, edit } = await sceneOn(cluster);
  await sync([stays]);
  const round = async () => (
    await edit(stays, { metadata: { labels: null, annotations: null } }, "stripper"),
    (await sync([stays])).of(stays).state
  );

  expect([await round(), await round(), await round(), await round()]).toEqual([
    "updated",
    "updated",
    "updated",
    "waiting",
  ]);
});

test("an object whose stamp is removed at admission carries a warning in every pass", async () => {
  const { sync } = await sceneOn(cluster);
  const through = (send: any) => (request: any) =>
    send({ ...request, body: request.body?.replace('"trueup.dev/stamp"', '"replaced"') });

  for (const state of ["created", "unchanged"])
    expect((await sync([stays], { through })).objects).toMatchObject([
      { state, warnings: [{ code: "stamp-removed" }] },
    ]);
});

test("new CRDs, which can be large, are read one at a time until they are established", async () => {
  const { sync, group } = await sceneOn(cluster);
  const crds = ["a", "b", "c"].map((each) => widgetCrd(`${each}.${group}`));
  let [reading, most] = [0, 0];
  const through: SyncOptions["through"] = (send) => async (request) => {
    if (request.method !== "GET" || !request.path.includes("definitions/")) return send(request);
    most = Math.max(most, (reading += 1));
    return send(request).finally(() => (reading -= 1));
  };

  const { objects } = await sync(crds, { through });

  expect(objects.map(({ health }) => health?.state)).toEqual(["healthy", "healthy", "healthy"]);
  expect(most).toBe(1);
});

test("a reason names content before metadata", async () => {
  const { sync } = await sceneOn(cluster);
  await sync([stays]);

  const changed = annotated(configMap("stays", { mode: "two" }), { a: "1", b: "1", c: "1" });

  expect((await sync([changed])).of(stays).reason).toMatch(/: data\.mode, .* and 1 more$/);
});

test("a value of the wrong format is not quoted", async () => {
  const { sync, group } = await sceneOn(cluster);
  const crd = widgetCrd(group, { key: { type: "string", format: "byte" } });
  await sync([crd]);

  const { problem } = (await sync([crd, widget(group, "a", { key: "canary!" })])).objects[1]!;

  expect(problem?.what).toMatch(/spec\.key.*must be of type byte$/);
});

test("a Service cannot have the cluster IP of the one that it succeeds, as its plan says", async () => {
  const { sync, remove } = await sceneOn(cluster);
  const fixed = (name: string) => service(name, { clusterIP: "10.96.0.40" });
  await sync([fixed("old")]);

  const report = await sync([fixed("new")]);

  expect(report.states).toEqual({ "Service new": "blocked", "Service old": "waiting" });
  expect(report.of(fixed("new")).problem?.what).toMatch(/cluster IP is held by Service .*\/old/);
  await remove(fixed("old"));
  expect((await sync([fixed("new")])).sync).toBe("in-sync");
});

test("a refusal that lasts is not taken for a race", async () => {
  const { sync, group } = await sceneOn(cluster);
  const crd = widgetCrd(group, { list: { type: "array", items: { type: "string" } } });
  const wanted = [crd, widget(group, "a", { list: [null] })];
  await sync(wanted, { planned: false });

  const { objects, requests } = await sync(wanted, { planned: false });

  expect(objects[1]?.state).toBe("blocked");
  // The ledgers, two lists, a read, and a dry run with and without the nulls that can be dropped.
  expect(requests).toBe(6);
});

test("an environment value that a policy quotes is hidden, however it is escaped", async () => {
  const { sync } = await sceneOn(cluster);
  const value = 'canary"1\ncanary\\2';
  const through = failing(/^PATCH /, 403, `denied: ${JSON.stringify(value)}, ${btoa(value)}`);

  const { objects } = await sync([job("task", { container: { env: [{ name: "A", value }] } })], {
    through,
  });

  expect(objects[0]!.problem?.what).toMatch(/denied: "\(hidden\)", \(hidden\)$/);
});

// Last, as it leaves the cluster with a broken APIService.
test("a Namespace stays for an object on record whose API does not answer", async () => {
  const { sync, edit, name, group } = await sceneOn(cluster);
  const home = namespace(`${name}-x`);
  await sync([stays, home]);
  await sync([widgetCrd(group), inside(`${name}-x`, widget(group, "theirs"))], { fleet: "other" });
  await edit(object("apiregistration.k8s.io/v1", "APIService", `v1.${group}`), {
    metadata: { labels: null },
    spec: { service: { namespace: name, name: "none" }, insecureSkipTLSVerify: true },
  });
  await eventually(async () =>
    expect((await discover(cluster.kube)).unavailableGroups).toContain(group),
  );

  expect((await sync([stays], { settings })).of(home).state).toBe("kept");
});
