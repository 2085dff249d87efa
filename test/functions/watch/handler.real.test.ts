import { afterEach, beforeEach, expect, onTestFinished, test } from "vitest";
import { machines } from "../../../functions/machine/machine.ts";
import { osConfigs } from "../../../shared/kube/gardener.ts";
import { readClusters, writeCluster } from "../../../shared/store/table/clusters.ts";
import { partitions } from "../../../shared/store/table/keys.ts";
import { fleetOf } from "../../stage/fleet.ts";
import { useStage } from "../../stage/use-stage.ts";
import { clusterWith, tagged } from "../../support/fleet.ts";
import { examplesIn } from "../../support/examples.ts";
import { configMap, namespace, object } from "../../support/objects.ts";
import { freePort } from "../../support/processes.ts";
import { eventually } from "../../support/scene.ts";

const stage = await useStage();
const { kube } = (await stage.addCluster({ name: "prod", tags: tagged })).apiServer;
await stage.aws.call("secretsmanager", "CreateSecret", {
  Name: "login",
  SecretString: "canary-value",
  ClientRequestToken: crypto.randomUUID(),
});
const names = ["first", "second", "third", "fourth"];
const project = stage.project({
  "trueup.yaml": {
    version: 1,
    fleet: "test",
    regions: ["us-east-1"],
    rollout: { enabled: false },
    heartbeat: { enabled: false },
    watch: { clustersPerWatcher: 2 },
    bundles: [{ name: "app", path: "./app", namespace: "app" }],
    secrets: [{ name: "login", namespaces: ["app"], data: [{ from: "login", as: "password" }] }],
    osConfig: { namespaces: ["nodes"] },
    machine: { namespaces: ["nodes"] },
  },
  "app/all.yaml": [namespace("app"), ...names.map((name) => configMap(name))],
});
await stage.deploy(project.config);
// Its passes need EC2, and are tested elsewhere.
stage.queues.pause("machine");

const core = (plural: string) => ({ apiVersion: "v1", plural });
const read = (plural: string, name: string, where = "app"): Promise<any> =>
  kube.get(core(plural), { namespace: where, name });
const edit = (name: string) =>
  kube.patch(core("configmaps"), { namespace: "app", name }, { data: { mode: "edited" } });
const repaired = (name: string) =>
  eventually(async () => expect((await read("configmaps", name)).data).toEqual({ mode: "one" }));
let earlier = { logs: 0, metrics: 0 };
const logged = (message: string) =>
  stage
    .logs("watch")
    .slice(earlier.logs)
    .filter((each) => each.message === message);
const untilLogged = (message: string, count: number) =>
  eventually(() => expect(logged(message)).toHaveLength(count));
const untilRunning = (count: number) =>
  eventually(() => {
    const running = stage.lambda.invocations("watch").filter((it) => it.outcome === "running");
    expect(running).toHaveLength(count);
  });
const tick = () => stage.events.fire("watch");

async function addUnreachable(name: string, createdAt: string) {
  const endpoint = `https://127.0.0.1:${await freePort()}`;
  await writeCluster(fleetOf(stage), { cluster: clusterWith({ name, createdAt, endpoint }) });
}

/** Adds an unreachable cluster, and waits until the one running watcher has failed to watch it. */
async function failToWatch(name: string) {
  await addUnreachable(name, "2001-01-01T00:00:00.000Z");
  await tick();
  await untilRunning(1);
  await stage.clock.jump(15_000);
  await eventually(() => expect(JSON.stringify(logged("watch failed"))).toContain(`/${name}/`));
}

await stage.until(() => read("secrets", "login"));
await stage.settle();

// Each test starts with one new watcher, and with `prod` as the only cluster.
beforeEach(async () => {
  earlier = { logs: stage.logs("watch").length, metrics: stage.metrics("watch").length };
  await tick();
  await untilLogged("watcher started", 1);
});

afterEach(async () => {
  const fleet = fleetOf(stage);
  const left = { reason: "deleted", at: stage.clock.now().toISOString() } as const;
  for (const record of await readClusters(fleet)) {
    if (record.cluster.name !== "prod") await writeCluster(fleet, { ...record, left });
  }
  // No tick comes meanwhile, so the watchers reach their end and have no successor.
  await stage.clock.jump(900_000);
  await untilRunning(0);
});

