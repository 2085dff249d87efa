import { afterEach, expect, test } from "vitest";
import { addon } from "../../../functions/addon/definition.ts";
import { syncAddons } from "../../../functions/addon/sync.ts";
import { whyNotReady } from "../../../shared/contracts/unit.ts";
import { driveKind, operations } from "../../support/eks-kind.ts";
import { createFleet } from "../../support/fleet.ts";
import { useAws } from "../../support/use-aws.ts";

const aws = await useAws({ withMoto: true });
afterEach(() => aws.eks.resetSettings());

const drive = (options = {}, noNodes?: boolean) =>
  driveKind(
    aws,
    addon,
    (request) => syncAddons({ ...request, hasNoNodes: async () => noNodes }),
    options,
  );
const one = (entry: object) => ({ addons: [entry] });
const minutes = 60_000;
const prefixes = { env: { ENABLE_PREFIX_DELEGATION: "true" } };

test("an add-on is created at its default version with its tags, and a quiet pass then writes nothing", async () => {
  const world = await drive();
  const config = one({ name: "vpc-cni", values: prefixes });
  const { fleet } = await createFleet(aws);

  const first = await world.pass(config, { fleet });
  const last = await world.settle(config, { fleet });

  expect(first).toMatchObject({
    kind: "waiting",
    changes: [{ action: "created", unit: "addon/vpc-cni" }],
  });
  expect(last.units).toMatchObject([
    { sync: "in-sync", health: "healthy", version: "v1.20.4-eksbuild.2" },
  ]);
  expect(world.cluster.addons.get("vpc-cni")).toMatchObject({
    values: prefixes,
    tags: { "trueup.dev/owner": "test" },
  });
  expect(operations(world.takeWrites())).toEqual(["CreateAddon"]);

  world.cluster.addons.get("vpc-cni")!.valuesFormat = "yaml";
  await world.pass(config, { fleet });
  expect(operations(world.takeCalls())).toEqual(["ListAddons", "DescribeAddon"]);
});

test("`latest` is looked up once for each minor, until the versions are updated", async () => {
  const { fleet } = await createFleet(aws);
  const config = one({ name: "vpc-cni", version: "latest" });
  const staging = await drive({ name: "staging" });
  await staging.settle(config, { fleet });
  aws.eks.catalogue["vpc-cni"]!.versions.push({ version: "v1.21.2-eksbuild.1", minors: ["1.34"] });

  const production = await drive({ name: "production" });
  const unrelated = { addons: [...config.addons, { name: "kube-proxy" }] };
  const pinned = await production.settle(unrelated, { fleet });
  const updated = await production.settle(unrelated, {
    fleet,
    assignment: { versionsAsOf: "2030-01-01T00:00:00.000Z" },
  });
  const undone = await production.settle(unrelated, { fleet });

  expect(pinned.units[0]).toMatchObject({
    version: "v1.21.1-eksbuild.10",
    newerVersion: "v1.21.2-eksbuild.1",
  });
  expect(updated.units[0]).toMatchObject({
    version: "v1.21.2-eksbuild.1",
    newerVersion: undefined,
  });
  expect(undone.units[0]).toMatchObject({ version: "v1.21.1-eksbuild.10", sync: "in-sync" });
});

test("a plan pins no version and writes nothing", async () => {
  const { fleet } = await createFleet(aws);
  const world = await drive();
  const puts = () => aws.calls({ operation: "PutObject" }).length;
  const before = puts();

  const { objects } = await world.pass(one({ name: "coredns" }), { fleet, isPlan: true });

  expect(objects).toMatchObject([{ state: "created", reason: "version v1.12.3-eksbuild.1" }]);
  expect([world.takeWrites(), puts()]).toEqual([[], before]);
});

