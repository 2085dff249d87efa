import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PutBucketLifecycleConfigurationCommand, S3Client } from "@aws-sdk/client-s3";
import { AccountRootPrincipal, PolicyStatement, Role } from "aws-cdk-lib/aws-iam";
import { CfnBucket } from "aws-cdk-lib/aws-s3";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { TrueupStack } from "../../../infra/index.ts";
import { admit } from "../../stage/access.ts";
import { AwsError } from "../../stage/aws/call.ts";
import type { AwsEvent } from "../../stage/events/event-bridge.ts";
import { apiCall, clusterCall, tagChange } from "../../stage/events/samples.ts";
import { fleetOf, untilInSync } from "../../stage/fleet.ts";
import { useStage } from "../../stage/use-stage.ts";
import { configMap, object } from "../../support/objects.ts";

// Whatever is the user's has "acme" in it, so that a search finds any of it in a report.
const stage = await useStage();
const { eks, iam } = stage.aws;
const name = "acme-one";
const roleArn = (role: string) => `arn:aws:iam::123456789012:role/${role}`;
const tags = { "trueup.dev/fleet": "acme-fleet", "acme-team": "acme-shop" };
const cluster = await stage.addCluster({ name, tags, creator: roleArn("acme-creator") });
const { kube } = cluster.apiServer;
const secretValue = "acme-password";
await stage.aws.call("secretsmanager", "CreateSecret", {
  Name: "acme-source",
  SecretString: secretValue,
});
iam.addRole({ name: "acme-sre" });
iam.addRole({ name: "acme-pods", trusts: "pods.eks.amazonaws.com" });

function resetEks() {
  eks.resetSettings();
  eks.appliesAddons = false;
  Object.assign(eks.delays, { statusMs: 0, addonMs: 0, eventMs: 0 });
}
resetEks();
eks.addAddon(cluster, {
  name: "coredns",
  tags: {
    "trueup.dev/owner": "acme-fleet",
    "trueup.dev/unit": "addon/coredns",
    "trueup.dev/origin": "adopted",
  },
});

const targetIn = (namespace: string) =>
  configMap("trueup-drill", { state: "declared" }, { metadata: { namespace } });
const project = stage.project({
  "trueup.yaml": {
    version: 1,
    fleet: "acme-fleet",
    regions: ["us-east-1"],
    rollout: { enabled: false },
    bundles: [{ name: "drill", path: "drill" }],
    secrets: [
      { name: "trueup-drill", namespaces: ["drill"], data: [{ from: "acme-source", as: "value" }] },
    ],
    addons: [
      { name: "metrics-server", values: { replicas: 1 } },
      { name: "eks-pod-identity-agent" },
      { name: "coredns", mode: "observe" },
    ],
    podIdentities: [
      {
        name: "pods",
        namespace: "drill",
        serviceAccount: "pods",
        role: roleArn("acme-pods"),
        earlyPods: "ignore",
      },
    ],
    accessEntries: [{ name: "sre", role: roleArn("acme-sre"), policy: "AmazonEKSViewPolicy" }],
  },
  "drill/namespace.yaml": object("v1", "Namespace", "drill"),
  "drill/target.yaml": targetIn("drill"),
});
let lifecycleRules: any[] = [];
await stage.deployApp((app) => {
  const stack = new TrueupStack(app, "Trueup", { config: project.config });
  for (const roleName of ["acme-operator", "outsider"]) {
    const role = new Role(stack, roleName, { roleName, assumedBy: new AccountRootPrincipal() });
    stack.fleet.grantOperate(role);
    // The rights that docs/drill.md lists.
    const actions = [
      "DescribeAddon",
      "TagResource",
      "UntagResource",
      "UpdateAddon",
      "DescribeUpdate",
    ];
    role.addToPolicy(
      new PolicyStatement({ actions: actions.map((each) => `eks:${each}`), resources: ["*"] }),
    );
  }
  const bucket = stack.node.findAll().find((each) => each instanceof CfnBucket)!;
  lifecycleRules = stack.resolve(bucket.lifecycleConfiguration).rules;
});
await untilInSync(stage, name);
// Tests move the clock on, and a drill fails on a status that has gone stale.
stage.events.runSchedules();

const { bucket: Bucket, table: TableName } = fleetOf(stage);

