import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { EC2Client, RunInstancesCommand } from "@aws-sdk/client-ec2";
import {
  CreateSecretCommand,
  PutSecretValueCommand,
  SecretsManagerClient,
} from "@aws-sdk/client-secrets-manager";
import { expect, onTestFinished, test, vi } from "vitest";
import { machines } from "../../functions/machine/machine.ts";
import { seeds, shoots } from "../../functions/seed/resources.ts";
import { osConfigs } from "../../shared/kube/gardener.ts";
import { readState } from "../../shared/rollout/store.ts";
import { borrowControlPlane } from "../support/control-plane-pool.ts";
import { newCanary, reveals } from "../stage/canary.ts";
import { labelUpdate } from "../stage/events/samples.ts";
import { fleetOf, untilInSync, viewOf } from "../stage/fleet.ts";
import { startNodes } from "../stage/nodes.ts";
import { useStage } from "../stage/use-stage.ts";
import { useCluster } from "../support/cluster.ts";
import type { ControlPlane } from "../support/control-plane.ts";
import { examplesIn } from "../support/examples.ts";
import { tagged } from "../support/fleet.ts";
import { createNamespace, installCrd, standInCrd } from "../support/kinds.ts";
import { clientCertificate, kubeconfigWith } from "../support/kubeconfig.ts";
import { configMap, object } from "../support/objects.ts";
import { freePort } from "../support/processes.ts";
import { eventually } from "../support/scene.ts";

// Some hold whole rollouts, with a cold start of every function on a loaded machine.
vi.setConfig({ testTimeout: 400_000 });

const stage = await useStage();
const certificate = clientCertificate(365);
const { folder } = stage.project({ "clients.crt": certificate.cert });
const [dev, prod, edge, garden] = await Promise.all([
  stage.addCluster({ name: "dev", tags: { ...tagged, env: "dev" } }),
  stage.addCluster({ name: "prod", tags: { ...tagged, env: "prod" } }),
  useCluster({ apiServerArgs: [`--client-ca-file=${folder}/clients.crt`] }),
  useCluster(),
]);
const planes = { dev: dev.apiServer, edge, prod: prod.apiServer };
const names = Object.keys(planes);

// The garden is set up as the Seed guide says.
const guide = examplesIn("seed.md");
const applyIn = ({ kube }: ControlPlane, each: any) =>
  kube.apply({ apiVersion: each.apiVersion, plural: `${each.kind.toLowerCase()}s` }, each);
const apply = (each: any) => applyIn(garden, each);
for (const name of ["garden", "gardener-system-seed-lease"]) await createNamespace(garden, name);
await Promise.all([
  installCrd(garden, standInCrd(seeds.apiVersion, "Seed", "Cluster")),
  installCrd(garden, standInCrd(shoots.apiVersion, "Shoot", "Namespaced")),
  ...guide.filter(({ kind }) => kind).map(apply),
]);
const gardenSettings = guide.find(({ registeredClusters }) => registeredClusters);

const canary = newCanary();
/** Every value that a kubeconfig has held. */
const hidden = [
  canary,
  ...Object.values(certificate.user),
  edge.server.slice(8),
  garden.server.slice(8),
];

async function tokenOf(
  { kube }: ControlPlane,
  namespace: string,
  name: string,
  expirationSeconds = 365 * 86_400,
) {
  const { status } = await kube.send<any>({
    method: "POST",
    path: `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`,
    body: { spec: { expirationSeconds } },
  });
  hidden.push(status.token);
  return { token: status.token };
}
const seedToken = (seconds?: number) => tokenOf(garden, "garden", "trueup-seed", seconds);

async function adminOf(plane: ControlPlane) {
  const { authorization } = await plane.endpoint().headers();
  return { token: String(authorization).replace("Bearer ", "") };
}

const kubeconfig = ({ server, ca }: ControlPlane, user: object, more = {}) =>
  JSON.stringify(kubeconfigWith({ server, "certificate-authority-data": btoa(ca), ...more }, user));
const good = {
  "fleet/edge": kubeconfig(edge, certificate.user),
  "fleet/edge-watch": kubeconfig(edge, certificate.user),
  "fleet/garden-seed": kubeconfig(garden, await seedToken()),
};
const manager = new SecretsManagerClient(stage.aws.settings());
async function store(secrets: Record<string, string>) {
  for (const [Name, SecretString] of Object.entries(secrets))
    await manager.send(new CreateSecretCommand({ Name, SecretString }));
}
await store(good);

