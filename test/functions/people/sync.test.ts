import { EKS } from "@aws-sdk/client-eks";
import { afterEach, expect, test } from "vitest";
import { people } from "../../../functions/people/definition.ts";
import { syncAccessEntries } from "../../../functions/people/sync.ts";
import { driveKind, operations } from "../../support/eks-kind.ts";
import { useAws } from "../../support/use-aws.ts";

const aws = await useAws({ withMoto: false });
afterEach(() => aws.eks.resetSettings());

const eks = new EKS(aws.settings());
const { arn: role } = aws.iam.addRole({ name: "sre", path: "/people/" });
const sre = { name: "sre", role, policy: "AmazonEKSViewPolicy" };
const listOf = (...accessEntries: object[]) => ({ accessEntries });
const policyArn = (name: string) => `arn:aws:eks::aws:cluster-access-policy/AmazonEKS${name}Policy`;
const at = { clusterName: "one", principalArn: role };
const attach = (name: string) =>
  eks.associateAccessPolicy({
    ...at,
    policyArn: policyArn(name),
    accessScope: { type: "cluster" },
  });

async function drive(options = {}) {
  const world = await driveKind(aws, people, syncAccessEntries, options);
  const rightsOf = (arn = role) => {
    const entry = world.cluster.accessEntries.get(arn);
    const policies = [...(entry?.policies.keys() ?? [])].map((each) =>
      [each.replace(/.*AmazonEKS|Policy$/g, ""), ...(entry!.scopes.get(each) ?? [])].join(" "),
    );
    return entry && [...policies, ...entry.kubernetesGroups].sort();
  };
  return { ...world, rightsOf };
}

test("only the policies that differ are touched, and a quiet pass writes nothing", async () => {
  const world = await drive();
  const editing = (...namespaces: string[]) =>
    listOf({ ...sre, policies: [{ policy: "AmazonEKSEditPolicy", namespaces }] });
  await world.settle(editing("shop", "dev-*"));
  expect(world.rightsOf()).toEqual(["Edit dev-* shop", "View"]);
  world.takeCalls();

  await world.pass(editing("dev-*", "shop"));
  expect(world.takeWrites()).toEqual([]);

  await world.settle(editing("shop"));
  expect(new Set(world.takeWrites().map(({ input }) => input.policyArn))).toEqual(
    new Set([policyArn("Edit")]),
  );
  expect(world.rightsOf()).toEqual(["Edit shop", "View"]);
});

test.each([
  ["policy", () => attach("ClusterAdmin")],
  ["group", () => eks.updateAccessEntry({ ...at, kubernetesGroups: ["admins"] })],
  ["username", () => eks.updateAccessEntry({ ...at, username: "root" })],
  ["deletion", () => eks.deleteAccessEntry(at)],
])("a hand-made %s is undone", async (_, change) => {
  const world = await drive();
  await world.settle(listOf(sre));
  const { username } = world.cluster.accessEntries.get(role)!;

  await change();
  await world.settle(listOf(sre));

  expect([world.rightsOf(), world.cluster.accessEntries.get(role)!.username]).toEqual([
    ["View"],
    username,
  ]);
});

test("a permission set is found by its exact name, and followed when it gets a new role", async () => {
  aws.iam.pageSize = 1;
  const world = await drive();
  const config = listOf({ name: "sre", permissionSet: "SRE", groups: ["sre"] });
  expect((await world.pass(config)).problems).toMatchObject([{ code: "missing-role" }]);

  aws.iam.addPermissionSet("SRE_Admin");
  for (const _ of ["assigned", "assigned again"]) {
    const { arn } = aws.iam.addPermissionSet("SRE", { region: "eu-west-1" });
    await world.wait(2 * 60_000);
    await world.settle(config);
    expect([[...world.cluster.accessEntries.keys()], world.rightsOf(arn)]).toEqual([
      [arn],
      ["sre"],
    ]);
  }
});

test("an entry is not deleted while IAM cannot say whether another name claims it", async () => {
  const world = await drive();
  await world.settle(listOf(sre));
  await world.wait(2 * 60_000);
  aws.inject({ operation: "GetRole" }, "throttle", 1);

  const { kind } = await world.pass(listOf({ ...sre, name: "renamed" }));

  expect([kind, world.rightsOf()]).toEqual(["waiting", ["View"]]);
});