// The stage's CloudFormation leaves these out.
const Rules = lifecycleRules.map((rule) => ({
  Status: rule.status,
  Filter: { Prefix: rule.prefix ?? "" },
  Expiration: rule.expirationInDays && { Days: rule.expirationInDays },
  NoncurrentVersionExpiration: { NoncurrentDays: rule.noncurrentVersionExpiration.noncurrentDays },
}));
await new S3Client(stage.aws.settings()).send(
  new PutBucketLifecycleConfigurationCommand({ Bucket, LifecycleConfiguration: { Rules } }),
);

/** Sends what EKS sends, each event as `reshape` has it, and tag changes as AWS's samples have them. */
function sendEvents(reshape = (event: AwsEvent): AwsEvent | undefined => event) {
  async function emit(event: AwsEvent) {
    const sent = reshape(event);
    if (sent !== undefined) await stage.events.emit(sent);
  }
  eks.emitsEvents = true;
  eks.onEvent = async (event: any) => {
    await emit(event);
    const { eventName, requestParameters } = event.detail;
    if (eventName === "TagResource" && "trueup.dev/drill" in requestParameters.tags)
      await emit(tagChange(cluster));
  };
}

beforeEach(async () => {
  resetEks();
  await stage.settle();
  const { Items } = await stage.aws.call("dynamodb", "Query", {
    TableName,
    KeyConditionExpression: "pk = :pk",
    ExpressionAttributeValues: { ":pk": { S: "event" } },
  });
  for (const { pk, sk } of Items)
    await stage.aws.call("dynamodb", "DeleteItem", { TableName, Key: { pk, sk } });
});

const roleNamed = (role: string) => iam.roles.get(roleArn(role))!;
admit(cluster, roleNamed("acme-operator"), "AmazonEKSEditPolicy");

const cli = (args: string[], role = "acme-operator") =>
  stage.cli(args, { cwd: project.folder, caller: iam.startSession(roleNamed(role), "acme-alice") });
const drill = (...args: string[]) => cli(["drill", name, "--namespace", "drill", ...args]);
const only = (...args: string[]) => cli(["drill", name, "--yes", "--json", ...args]);
const readSecret = () =>
  kube.get<any>(
    { apiVersion: "v1", plural: "secrets" },
    { namespace: "drill", name: "trueup-drill" },
  );
const addon = () => cluster.addons.get("metrics-server")!;
const readReport = () => readFileSync(join(project.folder, "report.json"), "utf8");
const idsIn = (stdout: string, result: string): string[] =>
  JSON.parse(stdout)
    .assumptions.filter((each: any) => each.result === result)
    .map(({ id }: any) => id);
const failureIn = (stdout: string) => {
  const step = JSON.parse(stdout).steps.find(({ result }: any) => result === "failed");
  return `${step?.name}: ${step?.problems[0].what}`;
};

/** Skips the half minute that notifications wait for others, and what the fleet waits before it looks again. */
async function hurried<T>(command: Promise<T>, stepMs = 5_000): Promise<T> {
  const isOver = command.then(() => true);
  while (!(await Promise.race([isOver, sleep(100, false)]))) {
    if ((await read()) === undefined) await stage.sweep("bundle");
    await stage.advance(stepMs);
  }
  return command;
}

const configMaps = { apiVersion: "v1", plural: "configmaps" };
const read = (namespace = "drill") =>
  kube.get<any>(configMaps, { namespace, name: "trueup-drill" });
const resultsIn = (stdout: string) => JSON.parse(stdout).steps.map(({ result }: any) => result);

