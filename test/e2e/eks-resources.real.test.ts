import { EKS } from "@aws-sdk/client-eks";
import { beforeAll, expect, test, vi } from "vitest";
import { TrueupMemberStack, TrueupStack } from "../../infra/index.ts";
import { isAtRest } from "../../shared/rollout/decide.ts";
import { readState } from "../../shared/rollout/store.ts";
import type { EksCluster } from "../stage/aws/eks.ts";
import { fleetOf, overviewOf, untilInSync } from "../stage/fleet.ts";
import { useStage } from "../stage/use-stage.ts";
import { defaultAccount, defaultRegion } from "../support/moto.ts";

vi.setConfig({ testTimeout: 600_000, hookTimeout: 600_000 });

// No schedule fires unless a test fires it, so whatever else happens is an event's doing.
const stage = await useStage();
const { eks, iam } = stage.aws;
eks.emitsEvents = true;
eks.appliesAddons = false;
eks.pageSize = 2;
// Every minute on the stage's clock costs dozens of passes.
eks.delays.addonMs = 15_000;

const home = { account: defaultAccount, region: defaultRegion };
const member = { ...home, account: "222222222222" };
const tags = (env: string) => ({ "trueup.dev/fleet": "test", env });
const dev = await stage.addCluster({ name: "dev", tags: tags("dev"), audit: false });
const prod = await stage.addCluster({ name: "prod", tags: tags("prod"), audit: false, ...member });
const clusters = [dev, prod];
const [sreInDev] = [home, member].map(({ account }) => {
  for (const name of ["dns", "other"])
    iam.addRole({ name, account, trusts: "pods.eks.amazonaws.com" });
  return iam.addPermissionSet("SRE", { account, region: "eu-west-1" }).arn;
});

const role = (name: string) => `arn:aws:iam::\${trueup.cluster.account}:role/${name}`;
const dns = {
  name: "dns",
  namespace: "dns",
  serviceAccount: "dns",
  role: role("dns"),
  earlyPods: "ignore",
};
const sre = {
  name: "sre",
  permissionSet: "SRE",
  policy: "AmazonEKSEditPolicy",
  namespaces: ["dev-*"],
};
const addons = (coredns = {}) => [
  { name: "eks-pod-identity-agent" },
  { name: "coredns", ...coredns },
];
const baseline = { addons: addons(), podIdentities: [dns], accessEntries: [sre] };
const soaking = (soak: string) => ({
  rollout: { soak, waves: [{ name: "dev", clusters: "env=dev" }] },
});
const project = (sections: object) =>
  stage.project({
    "trueup.yaml": {
      version: 1,
      fleet: "test",
      regions: [home.region],
      accounts: [{ id: member.account }],
      heartbeat: { enabled: false },
      ...soaking("20s"),
      ...baseline,
      ...sections,
    },
  });

const state = () => readState(fleetOf(stage));
const trueup = (...args: string[]) => stage.cli([...args, "--fleet", "test"]);
const untilAtRest = () =>
  stage.until(async () => isAtRest(await state()) && (await state()).rollout);
const deploy = async (sections: object = {}) => {
  // An event that arrived in the middle of a deploy could meet a right that is being taken away.
  await stage.advance(10_000);
  const { config } = project(sections);
  return stage.deployApp((app) => {
    new TrueupMemberStack(app, "Member", { config, home, env: member });
    new TrueupStack(app, "Trueup", { config, env: home });
  });
};
async function backToBaseline() {
  await deploy();
  await untilInSync(stage, "dev", "prod");
}

const corednsIn = ({ addons: all }: EksCluster) => all.get("coredns")?.version;
const peopleIn = ({ accessEntries }: EksCluster) =>
  [...accessEntries.values()].filter(({ principalArn }) => principalArn.includes("SSO"));
function watchWrites() {
  const seen = stage.aws.calls().length;
  return () =>
    stage.aws
      .calls()
      .slice(seen)
      .filter(
        ({ service, operation, caller }) =>
          service === "eks" && caller.origin && !/^(List|Describe)/.test(operation),
      )
      .map(({ operation, input }) => `${input.clusterName} ${operation}`);
}

beforeAll(backToBaseline);

test("a member account's cluster gets all three, and a quiet sweep writes nothing", async () => {
  const writes = watchWrites();

  for (const name of ["addon", "pod-identity", "people"]) await stage.sweep(name);
  await stage.advance(5_000);

  expect(writes()).toEqual([]);
  expect(corednsIn(prod)).toBe("v1.12.3-eksbuild.1");
  expect([...prod.podIdentities.values()]).toMatchObject([
    { roleArn: "arn:aws:iam::222222222222:role/dns" },
  ]);
  expect(peopleIn(prod).map(({ scopes }) => [...scopes.values()])).toEqual([[["dev-*"]]]);
  expect((await overviewOf(stage)).clusters).toMatchObject([
    { health: "healthy" },
    { health: "healthy" },
  ]);
});

test("a hand-made change to each kind is repaired on its event, and is in the history", async () => {
  const byHand = new EKS(stage.aws.settings());
  const clusterName = "dev";
  const [association] = dev.podIdentities.values();
  const policyArn = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";

  await byHand.updateAddon({
    clusterName,
    addonName: "coredns",
    configurationValues: "replicaCount: 1",
  });
  await byHand.updatePodIdentityAssociation({
    clusterName,
    associationId: association!.id,
    roleArn: `arn:aws:iam::${home.account}:role/other`,
  });
  await byHand.associateAccessPolicy({
    clusterName,
    principalArn: sreInDev,
    policyArn,
    accessScope: { type: "cluster" },
  });
  await stage.advance(4 * 60_000);

  expect(dev.addons.get("coredns")).toMatchObject({ status: "ACTIVE", values: {} });
  expect(dev.addons.get("coredns")!.values).toEqual({});
  expect([association!.roleArn, peopleIn(dev)[0]!.policies.has(policyArn)]).toEqual([
    `arn:aws:iam::${home.account}:role/dns`,
    false,
  ]);
  const { stdout } = await trueup("history", "dev");
  for (const text of ["values.replicaCount", "role/other to", "AmazonEKSClusterAdminPolicy"])
    expect(stdout).toContain(text);
});