test("the entry of a recreated role is not called in sync, and is made again only with consent", async () => {
  const world = await drive();
  await world.settle(listOf(sre));
  await world.wait(2 * 60_000);
  const { id } = aws.iam.addRole({ name: "sre", path: "/people/" });
  await world.wait(1_000);

  const asked = await world.settle(listOf(sre));
  expect(asked.problems).toMatchObject([
    { code: "needs-consent", what: expect.stringContaining("earlier role") },
  ]);

  await world.settle(listOf(sre), { approvals: asked.consents });
  expect(world.cluster.accessEntries.get(role)!.roleId).toBe(id);
});

test("Terraform's entry takes one consent to adopt and another to recreate", async () => {
  const world = await drive();
  await eks.createAccessEntry({ ...at, kubernetesGroups: ["old"], tags: { terraform: "true" } });
  await attach("ClusterAdmin");
  const approvals: string[] = [];
  const steps: string[] = [];

  for (
    let outcome = await world.pass(listOf(sre));
    outcome.kind === "blocked" && steps.length < 5;
  ) {
    expect(world.rightsOf()).toEqual(["ClusterAdmin", "old"]);
    steps.push(outcome.units[0]!.consents[0]!.step);
    approvals.push(...outcome.consents);
    outcome = await world.settle(listOf(sre), { approvals });
  }

  expect([steps, world.rightsOf()]).toEqual([["adopt", "recreate"], ["View"]]);
});

test.each([
  ["the creator's", { creator: role }, async () => {}],
  [
    "an untagged administrator's",
    {},
    () => eks.createAccessEntry(at).then(() => attach("ClusterAdmin")),
  ],
  [
    "a node's",
    {},
    () => eks.createAccessEntry({ ...at, type: "EC2_LINUX", tags: { "trueup.dev/owner": "test" } }),
  ],
])("%s entry is never touched, whatever the consent", async (_, options, prepare) => {
  const world = await drive(options);
  await prepare();
  world.takeCalls();

  const declared = await world.pass(
    listOf({ ...sre, allow: ["adopt", "recreate"], ownAdopted: true }),
  );
  await world.pass(listOf());

  expect(declared).toMatchObject({
    kind: "blocked",
    problems: [{ code: "protected-access-entry" }],
  });
  expect(world.takeWrites()).toEqual([]);
});

test("an untagged administrator is told what differs, and to tag the entry rather than delete it", async () => {
  const world = await drive();
  await eks.createAccessEntry(at).then(() => attach("ClusterAdmin"));

  expect((await world.pass(listOf(sre))).problems).toMatchObject([
    {
      what: expect.stringContaining("AmazonEKSClusterAdminPolicy to AmazonEKSViewPolicy"),
      fix: expect.stringContaining("any tag"),
    },
  ]);
});

test("a creator who has just the declared rights is in sync, with a warning", async () => {
  const world = await drive({ creator: role });

  const outcome = await world.pass(listOf({ ...sre, policy: "AmazonEKSClusterAdminPolicy" }));

  expect(outcome).toMatchObject({
    kind: "converged",
    warnings: [{ code: "protected-access-entry" }],
  });
});

test("the entry of one of trueup's functions is not deleted, even with the fleet's tag", async () => {
  const world = await drive();
  const { arn: principalArn } = aws.iam.addRole({ name: "trueup-test-bundle-us-east-1" });
  await eks.createAccessEntry({
    clusterName: "one",
    principalArn,
    tags: { "trueup.dev/owner": "test" },
  });
  world.takeCalls();

  await world.pass(listOf());

  expect(operations(world.takeWrites())).toEqual([]);
});

test("a cluster without access entries blocks only if it is to have some", async () => {
  const world = await drive({ authenticationMode: "CONFIG_MAP" });

  expect((await world.pass(listOf())).kind).toBe("converged");
  expect((await world.pass(listOf(sre))).problems).toMatchObject([{ code: "config-map-mode" }]);
});

test.each([
  ["CreateAccessEntry", { groups: ["new"] }],
  ["AssociateAccessPolicy", { namespaces: ["a", "b"] }],
])("if IAM refuses %s, the entry keeps the rights that it had", async (operation, change) => {
  const world = await drive();
  const before = { ...sre, namespaces: ["a"] };
  await world.settle(listOf(before));
  aws.inject({ operation }, "denied", 1);

  const { problems } = await world.pass(listOf({ ...before, ...change }));

  expect([problems[0]?.code, world.rightsOf()]).toEqual(["aws-denied", ["View a"]]);
});

test("an entry that is renamed and mistyped at once is not deleted", async () => {
  const world = await drive();
  await world.settle(listOf(sre));

  await world.settle(listOf({ ...sre, name: "platform", role: `${role}x` }));

  expect(world.rightsOf()).toEqual(["View"]);
});