async function rotate(SecretId: keyof typeof good, SecretString = good[SecretId]) {
  const { ARN } = await manager.send(new PutSecretValueCommand({ SecretId, SecretString }));
  await stage.events.emit(labelUpdate({ arn: ARN! }));
  await stage.settle();
}

const configWith = (ofEdge = {}) => ({
  version: 1,
  fleet: "test",
  regions: ["us-east-1"],
  registeredClusters: [
    {
      name: "edge",
      kubeconfig: "fleet/edge",
      kubeconfigFor: { watch: "fleet/edge-watch" },
      labels: { env: "edge" },
      ...ofEdge,
    },
    ...gardenSettings.registeredClusters,
  ],
  // With such periods no timer runs, so the clock can jump far at no cost.
  seed: { ...gardenSettings.seed, syncPeriod: "1h", shootMonitorPeriod: "1s" },
  watch: { clusters: "cluster.registered" },
  bundles: [{ name: "app", path: "app" }],
  rollout: {
    soak: "1s",
    waves: ["dev", "edge"].map((name) => ({ name, clusters: `env=${name}` })),
  },
});
const settings = (release: string) => ({
  "app/settings.yaml": configMap("settings", {
    release,
    about: "${trueup.cluster.name} ${trueup.tag.env} ${trueup.cluster.version}",
  }),
});
const project = stage.project({ "trueup.yaml": configWith(), ...settings("one") });
const { template } = await stage.deploy(project.config);
await untilInSync(stage, ...names, "garden");

const core = (plural: string) => ({ apiVersion: "v1", plural });
const at = { namespace: "default", name: "settings" };
const dataIn = async ({ kube }: ControlPlane) =>
  (await kube.get<any>(core("configmaps"), at))?.data;
const edit = ({ kube }: ControlPlane) =>
  kube.patch(core("configmaps"), at, { data: { about: "edited" } });
const view = async (name: string) => (await viewOf(stage, name))!;
const passOf = async (cluster: string, name: string) =>
  (await view(cluster)).functions.find((each) => each.name === name)!.lastPass!;
const ledgersIn = ({ kube }: ControlPlane) =>
  kube.list(core("secrets"), { labelSelector: "trueup.dev/ledger" });
const trueup = (...args: string[]) => stage.cli([...args, "--fleet", "test"]);
const json = async (...args: string[]) => JSON.parse((await trueup(...args, "--json")).stdout);

const notificationsOf = (name: string, event: string) =>
  stage.notifications.filter(
    ({ attributes }) => attributes.function === name && attributes.event === event,
  );
// The API server goes by the real time, which the stage's clock is ahead of.
const aheadSeconds = () => Math.ceil((stage.clock.now().getTime() - Date.now()) / 1000);

/** Deploys another config for the rest of the test. */
async function deployForTest(config: object, props?: Parameters<typeof stage.deploy>[1]) {
  onTestFinished(async () => {
    project.write({ "trueup.yaml": configWith() });
    await stage.deploy(project.config);
    await stage.settle();
    // A deploy takes a right away before it stops the passes that use it, and one may be due just then.
    stage.aws.denials.splice(0);
    await untilInSync(stage, "edge");
  }, 400_000);
  project.write({ "trueup.yaml": config });
  await stage.deploy(project.config, props);
  await stage.settle();
}

const { gitVersion } = await edge.kube.send<any>({ method: "GET", path: "/version" });
const version = gitVersion.slice(1).split(".", 2).join(".");
const gardenOnJoining = {
  view: await view("garden"),
  users: new Set(garden.requests().map(({ user }) => user.username)),
};

test("a release goes through EKS clusters and a registered one in waves, and drift is repaired in each", async () => {
  project.write(settings("two"));
  await stage.deploy(project.config);
  const order = new Set<string>();
  await stage.until(async () => {
    for (const [name, plane] of Object.entries(planes).reverse())
      if ((await dataIn(plane)).release === "two") order.add(name);
    return (await readState(fleetOf(stage))).rollout.phase === "complete";
  });
  expect([...order]).toEqual(["dev", "edge", "prod"]);

  await Promise.all(Object.values(planes).map(edit));
  await stage.sweep("bundle");

  for (const [name, plane] of Object.entries(planes))
    expect((await dataIn(plane)).about).toMatch(`${name} ${name} 1.`);
  expect((await dataIn(edge)).about).toBe(`edge edge ${version}`);
  expect(await view("edge")).toMatchObject({ version, liveness: { state: "alive" } });
});