test("vpc-cni moves one minor at a time both ways, and a version on the way keeps values that it knows", async () => {
  const world = await drive({ version: "1.33" });
  const old = one({ name: "vpc-cni", version: "v1.18.6-eksbuild.1" });
  await world.settle(old);
  world.takeCalls();
  const sent = () => world.takeWrites().map(({ input }) => input.addonVersion);

  await world.settle(
    one({
      name: "vpc-cni",
      version: "v1.21.1-eksbuild.9",
      values: { enableNetworkPolicy: "true" },
    }),
  );
  expect(sent()).toEqual(["v1.19.6-eksbuild.1", "v1.20.4-eksbuild.2", "v1.21.1-eksbuild.9"]);

  const back = await world.settle(old);
  expect(sent()).toEqual(["v1.20.4-eksbuild.2", "v1.19.6-eksbuild.1", "v1.18.6-eksbuild.1"]);
  expect([back.kind, world.cluster.addons.get("vpc-cni")!.values]).toEqual(["converged", {}]);
});

test.each([
  [
    { name: "vpc-cni", values: { env: { WARM_IP_TARGETS: "1" } } },
    "it has no setting `values.env.WARM_IP_TARGETS`",
  ],
  [
    { name: "vpc-cni", values: { env: { ENABLE_PREFIX_DELEGATION: true } } },
    '`values.env.ENABLE_PREFIX_DELEGATION` is wrong (Instance type "boolean" is invalid. Expected "string")',
  ],
  [
    { name: "coredns", values: { replicaCount: 0 } },
    "`values.replicaCount` breaks its rule `minimum`",
  ],
  [
    { name: "coredns", version: "v1.11.4-eksbuild.2" },
    "no version v1.11.4-eksbuild.2 for Kubernetes 1.34",
  ],
  [{ name: "core-dns" }, "no add-on of this name"],
])("%j is blocked before anything is sent", async (entry, cause) => {
  const world = await drive();

  const { kind, problems } = await world.pass(one(entry));

  expect([kind, problems[0]?.what, world.takeWrites()]).toEqual([
    "blocked",
    expect.stringContaining(cause),
    [],
  ]);
});

test("a failed update is reported, tried again ever more rarely, and never by a delete", async () => {
  const world = await drive();
  await world.settle(one({ name: "coredns" }));
  aws.eks.addonVersion("coredns", "v1.12.4-eksbuild.1").fails = true;
  const config = one({ name: "coredns", version: "v1.12.4-eksbuild.1" });
  world.takeCalls();

  const failed = await world.settle(config);
  for (let round = 0; round < 8; round++) {
    await world.wait(2 * minutes);
    await world.pass(config);
  }

  expect(failed.units).toMatchObject([
    { sync: "blocked", health: "failed", changedByRelease: true },
  ]);
  expect(failed.problems).toMatchObject([{ code: "addon-failed" }]);
  expect(operations(world.takeWrites())).toEqual(["UpdateAddon", "UpdateAddon"]);
  expect(await world.settle(one({ name: "coredns" }))).toMatchObject({
    kind: "converged",
    units: [{ health: "healthy" }],
  });
});

test("a failed step towards a version is repeated, not skipped", async () => {
  const world = await drive();
  await world.settle(one({ name: "vpc-cni", version: "v1.19.6-eksbuild.1" }));
  aws.eks.addonVersion("vpc-cni", "v1.20.4-eksbuild.2").fails = true;
  const config = one({ name: "vpc-cni", version: "v1.21.1-eksbuild.9" });
  world.takeCalls();

  await world.settle(config);
  await world.wait(6 * minutes);
  await world.settle(config);

  expect(world.takeWrites().map(({ input }) => input.addonVersion)).toEqual(
    Array(2).fill("v1.20.4-eksbuild.2"),
  );
});

test("an update that EKS takes without effect is not sent in a loop", async () => {
  aws.eks.mergesAddonValues = true;
  const world = await drive();
  await world.settle(one({ name: "vpc-cni", values: prefixes }));
  world.takeCalls();

  const { problems } = await world.settle(one({ name: "vpc-cni" }));

  expect(problems).toMatchObject([
    { what: expect.stringContaining("still differs: values.env.ENABLE_PREFIX_DELEGATION") },
  ]);
  expect(world.takeWrites()).toHaveLength(1);
});