test("without --yes it says what it would do, and changes nothing", async () => {
  const before = await read();

  const { code, stderr } = await drill();

  expect(stderr).toMatch(/2\. edit ConfigMap drill\/trueup-drill[^]*4\. delete ConfigMap drill\//);
  expect([code, await read()]).toEqual([1, before]);
});

test("it refuses a ConfigMap that the fleet would not put back, and a caller without access", async () => {
  await kube.create(configMaps, targetIn("default"));
  const before = await read("default");

  const results = await Promise.all([
    cli(["drill", name, "-n", "default", "--yes"]),
    cli(["drill", name, "-n", "absent", "--yes"]),
    cli(["drill", name, "-n", "drill", "--yes"], "outsider"),
  ]);

  expect(results).toMatchObject(
    [
      "not managed by trueup for the fleet acme-fleet",
      "not in the cluster",
      "does not let you",
    ].map((text) => ({ code: 2, stderr: expect.stringContaining(text) })),
  );
  expect(await read("default")).toEqual(before);
});

test("a fleet that does not repair fails the drill, which then deletes nothing", async () => {
  await cli(["suspend", "--bundle", "drill", "--reason", "test"]);
  onTestFinished(async () => {
    await cli(["resume", "--bundle", "drill"]);
    await stage.settle();
  });
  await stage.settle();

  const { code, stdout } = await drill("--yes", "--timeout", "2s");

  expect(stdout).toMatch(/ok +reach[^]*FAILED +repair[^]*skipped +unprompted[^]*suspension/);
  expect([code, (await read()).data.state]).toEqual([1, expect.stringMatching(/^edited-/)]);
});

test("it refuses a Secret or an add-on that would not be mended or that a cluster needs", async () => {
  await kube.create(
    { apiVersion: "v1", plural: "secrets" },
    { apiVersion: "v1", kind: "Secret", metadata: { namespace: "default", name: "trueup-drill" } },
  );
  const callsBefore = stage.aws.calls().length;
  const refusals = {
    "not managed by trueup-secret for the fleet": ["--secret", "default"],
    "release does not declare it": ["--secret", "drill", "--addon", "kube-proxy"],
    "only observes it": ["--addon", "coredns"],
    "restarts the pods of eks-pod-identity-agent": [
      "--addon",
      "eks-pod-identity-agent",
      "--update-addon",
    ],
    "which add-on": ["--update-addon"],
    "nothing to check": [],
    "not of a session": ["--creator", "arn:aws:sts::123456789012:assumed-role/a/b"],
    "cannot be written (ENOENT)": ["--events", "--report", "absent/report.json"],
  };

  for (const [text, args] of Object.entries(refusals)) {
    const { code, stdout, stderr } = await only(...args);
    expect.soft([code, stdout + stderr]).toEqual([2, expect.stringContaining(text)]);
  }

  const own = stage.aws
    .calls()
    .slice(callsBefore)
    .filter(({ caller }) => caller.arn.includes("acme-alice"));
  expect(own).not.toEqual([]);
  expect(own.filter(({ operation }) => !/^(Get|Describe|List|Query)/.test(operation))).toEqual([]);
});

test("on a fleet and an AWS that work, every step passes, all is as before, and the report names nothing", async () => {
  sendEvents();
  await stage.events.emit(clusterCall(cluster, "UpdateClusterConfig"));
  const ofGroup = `arn:aws:eks:us-east-1:123456789012:nodegroup/${name}/main/1`;
  const requestParameters = { resourceArn: encodeURIComponent(ofGroup) };
  await stage.events.emit(apiCall(cluster, "TagResource", { requestParameters }));
  const before = await readSecret();
  const args = "--secret drill --addon metrics-server --update-addon --notify --events";

  const { code, stdout, stderr } = await hurried(
    drill(
      ...args.split(" "),
      "--creator",
      roleArn("acme-creator"),
      "--report",
      "report.json",
      "--yes",
      "--json",
      "--timeout",
      "1h",
    ),
  );

  expect([code, resultsIn(stdout)]).toEqual([0, Array(9).fill("passed")]);
  expect(idsIn(stdout, "confirmed").join(" ")).toBe(
    "runtime sign-in schedules lifecycle-rules rate-limit tag-events cloudtrail-tags cloudtrail-clusters cloudtrail-resources addon-events addon-values request-tokens tags-at-creation tags-count-at-once pod-role-rights creator-entry",
  );
  expect(idsIn(stdout, "contradicted")).toEqual([]);

  const after = await readSecret();
  expect([after.data, after.metadata.uid === before.metadata.uid]).toEqual([before.data, false]);
  expect([addon().values, addon().tags["trueup.dev/unit"]]).toEqual([
    { replicas: 1 },
    "addon/metrics-server",
  ]);
  expect([cluster.tags, (await read()).data]).toEqual([tags, { state: "declared" }]);
  const [, named] = /look for "(test \w+)"/.exec(stderr)!;
  expect(stage.notifications.filter(({ subject }) => subject?.includes(named!))).toHaveLength(1);

  for (const form of [secretValue, btoa(secretValue)]) expect(stdout + stderr).not.toContain(form);
  const reads = cluster.apiServer
    .signedRequests()
    .filter(
      ({ user, objectRef }) => user.username === "acme-alice" && objectRef?.resource === "secrets",
    );
  expect(new Set(reads.map(({ verb }) => verb))).toEqual(new Set(["list", "delete"]));
  expect(readReport()).not.toMatch(/acme|123456789012|arn:|127\.0\.0\.1|https?:/);
  expect(JSON.parse(readReport())).toMatchObject({
    version: 1,
    trueup: expect.stringMatching(/^\d+\.\d+\./),
    fleet: { partition: "aws", region: "us-east-1", kinds: expect.arrayContaining(["addon"]) },
    cluster: { kubernetes: "1.34" },
    steps: Array(9).fill({ result: "passed", durationMs: expect.any(Number), problems: [] }),
    assumptions: JSON.parse(stdout).assumptions.map(({ id, result }: any) => ({ id, result })),
    unexpectedEvents: [],
  });
});

test("an EKS that merges values, forgets tokens and shapes events otherwise is found out", async () => {
  eks.mergesAddonValues = true;
  eks.delays.tokenMs = 0;
  const strange = { target: cluster.arn, tags: { "acme-key": "acme-value" }, "acme/key": 1 };
  sendEvents(({ resources: _resources, ...event }: any) => ({
    ...event,
    detail: { ...event.detail, requestParameters: strange },
  }));
  await eks.onEvent!(clusterCall(cluster, "UpdateClusterConfig"));
  await eks.onEvent!(tagChange(cluster));
  const noRules = new AwsError(404, "NoSuchLifecycleConfiguration", "there are none");
  onTestFinished(stage.aws.inject({ operation: "GetBucketLifecycleConfiguration" }, noRules));

  const { code, stdout } = await only(
    ..."--addon metrics-server --update-addon --report report.json --creator".split(" "),
    roleArn("acme-operator"),
  );

  expect([code, failureIn(stdout)]).toEqual([
    1,
    expect.stringMatching(/^addon-update: EKS kept the value/),
  ]);
  expect(idsIn(stdout, "contradicted").join(" ")).toBe(
    "lifecycle-rules tag-events cloudtrail-tags cloudtrail-clusters cloudtrail-resources addon-events addon-values request-tokens creator-entry",
  );
  expect(addon().values).toEqual({ replicas: 1 });
  expect(readReport()).not.toMatch(/acme|123456789012|arn:/);
  const { steps, unexpectedEvents } = JSON.parse(readReport());
  expect(steps[2].problems).toEqual(["drill-failed"]);
  expect(unexpectedEvents).toContainEqual({
    type: "UpdateAddon",
    keys: expect.arrayContaining([
      "detail.requestParameters.target",
      "detail.requestParameters.tags",
    ]),
  });
});

test("if no event comes, that contradicts EKS but says nothing of CloudTrail, which may have no trail", async () => {
  const { code, stdout } = await only("--events", "--timeout", "1s");

  expect([code, failureIn(stdout)]).toEqual([
    1,
    expect.stringMatching(/^events: waited 1s in vain/),
  ]);
  expect([idsIn(stdout, "contradicted"), cluster.tags]).toEqual([["tag-events"], tags]);
});

test("a caller who could not remove the cluster's tag does not set it", async () => {
  onTestFinished(stage.aws.inject({ operation: "UntagResource" }, "denied"));

  const { stdout } = await only("--events");

  expect([failureIn(stdout), cluster.tags]).toEqual([
    expect.stringContaining("UntagResource"),
    tags,
  ]);
});

test("a message that SNS refuses fails the drill, though an earlier one was delivered", async () => {
  await stage.queues.send("dispatch", JSON.stringify({ version: 1, type: "drill", code: "abc" }));
  await stage.until(() => stage.notifications.some(({ subject }) => subject?.includes("test abc")));
  const mend = stage.aws.inject({ operation: "Publish" }, "denied");
  onTestFinished(async () => {
    mend();
    await stage.settle();
  });
  const tries = () => stage.aws.calls({ operation: "Publish" }).length;
  const triesBefore = tries();
  const sent = () =>
    stage.queues.sent("dispatch").filter((each) => JSON.stringify(each).includes("drill")).length;
  const sentBefore = sent();

  const running = only("--notify", "--timeout", "2m");
  await expect.poll(sent, { timeout: 60_000 }).toBeGreaterThan(sentBefore);
  await stage.until(() => tries() > triesBefore);
  const { stdout } = await hurried(running, 30_000);

  expect(failureIn(stdout)).toMatch(/^notification: waited 2m in vain for SNS/);
});

test("a Secret or an add-on that is suspended is left alone, and fails its step", async () => {
  await cli(["suspend", name, "--reason", "test"]);
  onTestFinished(async () => {
    await cli(["resume", name]);
    await stage.settle();
  });
  const before = [await readSecret(), addon().tags];
  await stage.settle();

  const results = [await only("--secret", "drill"), await only("--addon", "metrics-server")];

  expect(results.map(({ stdout }) => failureIn(stdout))).toEqual([
    expect.stringMatching(/^secret: secret\/trueup-drill is not in sync/),
    expect.stringMatching(/^addon: addon\/metrics-server is not in sync/),
  ]);
  expect([await readSecret(), addon().tags]).toEqual(before);
});

test.for([
  { step: "secret", args: ["--secret", "drill"], isDamaged: async () => !(await readSecret()) },
  {
    step: "addon",
    args: ["--addon", "metrics-server"],
    isDamaged: async () => addon().tags["trueup.dev/unit"] === "trueup-drill",
  },
])(
  "the step $step fails if the fleet cannot mend its damage, which a later pass then does",
  async ({ step, args, isDamaged }) => {
    const mend = stage.aws.intercept(async ({ caller, service }, next) => {
      const isSource = service === "eks" || service === "secretsmanager";
      if (caller.origin?.function === step && isSource && (await isDamaged()))
        throw new AwsError(403, "AccessDeniedException", "an injected denial");
      return next();
    });
    onTestFinished(mend);

    const running = only(...args, "--timeout", "1m");
    await expect.poll(isDamaged, { timeout: 60_000, interval: 50 }).toBe(true);
    const { stdout } = await hurried(running, 30_000);

    expect(failureIn(stdout)).toMatch(
      new RegExp(`^${step}: waited 1m in vain for the (Secret|tag)`),
    );
    mend();
    await stage.sweep(step);
    await stage.until(async () => !(await isDamaged()));
  },
);

test("rights that do not suffice contradict the assumptions about IAM", async () => {
  const needs = {
    CreateAddon: "eks:TagResource",
    CreatePodIdentityAssociation: "iam:ListRoleTags",
    AssociateAccessPolicy: "eks:AssociateAccessPolicy",
  };
  const mends = Object.entries(needs).map(([operation, action]) =>
    stage.aws.inject(
      { operation },
      new AwsError(403, "AccessDeniedException", `not authorized to perform: ${action}`),
    ),
  );
  const sweepAll = async () => {
    for (const each of ["addon", "pod-identity", "people"]) await stage.sweep(each);
  };
  onTestFinished(async () => {
    for (const mend of mends) mend();
    await sweepAll();
    await untilInSync(stage, name);
  });
  cluster.addons.delete("metrics-server");
  cluster.podIdentities.clear();
  cluster.accessEntries.delete(roleArn("acme-sre"));
  await sweepAll();

  const { stdout } = await drill("--json");

  expect(resultsIn(stdout)).toEqual(Array(4).fill("skipped"));
  expect(idsIn(stdout, "contradicted")).toEqual([
    "tags-at-creation",
    "tags-count-at-once",
    "pod-role-rights",
  ]);
});

test("a read that fails after the steps costs only the checks", async () => {
  const isHistory = ({ input }: any) => JSON.stringify(input).includes("history");
  onTestFinished(stage.aws.inject({ operation: "Query", where: isHistory }, "denied"));

  const { code, stdout, stderr } = await only("--report", "report.json");

  expect([code, resultsIn(stdout), idsIn(stdout, "confirmed")]).toEqual([0, ["passed"], []]);
  expect(stderr).toContain("Query failed with AccessDenied");
});