test("a hand edit is repaired with no sweep", async () => {
  await edit("first");

  await repaired("first");
});

test("a deleted Secret comes back, and its value is in no log or message", async () => {
  const { metadata } = await read("secrets", "login");

  await kube.delete(core("secrets"), metadata, metadata);

  await eventually(async () => expect(await read("secrets", "login")).toBeDefined());
  const told = JSON.stringify([stage.logs(), stage.queues.sent()]);
  for (const form of ["canary-value", btoa("canary-value")]) expect(told).not.toContain(form);
});

test("a new OperatingSystemConfig and a new Machine are picked up", async () => {
  const [, workers] = examplesIn("os-config.md");
  const rest = { metadata: { namespace: "nodes" }, spec: { providerSpec: {} } };

  await kube.create(osConfigs, workers);
  await kube.create(machines, object(machines.apiVersion, "Machine", "worker", rest));

  await eventually(async () => {
    expect(await read("secrets", "osc-result-workers", "nodes")).toBeDefined();
    const hint = { function: "machine", objects: ["machines/nodes/worker"] };
    expect(logged("pass enqueued")).toContainEqual(expect.objectContaining(hint));
  });
});

test("a repeated tick starts no second watcher", async () => {
  await tick();

  await untilRunning(1);
  expect(logged("watcher started")).toHaveLength(1);
});

test("a running watcher takes up a new cluster, and an unreachable one blocks no other", async () => {
  await failToWatch("dark");

  await edit("second");

  await repaired("second");
});

test("near its end a watcher gets one successor, and stops soon after", async () => {
  await untilLogged("watches open", 1);
  await failToWatch("dim");
  const first = stage.lambda.invocations("watch").find(({ outcome }) => outcome === "running");
  await stage.clock.jump(first!.startedAt.getTime() + 800_000 - stage.clock.now().getTime());

  await tick();
  await untilLogged("watcher started", 2);
  await stage.clock.jump(15_000);
  await untilLogged("shard lease lost", 1);
  await stage.clock.jump(30_000);
  await untilRunning(1);

  expect(first!.outcome).toBe("returned");
  expect(stage.metrics("watch").slice(earlier.metrics)).toMatchObject([
    { name: "UnwatchedClusters", value: 1 },
  ]);
  await edit("third");
  await repaired("third");
});

test("a watcher that is slow to start keeps its lease, and gives its successor as long", async () => {
  await stage.clock.jump(900_000);
  await untilRunning(0);
  const [isRead, mayAnswer] = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
  const stopHolding = stage.aws.intercept(async ({ caller, operation, input }, next) => {
    const readsCluster = operation === "GetItem" && input.Key.pk.S === partitions.clusters;
    if (caller.origin?.function === "watch" && readsCluster) {
      isRead.resolve();
      await mayAnswer.promise;
    }
    return next();
  });
  onTestFinished(() => (stopHolding(), mayAnswer.resolve()));
  const leaseWrites = () =>
    stage.aws
      .calls({ service: "dynamodb", operation: "UpdateItem" })
      .filter(({ input, status }) => input.Key.pk.S === partitions.shardLeases && status === 200);
  await tick();
  await isRead.promise;
  const before = leaseWrites().length;

  await stage.clock.jump(100_000);
  await eventually(() => expect(leaseWrites().length).toBeGreaterThan(before));
  const opened = logged("watches open").length;
  mayAnswer.resolve();
  await untilLogged("watches open", opened + 1);
  await stage.clock.jump(600_000);
  await tick();
  await untilLogged("watcher started", 3);
  await stage.clock.jump(15_000);

  await untilLogged("shard lease lost", 1);
  expect(logged("shard lease lost")[0]?.overlapMs).toBeGreaterThanOrEqual(125_000);
});

test("a killed watcher is replaced, and what happened meanwhile is repaired", async () => {
  await stage.lambda.kill("watch");
  await edit("fourth");
  await stage.clock.jump(60_000);

  await tick();

  await repaired("fourth");
});

test("a fleet that outgrows a watcher gets another", async () => {
  await addUnreachable("oldest", "2001-01-01T00:00:00.000Z");
  await addUnreachable("newest", "2099-01-01T00:00:00.000Z");

  await tick();

  await eventually(() =>
    expect(logged("watcher started").at(-1)).toMatchObject({ share: 1, clusters: 1 }),
  );
});