test("an update that has not shown yet is not taken for being in sync when the release goes back", async () => {
  aws.eks.delays.statusMs = 10 * minutes;
  const world = await drive();
  await world.settle(one({ name: "coredns" }));
  await world.pass(one({ name: "coredns", version: "v1.12.4-eksbuild.1" }));

  expect((await world.pass(one({ name: "coredns" }))).units).toMatchObject([{ sync: "waiting" }]);
});

test("another tool's add-on is adopted only with consent, and its values are not shown", async () => {
  const world = await drive();
  const theirs = aws.eks.addAddon(world.cluster, {
    name: "coredns",
    values: { corefile: "token canary" },
  });
  const config = one({ name: "coredns" });

  const asked = await world.pass(config);
  expect(asked.problems).toMatchObject([
    { code: "needs-consent", what: expect.stringContaining("values.corefile") },
  ]);
  expect([world.takeWrites(), JSON.stringify(asked).includes("canary")]).toEqual([[], false]);

  expect((await world.settle(config, { approvals: asked.consents })).kind).toBe("converged");
  expect(theirs).toMatchObject({ values: {}, tags: { "trueup.dev/origin": "adopted" } });

  const uninstall = one({ name: "coredns", uninstall: true });
  const kept = await world.settle(uninstall);
  expect([kept.kind, world.cluster.addons.size]).toEqual(["blocked", 1]);
  await world.settle(uninstall, { approvals: kept.consents });
  expect(world.cluster.addons.size).toBe(0);
});

test("an add-on that leaves the config keeps running and is reported, even after the table is lost", async () => {
  const world = await drive();
  aws.eks.addAddon(world.cluster, { name: "kube-proxy" });
  await world.settle(one({ name: "coredns" }));
  world.takeCalls();
  world.forget();

  const left = await world.pass({ addons: [] });
  const undone = await world.pass({ addons: [] }, { assignment: { undo: ["bad"] } });

  expect(left).toMatchObject({
    kind: "converged",
    warnings: [{ code: "left-behind", where: "Addon coredns" }],
  });
  expect(undone.warnings).toMatchObject([{ code: "left-by-rollback" }]);
  expect(world.takeWrites()).toEqual([]);
});

test("an add-on that only lacks nodes holds nothing up, and is not called healthy", async () => {
  const world = await drive({ hasNodes: false });
  const config = {
    addons: [{ name: "coredns" }, { name: "kube-proxy", dependsOn: ["addon/coredns"] }],
  };

  const { kind, units } = await world.settle(config);

  expect([kind, world.cluster.addons.get("coredns")!.status]).toEqual(["converged", "CREATING"]);
  expect(units).toMatchObject([{ health: "progressing" }, { sync: "in-sync", health: "healthy" }]);
  expect(units.map(whyNotReady)).toEqual([undefined, undefined]);
});

test.each([
  [false, "failed", ["coredns"]],
  [true, "progressing", ["coredns", "kube-proxy"]],
])(
  "too few replicas, with no nodes by the heartbeat: %s, is %s",
  async (noNodes, health, installed) => {
    aws.eks.addonVersion("coredns", "v1.12.3-eksbuild.1").degradesAfterMs = 0;
    const world = await drive({}, noNodes);

    const { units } = await world.settle({
      addons: [{ name: "kube-proxy", dependsOn: ["addon/coredns"] }, { name: "coredns" }],
    });

    expect([units[0]!.health, [...world.cluster.addons.keys()]]).toEqual([health, installed]);
  },
);

test("Auto Mode gets none of what it has built in, unless it has other nodes", async () => {
  const world = await drive({ autoMode: true });
  const config = {
    addons: [
      { name: "vpc-cni" },
      { name: "coredns", besideAutoMode: true },
      { name: "metrics-server" },
    ],
  };

  const pure = await world.settle(config);
  expect(pure).toMatchObject({
    kind: "converged",
    warnings: [{ code: "auto-mode", where: "Addon vpc-cni" }],
  });
  expect([...world.cluster.addons.keys()]).toEqual(["coredns", "metrics-server"]);

  aws.eks.addNodegroup(world.cluster, { name: "gpu" });
  await world.settle(config);
  expect(world.cluster.addons.has("vpc-cni")).toBe(true);
});

