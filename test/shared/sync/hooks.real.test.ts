import { afterAll, expect, test, vi } from "vitest";
import { systemClock } from "../../../shared/clock.ts";
import { withHooksAsObjects } from "../../../shared/release/former-hooks.ts";
import { startKubelet } from "../../stage/kubelet/kubelet.ts";
import { useCluster } from "../../support/cluster.ts";
import { runProgram } from "../../support/command.ts";
import { chartFiles, folderWith } from "../../support/input.ts";
import {
  annotated,
  claim,
  configMap,
  deployment,
  job,
  object,
  secret,
  widgetCrd,
} from "../../support/objects.ts";
import { sceneOn, type SyncOptions } from "../../support/scene.ts";

// The real Job controller and scheduler run these hooks. An image's tag says how its pod ends.
vi.setConfig({ testTimeout: 400_000 });
const cluster = await useCluster({ controllers: "workloads" });
const kubelet = startKubelet(cluster, systemClock);
afterAll(() => kubelet.stop());
await kubelet.addNode("node-1");

type Scene = Awaited<ReturnType<typeof sceneOn>>;
const image = (tag: string) => ({ image: `example.invalid/app:${tag}` });
const task = (name: string, tag = "1", spec = {}) =>
  job(name, { container: image(tag), backoffLimit: 0, ...spec });
const hook = (base: any, events: string, weight = 0, policy = "before-hook-creation") =>
  annotated(base, {
    "helm.sh/hook": events,
    "helm.sh/hook-weight": String(weight),
    "helm.sh/hook-delete-policy": policy,
  });
const web = (tag: string) => deployment("web", { container: image(tag) });
const imageOf = async (scene: Scene) =>
  (await scene.get(web("")))?.spec.template.spec.containers[0].image.split(":")[1];

const cleaned = "before-hook-creation,hook-succeeded";
const chart = (tag: string, migration = tag) => [
  hook(task("notify"), "post-install,post-upgrade", 1, cleaned),
  hook(task("seed"), "post-install"),
  web(tag),
  hook(task("migrate", migration), "pre-install,pre-upgrade", 5),
  hook(task("backup"), "pre-upgrade", 5),
  hook(task("check", "1", { ttlSecondsAfterFinished: 0 }), "pre-install", -1),
  hook(
    object("v1", "ServiceAccount", "helper"),
    "pre-install,pre-upgrade,post-install",
    -5,
    cleaned,
  ),
  hook(task("wipe"), "pre-delete,post-rollback,test"),
];

/** From the server's audit log: each apply of a Job, a ServiceAccount or a Deployment, in order. */
function writesIn({ name }: Scene): string[] {
  const applied = new RegExp(
    `/${name}/(?:jobs|deployments|serviceaccounts)/(\\w+)\\?(?!.*dryRun).*force=`,
  );
  return cluster.requests().flatMap(({ requestURI }) => applied.exec(requestURI)?.[1] ?? []);
}

/** Makes passes until the hooks are over, one way or the other. */
const converge = (scene: Scene, objects: any[], options: SyncOptions = {}) =>
  vi.waitUntil(
    async () => {
      const report = await scene.sync(objects, { planned: false, ...options }).catch((error) => {
        if (!(error instanceof Killed || error.cause instanceof Killed)) throw error;
      });
      const isOver = report && !report.isRunningHook && report.sync !== "waiting";
      return isOver && report;
    },
    { timeout: 60_000, interval: 100 },
  );

async function helm({ name }: Scene, objects: any[]) {
  const templates = Object.fromEntries(
    objects.map((each, index) => [`${index}.yaml`, JSON.stringify(each)]),
  );
  const args = ["upgrade", "--install", "app", "chart", "--namespace", name];
  return (
    await runProgram("helm", args, {
      kubeconfig: cluster.kubeconfig,
      cwd: folderWith(chartFiles(templates)),
    })
  ).code;
}

class Killed extends Error {}

/**
 * Kills each pass just after a write: that write lands, and nothing after it does. A pass stores its
 * ledger before every delete, so the writes of the ledger take turns at being the last.
 */