test("seed, with the rights of its guide, marks a silent Seed and its Shoots, and nothing else enters the garden", async () => {
  const conditions = [{ type: "GardenletReady", status: "True" }];
  await apply(object(seeds.apiVersion, "Seed", "quiet"));
  await garden.kube.patch(
    seeds,
    { name: "quiet", subresource: "status" },
    { status: { conditions } },
  );
  const metadata = { namespace: "garden", name: "shop" };
  await apply(
    object(shoots.apiVersion, "Shoot", "shop", { metadata, spec: { seedName: "quiet" } }),
  );

  await stage.sweep("seed");
  await stage.clock.jump(5_000);
  await stage.sweep("seed");

  const [seed, shoot] = await Promise.all([
    garden.kube.get<any>(seeds, { name: "quiet" }),
    garden.kube.get<any>(shoots, metadata),
  ]);
  expect(seed.status.conditions).toMatchObject([{ type: "GardenletReady", status: "Unknown" }]);
  expect(shoot.status.conditions[0]).toMatchObject({
    type: "APIServerAvailable",
    status: "Unknown",
  });
  expect(gardenOnJoining.users).toEqual(
    new Set(["admin", "system:serviceaccount:garden:trueup-seed"]),
  );
  expect(gardenOnJoining.view).toMatchObject({
    liveness: undefined,
    functions: [{ name: "seed", state: "in-sync", lastPass: { warnings: [] } }],
  });
});

test("plan, doctor and sync serve registered clusters", async () => {
  await edit(edge);
  for (const flags of [[], ["--direct", "--cluster", "edge"]]) {
    const { stdout } = await stage.cli(["plan", "--config", project.config, ...flags]);
    expect(stdout).toContain(`edge edge ${version}`);
    expect(stdout).not.toMatch(/garden|problem/);
  }

  for (const name of ["edge", "garden"]) {
    expect(await json("sync", name, "--wait")).toMatchObject({ inSync: true });
    expect(await json("doctor", name)).toMatchObject({ ok: true });
  }
  expect((await dataIn(edge)).about).toBe(`edge edge ${version}`);
});

test("upgrade check judges a registered cluster without asking EKS", async () => {
  const byInspect = { service: "eks", function: "inspect" };
  const calls = stage.aws.calls(byInspect).length;

  const { clusters } = await json("upgrade", "check", "edge", "--to", version);

  expect(clusters).toMatchObject([{ version, verdict: "up-to-date", nodes: [], findings: [] }]);
  expect(stage.aws.calls(byInspect)).toHaveLength(calls);
});

test("a rotated kubeconfig is picked up on its event, and no value of a good or bad one gets out", async () => {
  await apply(
    object("v1", "ServiceAccount", "nobody", { metadata: { namespace: "garden", name: "nobody" } }),
  );
  const deadServer = `https://127.0.0.1:${await freePort()}/${canary}`;
  const bad = [
    [kubeconfig(edge, { exec: { command: canary } }), "kubeconfig-invalid", "kubeconfig"],
    [good["fleet/garden-seed"], "other-cluster", "identity"],
    [
      kubeconfig(garden, await tokenOf(garden, "garden", "nobody")),
      "identity-unreadable",
      "identity",
    ],
    [kubeconfig(edge, { token: canary }), "unauthorized", "sign-in"],
    [
      kubeconfig({ ...garden, server: edge.server }, { token: canary }),
      "untrusted-certificate",
      "tls",
    ],
    [kubeconfig(edge, { token: canary }, { server: deadServer }), "unreachable", "route"],
  ];
  const printed = [];
  for (const [text, code, check] of bad) {
    await rotate("fleet/edge", text);
    expect((await passOf("edge", "bundle")).problems).toMatchObject([{ code }]);
    const examined = await json("doctor", "edge");
    expect(examined.clusters[0].checks).toContainEqual(
      expect.objectContaining({ name: check, result: "failed" }),
    );
    printed.push(examined, await json("status", "edge"));
  }
  await rotate("fleet/edge");

  expect((await passOf("edge", "bundle")).state).toBe("converged");
  const sentTo = ["dynamodb", "s3", "sqs", "sns"].flatMap((service) =>
    stage.aws.calls({ service }),
  );
  const places = [printed, template, stage.lambda.invocations(), sentTo.map(({ input }) => input)];
  const told = JSON.stringify(places);
  expect(told).toContain("registered/edge");
  expect(hidden.filter((value) => reveals(told, value))).toEqual([]);
});