test("every update sends the role again, and pod identities only when they differ", async () => {
  const { arn: role } = aws.iam.addRole({ name: "ebs", trusts: "pods.eks.amazonaws.com" });
  const world = await drive();
  const entry = {
    name: "aws-ebs-csi-driver",
    serviceAccountRole: role,
    podIdentities: [{ serviceAccount: "ebs-csi-controller-sa", role }],
  };
  await world.settle(one(entry));
  world.takeCalls();

  const { kind } = await world.settle(one({ ...entry, version: "latest" }));
  const [update] = world.takeWrites();
  await world.settle(one({ ...entry, version: "latest", podIdentities: [] }));

  expect([
    kind,
    update!.input.serviceAccountRoleArn,
    update!.input.podIdentityAssociations,
  ]).toEqual(["converged", role, undefined]);
  expect(world.cluster.podIdentities.size).toBe(0);
});

test("observe mode and a suspension report drift and leave it, and variables are filled in", async () => {
  const world = await drive({ tags: { dns: "3" } });
  const config = one({ name: "coredns", values: { replicaCount: "${trueup.tag.dns | number}" } });
  await world.settle(config);
  const live = world.cluster.addons.get("coredns")!;
  expect(live.values).toEqual({ replicaCount: 3 });
  live.values = { replicaCount: 1 };
  world.takeCalls();

  const observed = await world.pass({ ...config, mode: "observe" });
  const suspended = await world.pass(config, { isSuspended: (name) => name === "addon/coredns" });

  expect([observed.units[0]!.sync, suspended.units[0]!.sync, world.takeWrites()]).toEqual([
    "drifted",
    "suspended",
    [],
  ]);
  expect(whyNotReady(suspended.units[0]!)).toBe("addon/coredns is not in sync");
});

test("a changed entry waits for its dependency, but drift is repaired meanwhile", async () => {
  const world = await drive();
  const entry = { name: "coredns", dependsOn: ["app"] };
  const config = (more: object) => ({
    ...one({ ...entry, ...more }),
    bundles: [{ name: "app", path: "app" }],
  });
  const unready = { unreadyUnits: async () => new Map([["app", "bundle app is not healthy"]]) };
  await world.settle(config({}));

  world.cluster.addons.get("coredns")!.values = { replicaCount: 9 };
  const repaired = await world.settle(config({}), unready);
  const changed = await world.settle(config({ values: { replicaCount: 2 } }), unready);

  expect([repaired.kind, changed.problems[0]?.what]).toEqual([
    "converged",
    "bundle app is not healthy",
  ]);
  expect(world.cluster.addons.get("coredns")!.values).toEqual({});
  const observing = config({ values: { replicaCount: 2 }, mode: "observe" });
  expect((await world.pass(observing, unready)).units[0]!.sync).toBe("drifted");
});

test("a degraded add-on is not shown as healthy when its entry has a problem", async () => {
  aws.eks.addonVersion("coredns", "v1.12.3-eksbuild.1").degradesAfterMs = 0;
  const world = await drive();
  await world.settle(one({ name: "coredns" }));

  for (const version of ["v9.9.9-eksbuild.1", "${trueup.tag.absent}"]) {
    const { units, warnings } = await world.pass(one({ name: "coredns", version }));
    expect([units, warnings]).toMatchObject([
      [{ sync: "blocked", health: "failed", version: "v1.12.3-eksbuild.1" }],
      [],
    ]);
  }
});

test("a failed update is not in sync, whatever the add-on's own status says", async () => {
  const world = await drive();
  await world.settle(one({ name: "coredns" }));
  aws.eks.addonVersion("coredns", "v1.12.4-eksbuild.1").fails = true;
  const config = one({ name: "coredns", version: "v1.12.4-eksbuild.1" });
  await world.pass(config);
  await world.wait(2 * minutes);
  Object.assign(world.cluster.addons.get("coredns")!, { status: "ACTIVE", issues: [] });

  expect((await world.pass(config)).problems).toMatchObject([{ code: "addon-failed" }]);
});