function killedAfterEachStep(): SyncOptions {
  let ledgerWrites = 0;
  let isDead = false;
  const through: SyncOptions["through"] = (send) => {
    isDead = false;
    return async (request) => {
      if (isDead) throw new Killed();
      const response = await send(request);
      const isWrite =
        request.method !== "GET" && !request.path.includes("dryRun") && response.status < 300;
      if (!isWrite || (request.path.includes("/secrets") && ledgerWrites++ % 3 > 0))
        return response;
      isDead = true;
      response.body.resume();
      throw new Killed();
    };
  };
  // A dead pass need not wait between its retries.
  const sleep = async (ms: number, signal?: AbortSignal) =>
    isDead ? undefined : systemClock.sleep(ms, signal);
  return { through, clock: { ...systemClock, sleep } };
}

test("hooks run in Helm's order through an install, an upgrade and a failed upgrade, killed or not", async () => {
  const [theirs, ours, disturbed] = [
    await sceneOn(cluster),
    await sceneOn(cluster),
    await sceneOn(cluster),
  ];
  const versions = [chart("1"), chart("2"), chart("3", "crash")];
  async function inTurn<T>(apply: (objects: any[], index: number) => Promise<T>) {
    const outcomes = [];
    for (const [index, objects] of versions.entries()) outcomes.push(await apply(objects, index));
    return outcomes;
  }
  const byTrueup = (scene: Scene, options?: SyncOptions) =>
    inTurn(
      async (objects, index) =>
        (await converge(scene, objects, { ...options, ...release(index) })).sync,
    );

  const outcomes = await Promise.all([
    inTurn((objects) => helm(theirs, objects)),
    byTrueup(ours),
    byTrueup(disturbed, killedAfterEachStep()),
  ]);

  const expected = ["in-sync", "in-sync", "blocked"];
  expect(outcomes).toEqual([[0, 0, 1], expected, expected]);
  expect(writesIn(theirs).join(" ")).toBe(
    "helper check migrate web helper seed notify helper backup migrate web notify helper backup migrate",
  );
  expect(writesIn(ours)).toEqual(writesIn(theirs));
  expect(writesIn(disturbed)).toEqual(writesIn(theirs));
  for (const each of versions[2]!.filter(({ metadata }) => metadata.name !== "check")) {
    const found = await Promise.all(
      [theirs, ours, disturbed].map(async (scene) => Boolean(await scene.get(each))),
    );
    expect(found, each.metadata.name).toEqual([found[0], found[0], found[0]]);
  }
  expect(await imageOf(ours)).toBe("2");
});

const migration = (tag: string, events = "pre-install,pre-upgrade") =>
  hook(task("migrate", tag), events);
const release = (sequence: number) => ({ release: { id: `r${sequence}`, sequence } });

test("a failed hook names its cause and holds the prune, an undo runs none, and a new attempt does", async () => {
  const scene = await sceneOn(cluster);
  const [good, bad] = [
    [migration("1"), web("1"), configMap("old")],
    [migration("crash"), web("2")],
  ];
  await converge(scene, good, release(1));
  await converge(scene, bad, release(2));
  const failed = await scene.sync(bad, release(2));

  expect(failed.of(bad[0])).toMatchObject({
    problem: { code: "hook-failed" },
    health: { state: "failed" },
    changedByRelease: true,
  });
  expect(await scene.get(configMap("old"))).toBeDefined();
  const undone = await converge(scene, good, { release: { id: "r1", sequence: 3 }, undo: ["r2"] });
  expect(undone.of(bad[0]).health).toBeUndefined();
  await scene.expectSettled(good, { release: { id: "r1", sequence: 3 } });
  expect(writesIn(scene)).toEqual(["migrate", "web", "migrate"]);

  await converge(scene, bad, release(4));
  await converge(scene, bad, release(5));
  expect(writesIn(scene).slice(3)).toEqual(["migrate", "migrate"]);
});

test("taking over a Helm release is an upgrade", async () => {
  const scene = await sceneOn(cluster);
  const objects = [hook(task("seed"), "post-install"), migration("1", "pre-upgrade"), web("1")];
  await helm(scene, objects);
  await converge(scene, objects);

  expect(writesIn(scene).filter((name) => name !== "web")).toEqual(["seed", "migrate"]);
});