test("a plan shows each kind's changes, and values that the version would refuse", async () => {
  const writes = watchWrites();
  const { folder } = project({
    addons: addons({ values: { replicas: 2 } }),
    podIdentities: [{ ...dns, role: role("other") }],
    accessEntries: [],
  });

  const { stdout, code } = await stage.cli(["plan"], { cwd: folder });

  expect([code, writes()]).toEqual([1, []]);
  expect(stdout).toContain(
    "version v1.12.3-eksbuild.1 refuses its values: it has no setting `values.replicas`",
  );
  expect(stdout).toContain("update PodIdentityAssociation dns/dns (podIdentity/dns; role");
  expect(stdout).toContain(`DELETE AccessEntry ${sreInDev}`);
});

test("a version that turns out degraded stops at the first cluster and goes back", async () => {
  const bad = Object.assign(eks.addonVersion("coredns", "v1.12.1-eksbuild.2"), {
    degradesAfterMs: 90_000,
  });
  const writes = watchWrites();

  await deploy({ addons: addons({ version: bad.version }), ...soaking("3m") });
  const { phase, failures } = await untilAtRest();

  expect([phase, failures[0]]).toMatchObject([
    "undone",
    { cluster: "dev", where: "Addon coredns", what: expect.stringContaining("DEGRADED") },
  ]);
  expect(writes()).toEqual(["dev UpdateAddon", "dev UpdateAddon"]);
  expect(dev.addons.get("coredns")).toMatchObject({
    version: "v1.12.3-eksbuild.1",
    status: "ACTIVE",
  });
  await backToBaseline();
});

test("a newer default shows in `versions`, and only `rollout update` takes it through the waves", async () => {
  const [old, newer] = ["v1.12.3-eksbuild.1", "v1.12.4-eksbuild.1"];
  eks.addonVersion("coredns", old).defaultFor = [];
  eks.addonVersion("coredns", newer).defaultFor = ["1.34"];
  await stage.advance(11 * 60_000);
  await deploy({ variables: [{ values: { unrelated: "1" } }] });
  await untilInSync(stage, "dev", "prod");
  expect((await trueup("versions")).stdout).toContain(`${old}, ${newer} is out`);

  expect((await trueup("rollout", "update")).code).toBe(0);
  await stage.until(() => corednsIn(dev) === newer);
  expect(corednsIn(prod)).toBe(old);
  await untilInSync(stage, "dev", "prod");
  expect(clusters.map(corednsIn)).toEqual([newer, newer]);

  expect((await trueup("rollback")).code).toBe(0);
  await untilAtRest();
  expect(clusters.map(corednsIn)).toEqual([old, old]);
  await backToBaseline();
  expect(clusters.map(corednsIn)).toEqual([old, old]);
});

test("a removal goes in waves, and a rollback restores an entry that is only retired", async () => {
  await deploy({ accessEntries: [{ ...sre, retired: true }], ...soaking("3m") });
  await stage.until(() => peopleIn(dev).length === 0);
  expect(peopleIn(prod)).toHaveLength(1);

  await trueup("rollback");
  await untilAtRest();

  expect(clusters.map((each) => peopleIn(each).length)).toEqual([1, 1]);
  await backToBaseline();
});

test("dropping a list's key before its entries are removed is warned of until it is back", async () => {
  // The variable tells this release from that of the retired entry, which has been rolled back.
  const without = { accessEntries: undefined, variables: [{ values: { dropped: "1" } }] };
  const warnings = async () => (await overviewOf(stage)).warnings.map(({ where }) => where);

  expect((await stage.cli(["plan"], { cwd: project(without).folder })).stdout).toContain(
    "the access that it gave stays",
  );
  await deploy(without);
  await untilInSync(stage, "dev", "prod");
  expect([await warnings(), peopleIn(prod).length]).toEqual([["function people"], 1]);

  await deploy({ ...without, accessEntries: [] });
  await stage.until(() => clusters.every((each) => peopleIn(each).length === 0));
  await untilInSync(stage, "dev", "prod");
  await deploy(without);
  expect(await warnings()).toEqual([]);
  await backToBaseline();
});

test("a rollback that IAM does not allow takes a mistaken policy away, and deletes no entry", async () => {
  const [{ arn }] = peopleIn(dev) as [any];
  await deploy({
    accessEntries: [{ ...sre, policy: "AmazonEKSClusterAdminPolicy", namespaces: undefined }],
    ...soaking("3m"),
  });
  await stage.until(() =>
    [...peopleIn(dev)[0]!.policies.keys()].join().endsWith("/AmazonEKSClusterAdminPolicy"),
  );

  await trueup("rollback");
  await stage.advance(4 * 60_000);

  expect(peopleIn(dev)).toMatchObject([{ arn, policies: new Map() }]);
  expect(peopleIn(dev)[0]!.policies.size).toBe(0);
  expect((await trueup("status", "dev")).stdout).toContain("retired: true");
  expect((await trueup("rollout", "update")).stderr).toContain("not the fleet's good release");
  await backToBaseline();
  expect(new Set(stage.aws.denials.splice(0))).toEqual(
    new Set([expect.stringContaining("eks:AssociateAccessPolicy")]),
  );
});