test("a new cluster behind an old name starts clean, and the old one is known again", async () => {
  const successor = await borrowControlPlane();
  onTestFinished(() => successor.stop());
  const old = await view("edge");
  expect((await trueup("suspend", "edge", "--reason", "repairs")).code).toBe(0);

  await rotate("fleet/edge", kubeconfig(successor, await adminOf(successor)));
  await stage.until(async () => (await view("edge")).id !== old.id);
  await untilInSync(stage, "edge");
  expect(await dataIn(successor)).toEqual(await dataIn(edge));

  await rotate("fleet/edge");
  await stage.until(
    async () => (await view("edge"))?.id === old.id && (await view("edge")).state === "suspended",
  );
  expect((await trueup("resume", "edge")).code).toBe(0);
  await untilInSync(stage, "edge");
});

test("a credential that is about to expire is reported once, until it is replaced", async () => {
  await rotate("fleet/garden-seed", kubeconfig(garden, await seedToken(aheadSeconds() + 36_000)));
  const expiring = () => notificationsOf("seed", "expiring");
  const codes = async () => (await passOf("garden", "seed")).warnings.map(({ code }) => code);
  expect(await codes()).not.toContain("credential-expiring");

  await stage.clock.jump(33_000_000);
  for (const name of ["seed", "seed", "bundle", "heartbeat", "access"]) await stage.sweep(name);
  await stage.until(() => expiring().length);

  expect(expiring()).toMatchObject([
    { message: expect.stringMatching(/fleet\/garden-seed.*expires at/) },
  ]);
  expect(await json("doctor", "garden")).toMatchObject({ ok: false });
  await rotate("fleet/garden-seed");
  expect(await codes()).not.toContain("credential-expiring");
});

test("watch has drift repaired in a registered cluster with no sweep, and tells of its own credential's expiry", async () => {
  // This token has half an hour left by the stage's clock, and has lived for ten hours or more.
  const lifeSeconds = aheadSeconds() + 37_800;
  await applyIn(
    edge,
    object("v1", "ServiceAccount", "watcher", {
      metadata: { namespace: "default", name: "watcher" },
    }),
  );
  await applyIn(
    edge,
    object("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "watcher", {
      roleRef: {
        apiGroup: "rbac.authorization.k8s.io",
        kind: "ClusterRole",
        name: "cluster-admin",
      },
      subjects: [{ kind: "ServiceAccount", namespace: "default", name: "watcher" }],
    }),
  );
  await rotate(
    "fleet/edge-watch",
    kubeconfig(edge, await tokenOf(edge, "default", "watcher", lifeSeconds)),
  );
  await stage.clock.jump(36_000_000);
  await stage.settle();
  const isWatching = () =>
    stage.lambda.invocations("watch").some(({ outcome }) => outcome === "running");
  onTestFinished(async () => {
    await stage.clock.jump(900_000);
    await eventually(() => expect(isWatching()).toBe(false));
    for (const name of ["bundle", "heartbeat", "seed", "access"]) await stage.sweep(name);
  });
  await stage.events.fire("watch");

  await edit(edge);

  await eventually(async () => expect((await dataIn(edge)).about).toBe(`edge edge ${version}`));

  await stage.until(() => notificationsOf("watch", "expiring").length);
  await stage.sweep("census");
  await stage.advance(60_000);
  expect(notificationsOf("watch", "expiring")).toMatchObject([
    { message: expect.stringMatching(/fleet\/edge-watch.*expires at/) },
  ]);
  expect(notificationsOf("watch", "ok")).toEqual([]);
  expect((await trueup("doctor", "edge")).stdout).toMatch(/fleet\/edge-watch.*expires at/);
});