test("no hook runs again after an upgrade of trueup, or after the ledger is lost", async () => {
  const scene = await sceneOn(cluster);
  const objects = [migration("1"), web("1")];
  await converge(
    scene,
    withHooksAsObjects(objects.map((each) => ({ object: each, source: "" }))).map(
      (each) => each.object,
    ),
  );
  await converge(scene, objects);
  for (const ledger of await scene.ledgers())
    await scene.remove({ ...ledger, apiVersion: "v1", kind: "Secret" });
  await converge(scene, objects);
  expect(writesIn(scene).filter((name) => name === "migrate")).toHaveLength(1);

  await converge(scene, [migration("1"), web("2")]);
  expect(writesIn(scene).slice(-2)).toEqual(["migrate", "web"]);
});

test("an install that was rolled back is an install again, also with an object of another bundle's", async () => {
  const scene = await sceneOn(cluster);
  const objects = (tag: string) => [
    widgetCrd(scene.group),
    configMap("moved"),
    migration(tag, "pre-install"),
    web("1"),
  ];
  await scene.syncAll([scene.bundle("former", [configMap("moved")])], release(1));
  await converge(scene, objects("crash"), release(2));
  await scene.syncAll([], { release: { id: "r1", sequence: 3 }, undo: ["r2"], planned: false });
  await converge(scene, objects("1"), release(4));

  expect(writesIn(scene)).toEqual(["migrate", "migrate", "web"]);
});

test("a Secret that is only an install hook keeps its first values", async () => {
  const scene = await sceneOn(cluster);
  const objects = (a: string) => [
    hook(secret("initial", { a }), "pre-install"),
    configMap("a", { a }),
  ];
  for (const value of ["first", "second", "second"]) await converge(scene, objects(value));

  expect((await scene.get(objects("")[0])).data.a).toBe(btoa("first"));
});

test("a hook deletes neither another bundle's Job of the same name nor a claim", async () => {
  const scene = await sceneOn(cluster);
  await scene.syncAll([scene.bundle("other", [task("migrate")])]);
  const { metadata } = await scene.get(task("migrate"));
  const objects = [hook(claim("data"), "pre-install", -1, cleaned), migration("1"), web("1")];

  expect((await converge(scene, objects)).of(objects[1]).state).toBe("blocked");
  expect((await scene.get(objects[1])).metadata.uid).toBe(metadata.uid);
  await scene.remove(objects[1]);
  expect((await converge(scene, objects)).sync).toBe("in-sync");
  expect((await scene.get(objects[0])).metadata.deletionTimestamp).toBeUndefined();
});

test("Argo CD's hooks and waves keep their order, and a PostSync hook waits for health", async () => {
  const scene = await sceneOn(cluster);
  const argo = (base: any, wave: number, phase?: string) =>
    annotated(base, {
      "argocd.argoproj.io/sync-wave": String(wave),
      ...(phase && { "argocd.argoproj.io/hook": phase }),
    });
  const objects = (tag: string) => [
    argo(task("smoke"), -9, "PostSync"),
    argo(task("alert"), 0, "SyncFail"),
    argo(web(tag), 2),
    argo(task("warm"), 1, "Sync"),
    argo(task("schema"), -1),
    argo(task("first"), 9, "PreSync"),
  ];
  const stalled = await vi.waitUntil(async () => {
    const report = await scene.sync(objects("never-ready"), { planned: false });
    return report.states["Deployment web"] === "unchanged" && report;
  }, 120_000);

  expect(stalled.of(task("smoke")).problem?.what).toMatch(/web is not healthy/);
  expect(writesIn(scene)).toEqual(["first", "schema", "warm", "web"]);
  await converge(scene, objects("1"));
  expect(writesIn(scene).slice(4)).toEqual(["web", "smoke"]);
});

test("a plan shows the hooks that would run, and observe mode runs none", async () => {
  const scene = await sceneOn(cluster);
  const plan = await scene.sync(chart("1"), { dryRun: true, planned: false });
  await scene.sync(chart("1"), { settings: { mode: "observe" }, planned: false });

  expect(plan.of(task("seed"))).toMatchObject({
    state: "created",
    reason: "it runs as a post-install hook",
  });
  expect([plan.of(task("backup")).state, plan.of(web("1")).state]).toEqual([
    "unchanged",
    "created",
  ]);
  expect(writesIn(scene)).toEqual([]);
});
