import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, Stack, Validations } from "aws-cdk-lib";
import { Vpc } from "aws-cdk-lib/aws-ec2";
import { AccountRootPrincipal, Role } from "aws-cdk-lib/aws-iam";
import { runSimulation } from "@cloud-copilot/iam-simulate";
import { AwsSolutionsChecks } from "cdk-nag";
import { afterAll, describe, expect, test, vi } from "vitest";
import { parseInput } from "../../functions/dispatch/input.ts";
import { functionRoleName } from "../../infra/iam/role-name.ts";
import { TrueupMemberStack, TrueupStack } from "../../infra/index.ts";
import { gaugeNames } from "../../shared/contracts/metrics.ts";
import { subjectOf } from "../functions/dispatch/subject.ts";
import { checkout } from "../../scripts/ensure-built.ts";
import type { AwsEvent } from "../stage/events/event-bridge.ts";
import { matchesPattern } from "../stage/events/pattern.ts";
import * as sample from "../stage/events/samples.ts";
import { createProject } from "../stage/project.ts";
import { builtInKinds } from "../../functions/kinds.ts";
import { mistakesIn, type Statement, statementsIn } from "./iam-data.ts";

// cfn-lint covers the same ground as the CDK's own schema check, which takes seconds.
vi.stubEnv("CDK_VALIDATION", "false");
const scratch = mkdtempSync(join(tmpdir(), "trueup-templates-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const home = { account: "111111111111", region: "eu-west-1" };
const member = { ...home, account: "222222222222" };
const configOf = (settings: object) =>
  createProject(scratch, {
    "trueup.yaml": { version: 1, fleet: "test", regions: [home.region], ...settings },
  }).config;
const roleArn = (name: string) =>
  `arn:\${trueup.cluster.partition}:iam::\${trueup.cluster.account}:role/${name}`;
const config = configOf({
  regions: [home.region, "us-east-1"],
  accounts: [{ id: member.account }],
  parameters: { KEY: "/platform/key" },
  secrets: [{ name: "db", namespaces: ["shop"], data: [{ from: "prod/db" }], restart: true }],
  addons: [
    { name: "vpc-cni", podIdentities: [{ serviceAccount: "aws-node", role: roleArn("cni") }] },
    { name: "aws-ebs-csi-driver", serviceAccountRole: roleArn("ebs") },
    { name: "kube-proxy", uninstall: true },
  ],
  podIdentities: [{ name: "dns", namespace: "dns", serviceAccount: "dns", role: roleArn("dns") }],
  accessEntries: [
    { name: "sre", permissionSet: "SRE", policy: "AmazonEKSViewPolicy" },
    {
      name: "team",
      role: roleArn("team"),
      groups: ["team"],
      policy: "AmazonEKSEditPolicy",
      namespaces: ["shop"],
    },
  ],
  watch: {},
  upgrades: { kubernetes: "1.34", from: "1.32" },
  rollout: { alarms: ["errors"] },
  seed: {},
  osConfig: { namespaces: ["nodes"] },
  machine: { namespaces: ["nodes"], instanceProfiles: [{ name: "node", role: "node" }] },
});

const newApp = () => new App({ outdir: mkdtempSync(join(scratch, "out-")), stackTraces: false });
const app = newApp();
const vpc = Vpc.fromVpcAttributes(new Stack(app, "Network", { env: home }), "Vpc", {
  vpcId: "vpc-0123456789abcdef0",
  availabilityZones: ["eu-west-1a"],
  privateSubnetIds: ["subnet-0123456789abcdef0"],
  privateSubnetRouteTableIds: ["rtb-0123456789abcdef0"],
});
const full = new TrueupStack(app, "Full", { config, env: home, vpc });
for (const grant of ["grantPlan", "grantOperate"] as const) {
  const role = new Role(full, grant, { assumedBy: new AccountRootPrincipal() });
  full.fleet[grant](role);
  Validations.of(role).acknowledge({ id: "AwsSolutions-IAM5", reason: "It is the user's role" });
}
new TrueupStack(app, "Minimal", { config: configOf({}) });
new TrueupMemberStack(app, "Member", { config, home, env: member });
new TrueupMemberStack(app, "Second", { config, home, env: { ...member, region: "us-east-1" } });
const assembly = app.synth();
const stackNames = ["Full", "Minimal", "Member", "Second"];

const resourcesOf = (stack: string) => assembly.getStackByName(stack).template.Resources;
const all = (stack: string, type: string): any[] =>
  Object.values<any>(resourcesOf(stack))
    .filter(({ Type }) => Type === `AWS::${type}`)
    .map(({ Properties }) => Properties);

test("cfn-lint has nothing to say of any template", () => {
  const files = ["Full", "Minimal", "Member"].map(
    (name) => assembly.getStackByName(name).templateFullPath,
  );
  // W3005: the CDK adds a DependsOn for a function's role, which a reference implies already.
  const args = ["--ignore-checks", "W3005", "--regions", home.region, "--", ...files];

  const { status, stdout, stderr } = spawnSync(
    "python",
    // Python's warnings are of cfn-lint's own dependencies, not of the templates.
    ["-W", "ignore", "-c", "from cfnlint.runner import main; main()", ...args],
    { encoding: "utf8" },
  );

  expect({ status, said: stdout + stderr }).toEqual({ status: 0, said: "" });
});

test("cdk-nag finds nothing that is not explained, and would if there were", () => {
  const findings = (scope: App) =>
    new AwsSolutionsChecks(scope)
      .validateScope(scope)
      .violations.map(({ ruleName, violatingResources }) => [ruleName, violatingResources]);
  const careless = newApp();
  new Vpc(new Stack(careless), "Vpc");

  expect(findings(app)).toEqual([]);
  expect(findings(careless)).not.toEqual([]);
});

test("no template names a partition, so that one serves them all", () => {
  for (const name of stackNames)
    expect(JSON.stringify(resourcesOf(name))).not.toMatch(/arn:aws[:-]/);
});

test("only the functions that sign in to clusters run in the VPC", () => {
  const outside = all("Full", "Lambda::Function")
    .filter(({ VpcConfig }) => VpcConfig === undefined)
    .map(({ Description }) => String(Description.split(" ")[1]));

  expect(outside.sort()).toEqual(["access", "activate", "addon", "dispatch", "people", "rollout"]);
  expect(all("Full", "EC2::SecurityGroup")).toMatchObject([
    { SecurityGroupEgress: [{ FromPort: 443, ToPort: 443 }] },
  ]);
});

test("a member account gets its roles once, and forwarding in every region", () => {
  const named = (stack: string) => all(stack, "IAM::Role").flatMap((each) => each.RoleName ?? []);
  const assumed = JSON.stringify(resourcesOf("Full")).match(/(?<=222222222222:role\/)[\w-]+/g);

  expect(new Set(named("Member"))).toEqual(new Set(assumed));
  expect(named("Second")).toEqual([]);
  expect(all("Second", "Events::Rule")).toHaveLength(all("Member", "Events::Rule").length);
});

test("the rights for 30 people's roles fit IAM's limits on a role's policies", () => {
  const accessEntries = Array.from({ length: 30 }, (_, index) => ({
    name: `team-${index}`,
    role: roleArn(`team-${index}`),
    groups: [`team-${index}`],
    policy: "AmazonEKSEditPolicy",
    namespaces: [`team-${index}`],
  }));
  const big = newApp();
  const props = {
    config: configOf({ regions: [home.region, "us-east-1"], accessEntries }),
    env: home,
  };
  const { stackName } = new TrueupStack(big, "Big", props);
  const resources = big.synth().getStackByName(stackName).template.Resources;
  const [id] = Object.entries<any>(resources).find(([, each]) =>
    each.Properties?.RoleName?.includes("-people-"),
  )!;
  const sizesOf = (type: string) =>
    Object.values<any>(resources)
      .filter((each) => each.Type === type && each.Properties.Roles?.[0].Ref === id)
      .map((each) => JSON.stringify(statementsIn(resources, [each])).length);

  const [inline, managed] = [sizesOf("AWS::IAM::Policy"), sizesOf("AWS::IAM::ManagedPolicy")];

  expect([inline.length, managed.length > 0, managed.length <= 10]).toEqual([1, true, true]);
  expect(inline[0]).toBeLessThan(10_240);
  expect(Math.max(...managed)).toBeLessThan(6_144);
});

test("the longest names still make role names that IAM takes, and that differ", () => {
  const names = ["a", "b"].map((end) =>
    functionRoleName("x".repeat(39) + end, "os-config", "ap-southeast-1"),
  );

  expect(Math.max(...names.map((name) => name.length))).toBeLessThanOrEqual(64);
  expect(names[0]).not.toBe(names[1]);
});

test.for([
  [{}, /no account and region/],
  [{ env: home }, /in the fleet's home/],
  [{ env: { ...home, account: "333333333333" } }, /does not name the account 333333333333/],
  [{ env: { ...member, region: "cn-north-1" } }, /a fleet in each partition/],
  [{ env: member, home: { ...home, account: "1" } }, /`home` is no account/],
] as const)("a misplaced member stack fails synthesis: %o", ([props, message]) => {
  expect(() => new TrueupMemberStack(newApp(), "M", { config, home, ...props })).toThrow(message);
});

const prefix = (service: string) => `arn:aws:${service}:${member.region}:${member.account}`;
const cluster = { name: "one", arn: `${prefix("eks")}:cluster/one` };
const secret = { arn: `${prefix("secretsmanager")}:secret:prod/db-AbC123` };
const instance = { arn: `${prefix("ec2")}:instance/i-0abc` };
const call = (name: string, requestParameters: object, rest?: object) =>
  sample.apiCall(cluster, name, { requestParameters, ...rest });
const one = { type: "cluster", ...member, name: "one" };

test.for<[string, AwsEvent, object | undefined]>([
  ["a creation", sample.clusterCall(cluster, "CreateCluster"), one],
  ["a creation as the EKS guide has it", call("CreateCluster", { clusterName: "one" }), one],
  ["an upgrade", sample.clusterCall(cluster, "UpdateClusterVersion"), one],
  ["new settings", sample.clusterCall(cluster, "UpdateClusterConfig"), one],
  ["a deletion", sample.clusterCall(cluster, "DeleteCluster"), one],
  ["a tag", call("TagResource", { resourceArn: cluster.arn }), one],
  ["an encoded ARN", call("UntagResource", { resourceArn: encodeURIComponent(cluster.arn) }), one],
  ["a tag change", sample.tagChange(cluster), one],
  ["a rotation", sample.labelUpdate(secret), { type: "secret", id: secret.arn }],
  [
    "a secret's deletion",
    sample.apiCall(secret, "DeleteSecret", { responseElements: { aRN: secret.arn } }),
    { type: "secret", id: secret.arn },
  ],
  [
    "a termination",
    sample.instanceChange(instance, "terminated"),
    { type: "instance", ...member, id: "i-0abc" },
  ],
  ["a refused call", call("DeleteCluster", { name: "one" }, { errorCode: "Denied" }), undefined],
  ["an access entry", call("CreateAccessEntry", { name: "one" }), one],
  [
    "an add-on's tag",
    call("UntagResource", { resourceArn: `${prefix("eks")}:addon/one/coredns/1` }),
    one,
  ],
  ["a node group", call("CreateNodegroup", { name: "one" }), undefined],
  ["an instance's tag", sample.tagChange(instance, "ec2", "instance"), undefined],
  ["another label", sample.labelUpdate(secret, "MINE"), undefined],
  ["a pending instance", sample.instanceChange(instance, "pending"), undefined],
])("the templates' rules and dispatch agree on %s", ([, event, hint]) => {
  const matching = (stack: string, isForwarded = false) =>
    all(stack, "Events::Rule").filter(
      ({ EventPattern, EventBusName }) =>
        EventPattern &&
        isForwarded === Boolean(EventBusName) &&
        matchesPattern(EventPattern, event),
    ).length;

  expect([matching("Full"), matching("Member")]).toEqual(hint ? [1, 1] : [0, 0]);
  if (hint === undefined) return;
  expect(matching("Full", true)).toBe(1);
  const input = parseInput(JSON.stringify(event));
  expect(input.type === "event" && subjectOf(input.event)).toEqual(hint);
});

const published = [
  ...gaugeNames,
  ...builtInKinds.flatMap(({ gauges = [] }) => gauges.map(({ metric }) => metric)),
];

test("every alarm has its entry in the runbook, and a metric that we emit or AWS documents", () => {
  const runbook = readFileSync(join(checkout, "docs/runbook.md"), "utf8");
  const headings = [...runbook.matchAll(/^### (\w+)$/gm)].map(([, name = ""]) =>
    name.toLowerCase(),
  );
  const alarms = all("Full", "CloudWatch::Alarm");
  const anchors = alarms.map(
    ({ AlarmDescription }) => /runbook\.md#(\w+)/.exec(AlarmDescription)?.[1],
  );
  const metrics = alarms
    .flatMap((each) => each.Metrics?.flatMap((part: any) => part.MetricStat?.Metric ?? []) ?? each)
    .map(({ Namespace, MetricName, Dimensions }) =>
      [Namespace, MetricName, ...Dimensions.map(({ Name }: any) => Name)].join(" "),
    );

  expect(new Set(anchors)).toEqual(new Set(headings));
  expect([
    "AWS/Lambda Errors FunctionName",
    "AWS/Lambda Invocations FunctionName",
    "AWS/Lambda Throttles FunctionName",
    "AWS/SQS ApproximateAgeOfOldestMessage QueueName",
    "AWS/SQS ApproximateNumberOfMessagesVisible QueueName",
    ...[...published, "StrandedInstances"].map((name) => `Trueup ${name} fleet service`),
  ]).toEqual(expect.arrayContaining(metrics));
  expect(alarms.filter(({ TreatMissingData }) => TreatMissingData !== "ignore")).toMatchObject([
    { TreatMissingData: "breaching", AlarmDescription: expect.stringContaining("#quiet") },
  ]);
});

test("the default fleet has the billed metrics that the cost page counts", () => {
  const inAlarms = all("Minimal", "CloudWatch::Alarm").flatMap(
    (each) => each.Metrics?.filter((part: any) => part.MetricStat) ?? each,
  );

  expect(readFileSync(join(checkout, "docs/performance.md"), "utf8")).toContain(
    `${published.length} metrics at $0.30, and ${inAlarms.length} metrics in alarms`,
  );
});

test("queue policies keep within the ten conditions that SQS allows", () => {
  for (const { PolicyDocument } of all("Full", "SQS::QueuePolicy")) {
    expect(PolicyDocument.Statement.length).toBeLessThanOrEqual(10);
  }
});

test("each queued function has alarms on being throttled and on old messages", () => {
  const watched = (metric: string) =>
    all("Minimal", "CloudWatch::Alarm")
      .filter(({ MetricName }) => MetricName === metric)
      .map(({ AlarmName }) => String(AlarmName.split("/")[2]))
      .sort();
  const queued = ["access", "bundle", "dispatch", "heartbeat", "rollout"];

  expect(watched("Throttles")).toEqual(queued);
  expect(watched("ApproximateAgeOfOldestMessage")).toEqual(queued);
});

test("every action, resource and condition key of every policy is one that AWS lists", async () => {
  const statements = stackNames.flatMap((name) => statementsIn(resourcesOf(name)));

  expect(statements.length).toBeGreaterThan(100);
  expect([...new Set((await Promise.all(statements.map(mistakesIn))).flat())]).toEqual([]);
});

test.for<[Statement, RegExp]>([
  [{ Action: "eks:DescribeClusters" }, /is no action/],
  [{ Action: "eks:ListClusters", Resource: cluster.arn }, /takes none/],
  [{ Action: "eks:DeleteAccessEntry", Resource: cluster.arn }, /takes none/],
  [{ Action: "eks:DeleteAccessEntry", Condition: { Null: { "eks:policyArn": "" } } }, /no key/],
  [{ Action: "eks:DeleteAccessEntry", Condition: { Null: { "aws:TagKeys": "" } } }, /no key/],
  [{ Action: "eks:TagResource", Condition: { StringEquals: { "aws:TagKeys": "" } } }, /suit/],
])("that check finds the mistake in %j", async ([statement, mistake]) => {
  expect((await mistakesIn(statement))[0]).toMatch(mistake);
});

type Context = Record<string, string | string[]>;

const verdictOf = (title: string) => (title.startsWith("may not") ? "ImplicitlyDenied" : "Allowed");

async function simulate(
  { stack, account, role }: Record<"stack" | "account" | "role", string>,
  action: string,
  resource: string,
  contextVariables: Context,
) {
  const resources = resourcesOf(stack);
  const [id] = Object.entries<any>(resources).find(
    ([, each]) => each.Properties?.RoleName === role,
  )!;
  const policies = Object.values<any>(resources).filter(
    (each) => each.Properties?.Roles?.[0].Ref === id,
  );
  const policy = { Version: "2012-10-17", Statement: statementsIn(resources, policies) };
  const principal = `arn:aws:iam::${account}:role/${role}`;
  const result = await runSimulation(
    {
      request: { principal, action, resource: { resource, accountId: account }, contextVariables },
      identityPolicies: [{ name: role, policy }],
      serviceControlPolicies: [],
      resourceControlPolicies: [],
    },
    {},
  );
  return "overallResult" in result ? result.overallResult : result;
}

describe.for([
  { stack: "Full", account: home.account, role: "trueup-test-access-eu-west-1" },
  { stack: "Member", account: member.account, role: "trueup-test-access" },
])("in an IAM simulator, the role of access in $stack", ({ stack, account, role }) => {
  const own = (name: string) => `${home.account}/trueup-test-${name}-eu-west-1`;
  const node = `${account}/node`;
  const eks = `arn:aws:eks:eu-west-1:${account}`;
  const entry = (of: string) => `${eks}:access-entry/one/role/${of}/0123`;
  const tagged = { "aws:ResourceTag/trueup.dev/fleet": "test" };
  const tagging = {
    "aws:RequestTag/trueup.dev/fleet": "test",
    "aws:TagKeys": ["trueup.dev/fleet"],
  };
  const admin = {
    "eks:policyArn": "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
  };
  const ofBundle = {
    "eks:principalArn": `arn:aws:iam::${own("bundle").replace("/", ":role/")}`,
    "eks:accessEntryType": "STANDARD",
    "eks:username": "trueup:test:bundle",
  };
  const [target, stranger] = [`${eks}:cluster/one`, `arn:aws:iam::${account}:role/stranger`];
  const asNode = { ...tagged, "eks:accessEntryType": "EC2_LINUX" };

  test.for<[string, string, string, Record<string, string | string[]>]>([
    ["may make its entry", "CreateAccessEntry", target, { ...tagged, ...ofBundle }],
    ["may tag a new entry", "TagResource", entry(own("bundle")), tagging],
    ["may give bundle its policy at once", "AssociateAccessPolicy", entry(own("bundle")), admin],
    ["may delete the entry of a former function", "DeleteAccessEntry", entry(own("old")), tagged],
    ["may not make an entry outside the fleet", "CreateAccessEntry", target, ofBundle],
    [
      "may not admit a stranger",
      "CreateAccessEntry",
      target,
      { ...tagged, ...ofBundle, "eks:principalArn": stranger },
    ],
    [
      "may not make another function admin",
      "AssociateAccessPolicy",
      entry(own("seed")),
      { ...tagged, ...admin },
    ],
    ["may not tag a cluster", "TagResource", target, { ...tagged, ...tagging }],
    [
      "may not delete a node role's entry, even a tagged one",
      "DeleteAccessEntry",
      entry(node),
      asNode,
    ],
    [
      "may not do so if that role is named like a function's",
      "DeleteAccessEntry",
      entry(own("nodes")),
      asNode,
    ],
    ["may not tag another fleet's entry", "TagResource", entry(own("eu-bundle")), tagging],
    ["may not delete another fleet's entry", "DeleteAccessEntry", entry(own("eu-bundle")), {}],
  ])("%s", async ([title, action, resource, contextVariables]) => {
    expect(
      await simulate({ stack, account, role }, `eks:${action}`, resource, contextVariables),
    ).toBe(verdictOf(title));
  });
});

describe.for([
  { stack: "Full", account: home.account, suffix: "-eu-west-1" },
  { stack: "Member", account: member.account, suffix: "" },
])("in an IAM simulator, in $stack", ({ stack, account, suffix }) => {
  const eks = `arn:aws:eks:eu-west-1:${account}`;
  const target = `${eks}:cluster/one`;
  const named = (name: string) => `arn:aws:iam::${account}:role/${name}`;
  const entryOf = (name: string) => `${eks}:access-entry/one/role/${account}/${name}/0123`;
  const [inFleet, ours] = ["fleet", "owner"].map((key) => ({
    [`aws:ResourceTag/trueup.dev/${key}`]: "test",
  }));
  const toPods = { "iam:PassedToService": "pods.eks.amazonaws.com" };
  const sso = (set: string) => `AWSReservedSSO_${set}_0123456789abcdef`;
  const ssoPath = "aws-reserved/sso.amazonaws.com/eu-west-1/";
  const creating = (name: string, path = "") => ({
    ...inFleet,
    "eks:principalArn": named(path + name),
    "eks:accessEntryType": "STANDARD",
    "eks:username": `arn:aws:sts::${account}:assumed-role/${name}/{{SessionName}}`,
  });
  const attaching = (policy: string, ...namespaces: string[]) => ({
    ...ours,
    "eks:policyArn": `arn:aws:eks::aws:cluster-access-policy/AmazonEKS${policy}Policy`,
    "eks:accessScope": namespaces.length > 0 ? "namespace" : "cluster",
    ...(namespaces.length > 0 && { "eks:namespaces": namespaces }),
  });
  const groups = (...names: string[]) => ({ "eks:kubernetesGroups": names });
  const [create, attach] = ["eks:CreateAccessEntry", "eks:AssociateAccessPolicy"];

  test.for<[string, string, string, string, Context]>([
    ["people", "may let a permission set in", create, target, creating(sso("SRE"), ssoPath)],
    [
      "people",
      "may let a role in with its group",
      create,
      target,
      { ...creating("team"), ...groups("team") },
    ],
    ["people", "may attach a declared policy", attach, entryOf("team"), attaching("Edit", "shop")],
    ["people", "may delete its own entry", "eks:DeleteAccessEntry", entryOf("former"), { ...ours }],
    [
      "people",
      "may not let in a permission set with a longer name",
      create,
      target,
      creating(sso("SRE_Admin"), ssoPath),
    ],
    [
      "people",
      "may not let in a stranger",
      create,
      target,
      { ...creating("team"), ...groups("team"), "eks:principalArn": named("x") },
    ],
    [
      "people",
      "may not give one entry another's group",
      create,
      target,
      { ...creating(sso("SRE"), ssoPath), ...groups("team") },
    ],
    [
      "people",
      "may not add a group",
      create,
      target,
      { ...creating("team"), ...groups("team", "admins") },
    ],
    [
      "people",
      "may not choose a username",
      create,
      target,
      { ...creating("team"), ...groups("team"), "eks:username": "root" },
    ],
    [
      "people",
      "may not make a node's entry",
      create,
      target,
      { ...creating("team"), "eks:accessEntryType": "EC2_LINUX" },
    ],
    [
      "people",
      "may not give one entry another's policy",
      attach,
      entryOf(sso("SRE")),
      attaching("Edit", "shop"),
    ],
    ["people", "may not widen a policy to the cluster", attach, entryOf("team"), attaching("Edit")],
    [
      "people",
      "may not add a namespace",
      attach,
      entryOf("team"),
      attaching("Edit", "shop", "kube-system"),
    ],
    ["people", "may not update an entry", "eks:UpdateAccessEntry", entryOf("team"), { ...ours }],
    ["people", "may not delete another's entry", "eks:DeleteAccessEntry", entryOf("team"), {}],
    [
      "people",
      "may not claim an undeclared entry",
      "eks:TagResource",
      entryOf("creator"),
      { "aws:TagKeys": ["trueup.dev/owner"] },
    ],
    [
      "people",
      "may not change a cluster's own tags",
      "eks:TagResource",
      target,
      { ...inFleet, "aws:TagKeys": ["env"] },
    ],
    ["pod-identity", "may pass a declared role to pods", "iam:PassRole", named("dns"), toPods],
    ["pod-identity", "may not pass an add-on's role", "iam:PassRole", named("cni"), toPods],
    [
      "pod-identity",
      "may not pass a role to another service",
      "iam:PassRole",
      named("dns"),
      { "iam:PassedToService": "ec2.amazonaws.com" },
    ],
    [
      "pod-identity",
      "may not act outside the fleet",
      "eks:CreatePodIdentityAssociation",
      target,
      {},
    ],
    ["addon", "may pass an add-on's role", "iam:PassRole", named("cni"), toPods],
    [
      "addon",
      "may delete what is to be uninstalled",
      "eks:DeleteAddon",
      `${eks}:addon/one/kube-proxy/1`,
      { ...ours },
    ],
    [
      "addon",
      "may not delete any other add-on",
      "eks:DeleteAddon",
      `${eks}:addon/one/vpc-cni/1`,
      { ...ours },
    ],
    ["addon", "may not pass another role", "iam:PassRole", named("dns"), toPods],
  ])("%s %s", async ([name, title, action, resource, context]) => {
    const role = `trueup-test-${name}${suffix}`;

    expect(await simulate({ stack, account, role }, action, resource, context)).toBe(
      verdictOf(title),
    );
  });
});