test("a cluster that is turned off loses nothing, and detaching it removes only trueup's own", async () => {
  expect((await trueup("detach", "edge")).stderr).toContain("enabled: false");
  const before = await dataIn(edge);

  project.write({ "trueup.yaml": configWith({ enabled: false }) });
  await stage.deploy(project.config);
  await stage.settle();
  expect(await viewOf(stage, "edge")).toBeUndefined();
  expect(await ledgersIn(edge)).not.toEqual([]);

  expect(await json("detach", "edge")).toMatchObject({
    detached: true,
    warnings: [{ code: "access-left" }],
  });
  expect(await ledgersIn(edge)).toEqual([]);
  expect(await dataIn(edge)).toEqual(before);

  project.write({ "trueup.yaml": configWith() });
  await stage.deploy(project.config);
  await untilInSync(stage, "edge");
});

test("detaching the old name of a cluster removes nothing that its new name uses", async () => {
  const config = configWith({ enabled: false });
  await store({ rack: good["fleet/edge"] });
  config.registeredClusters.push({ name: "rack", kubeconfig: "rack", labels: { env: "x" } });
  await deployForTest(config);
  await untilInSync(stage, "rack");
  const uids = async () => (await ledgersIn(edge)).map(({ metadata }) => metadata.uid);
  const before = await uids();

  const { code, stderr } = await trueup("detach", "edge");

  expect([before.length > 0, await uids()]).toEqual([true, before]);
  expect([code, stderr]).toEqual([2, expect.stringContaining("in the fleet as registered/rack")]);
});

test("a second name for a cluster writes nothing to it, even if one deploy brings both names", async () => {
  const fresh = await borrowControlPlane();
  onTestFinished(() => fresh.stop());
  const added = {
    twin: good["fleet/edge"],
    alias: kubeconfig(dev.apiServer, await adminOf(dev.apiServer)),
    left: kubeconfig(fresh, await adminOf(fresh)),
    right: kubeconfig(fresh, await adminOf(fresh)),
  };
  await store(added);
  const config = configWith();
  for (const name of Object.keys(added))
    config.registeredClusters.push({ name, kubeconfig: name, labels: { env: name } });
  // The first write of either name's uid waits a while for the other's, so that they meet if they can.
  const { promise: met, resolve } = Promise.withResolvers<void>();
  let writes = 0;
  const stop = stage.aws.intercept(async ({ input }, next) => {
    const isOfPair = input.Key?.pk?.S === "cluster" && /\/(left|right)\//.test(input.Key.sk.S);
    if (isOfPair && JSON.stringify(input).includes("uid")) {
      if (++writes > 1) resolve();
      await Promise.race([met, setTimeout(2_000)]);
    }
    return next();
  });
  onTestFinished(stop);

  await deployForTest(config);
  const { about } = await stage.until(() => dataIn(fresh));
  const [served, refused] = about.startsWith("left") ? ["left", "right"] : ["right", "left"];
  await stage.sweep("bundle");

  const twins = { twin: "registered/edge", alias: dev.arn, [refused]: `registered/${served}` };
  for (const [name, arn] of Object.entries(twins)) {
    await stage.until(async () => (await passOf(name, "bundle")).state !== "waiting");
    expect((await passOf(name, "bundle")).problems).toMatchObject([
      { code: "duplicate-cluster", what: expect.stringContaining(arn) },
    ]);
    const passes = stage
      .logs("bundle")
      .filter(
        ({ message, cluster }) =>
          message === "pass finished" && String(cluster).includes(`/${name}/`),
      );
    expect(new Set(passes.map(({ changes }) => changes))).toEqual(new Set([0]));
  }
  expect((await passOf(served, "bundle")).problems).toEqual([]);
});

test("secret, os-config with the rights of its guide, machine and a user's kind serve a registered cluster", async () => {
  const nodes = await startNodes(stage, { ...prod, name: "edge" });
  onTestFinished(() => nodes.stop());
  for (const each of examplesIn("os-config.md").filter(
    ({ metadata }) => metadata?.name === "trueup-os-config",
  ))
    await applyIn(edge, each);
  await store({
    "shop/password": canary,
    "fleet/edge-os-config": kubeconfig(
      edge,
      await tokenOf(edge, "kube-system", "trueup-os-config"),
    ),
  });
  project.write({
    "banner.mjs": `
      const configMaps = { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" };
      export default {
        name: "banner",
        entry: ${JSON.stringify(join(project.folder, "banner.mjs"))},
        settings: { "~standard": { validate: (value) => ({ value }) } },
        rbac: [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "create", "patch"] }],
        async reconcile({ kube, cluster: { name, region, version, tags } }) {
          const data = { text: [name, region, version, tags.env].join(" ") };
          await kube.apply(configMaps, { metadata: { namespace: "default", name: "banner" }, data }, "new");
        },
      };`,
  });
  const { default: banner } = await import(join(project.folder, "banner.mjs"));
  const here = { clusters: "env=edge", namespaces: ["default"] };
  await deployForTest(
    {
      ...configWith({ kubeconfigFor: { "os-config": "fleet/edge-os-config" } }),
      secrets: [{ ...here, name: "db", data: [{ from: "shop/password", as: "password" }] }],
      osConfig: { clusters: here.clusters },
      machine: here,
      kinds: { banner: { clusters: here.clusters } },
    },
    { kinds: [banner] },
  );
  const named = (name: string) => ({ namespace: "default", name });
  const read = (resource: ReturnType<typeof core>, name: string) =>
    edge.kube.get<any>(resource, named(name));
  await untilInSync(stage, "edge");

  expect(atob((await read(core("secrets"), "db")).data.password)).toBe(canary);
  expect((await read(core("configmaps"), "banner")).data.text).toBe(
    `edge registered ${version} edge`,
  );

  const value = {
    kind: "AWSMachineProviderConfig",
    instanceType: "m7i.large",
    ami: {
      filters: [
        { name: "owner-alias", values: ["amazon"] },
        { name: "name", values: ["amazon-eks-node-*-v1"] },
      ],
    },
    subnet: { id: nodes.network.subnetId },
    userDataSecret: { name: "osc-result-ubuntu" },
  };
  const labels = { "machine.openshift.io/cluster-api-cluster": "edge" };
  await eventually(async () => {
    for (const type of ["ubuntu", "al2023"]) {
      const spec = { type, purpose: "provision" };
      await applyIn(
        edge,
        object(osConfigs.apiVersion, "OperatingSystemConfig", type, {
          metadata: named(type),
          spec,
        }),
      );
    }
    await applyIn(
      edge,
      object(machines.apiVersion, "Machine", "worker", {
        metadata: { ...named("worker"), labels },
        spec: { providerSpec: { value } },
      }),
    );
  });
  for (const name of ["os-config", "machine"]) await stage.sweep(name);
  await stage.until(async () => (await read(machines, "worker")).status?.phase === "Provisioned");

  const [instance] = await nodes.instances();
  const { userData } = (await read(core("secrets"), "osc-result-ubuntu")).data;
  expect(instance!.userData.toString("base64")).toBe(userData);
  expect((await read(osConfigs, "al2023")).status.lastError.description).toContain(
    "needs apiServerEndpoint, certificateAuthority, cidr",
  );

  // This instance is of a cluster that has been taken off the list.
  const tags = {
    "trueup.dev/launched-by": "test",
    "trueup.dev/cluster": `${prod.account}/test/registered/gone`,
  };
  const Tags = Object.entries(tags).map(([Key, Value]) => ({ Key, Value }));
  const { Instances } = await new EC2Client(stage.aws.settings()).send(
    new RunInstancesCommand({
      ImageId: "ami-12c6146b",
      MinCount: 1,
      MaxCount: 1,
      TagSpecifications: [{ ResourceType: "instance", Tags }],
    }),
  );
  await stage.sweep("machine");
  expect(
    stage.logs("dispatch").filter(({ message }) => message === "resource orphaned"),
  ).toMatchObject([{ problem: { where: `instance ${Instances![0]!.InstanceId} in us-east-1` } }]);

  const { metadata } = await read(machines, "worker");
  await edge.kube.delete(machines, metadata, { uid: metadata.uid });
  await stage.sweep("machine");
  await stage.until(async () => (await read(machines, "worker")) === undefined);
  expect(await nodes.instances()).toMatchObject([{ state: "terminated" }]);
});
