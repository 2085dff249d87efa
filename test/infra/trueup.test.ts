import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { App, Duration, Stack } from "aws-cdk-lib";
import { Annotations, Match, Template } from "aws-cdk-lib/assertions";
import { Alias, Key } from "aws-cdk-lib/aws-kms";
import { Topic } from "aws-cdk-lib/aws-sns";
import { afterAll, describe, expect, test, vi } from "vitest";
import { Trueup, TrueupMember, type TrueupProps, TrueupStack } from "../../infra/index.ts";
import { createProject } from "../stage/project.ts";

// The schema check of the CDK takes seconds, and none of these tests is about the schema.
vi.stubEnv("CDK_VALIDATION", "false");
const scratch = mkdtempSync(join(tmpdir(), "trueup-infra-"));
afterAll(() => rmSync(scratch, { recursive: true }));

const newApp = () => new App({ outdir: mkdtempSync(join(scratch, "out-")), stackTraces: false });
const configOf = (settings: object = {}) =>
  createProject(scratch, {
    "trueup.yaml": { version: 1, fleet: "test", regions: ["eu-west-1"], ...settings },
  }).config;

function synthesized(settings?: object, props: (app: App) => Partial<TrueupProps> = () => ({})) {
  const app = newApp();
  const stack = new TrueupStack(app, "Trueup", { config: configOf(settings), ...props(app) });
  const template = Template.fromStack(stack);
  const all = (type: string) => Object.entries<any>(template.findResources(type));
  const functions = all("AWS::Lambda::Function").map(([, { Properties }]) => ({
    ...Properties,
    name: Properties.Description.split(" ")[1],
  }));
  function statementsOf(name: string): any[] {
    const [role] = functions.find((each) => each.name === name).Role["Fn::GetAtt"];
    return [...all("AWS::IAM::Policy"), ...all("AWS::IAM::ManagedPolicy")]
      .filter(([, { Properties }]) => Properties.Roles[0].Ref === role)
      .flatMap(([, { Properties }]) => Properties.PolicyDocument.Statement);
  }
  const names = functions.map(({ name }) => String(name)).sort();
  const holdersOf = (action: string, resource = "") =>
    names.filter((name) =>
      statementsOf(name).some(
        (each) =>
          [each.Action].flat().includes(action) && JSON.stringify(each.Resource).includes(resource),
      ),
    );
  return { stack, template, all, functions, names, statementsOf, holdersOf };
}

const everything = {
  accounts: [{ id: "222222222222" }],
  schedules: { bundle: "cron(0/10 * * * ? *)" },
  parameters: { KEY: "/platform/key", IMAGE: "/aws/service/eks/image_id" },
  seed: {},
  osConfig: { namespaces: ["nodes"] },
  machine: { namespaces: ["nodes"], instanceProfiles: [{ name: "node", role: "node" }] },
};

describe("a fleet that uses everything", () => {
  const { template, all, functions, names, statementsOf, holdersOf } = synthesized(
    everything,
    (app) => ({
      stackValues: { TOPIC: new Topic(new Stack(app, "Other"), "Topic").topicArn },
      historyRetention: Duration.days(7),
      logRetention: 14,
      maxConcurrency: 20,
    }),
  );
  const reconcilers = ["access", "bundle", "heartbeat", "machine", "os-config", "seed"];
  const queued = [...reconcilers, "dispatch", "rollout"].sort();

  test("each function runs on arm64 Node 24 with a log group and, but for inspect, a role of its own", () => {
    expect(names).toEqual([...queued, "activate", "inspect"].sort());
    template.allResourcesProperties("AWS::Lambda::Function", {
      Runtime: "nodejs24.x",
      Architectures: ["arm64"],
    });
    template.allResourcesProperties("AWS::IAM::Role", { ManagedPolicyArns: Match.absent() });
    template.resourcePropertiesCountIs(
      "AWS::Logs::LogGroup",
      { RetentionInDays: 14 },
      names.length,
    );
    expect(new Set(functions.map(({ Role }) => JSON.stringify(Role))).size).toBe(names.length - 1);
  });

  test("loop detection is off for exactly the functions that requeue", () => {
    expect(
      functions
        .filter((each) => each.RecursiveLoop === "Allow")
        .map(({ name }) => String(name))
        .sort(),
    ).toEqual(queued);
  });

  test("each queue hands over one message at a time, outlasts its function, and has an alarmed dead-letter queue", () => {
    const { Resources } = template.toJSON();
    const alarmed = JSON.stringify(all("AWS::CloudWatch::Alarm"));
    const mappings = all("AWS::Lambda::EventSourceMapping");
    // `dispatch` has a second queue, for AWS events.
    expect(mappings).toHaveLength(queued.length + 1);
    for (const [, { Properties: mapping }] of mappings) {
      const queue = Resources[mapping.EventSourceArn["Fn::GetAtt"][0]].Properties;
      expect(mapping.BatchSize).toBe(1);
      expect(queue.VisibilityTimeout).toBeGreaterThanOrEqual(
        6 * Resources[mapping.FunctionName.Ref].Properties.Timeout,
      );
      expect(alarmed).toContain(queue.RedrivePolicy.deadLetterTargetArn["Fn::GetAtt"][0]);
    }
  });

  test("each reconciler has a schedule, which the config can change", () => {
    const rules = all("AWS::Events::Rule")
      .filter(([, { Properties }]) => Properties.Targets[0].Input?.includes("sweep"))
      .map(([, { Properties }]) => [
        JSON.parse(Properties.Targets[0].Input).function,
        Properties.ScheduleExpression,
      ]);

    expect(rules).toHaveLength(reconcilers.length);
    expect(Object.fromEntries(rules)).toMatchObject({
      bundle: "cron(0/10 * * * ? *)",
      access: "rate(1 day)",
    });
  });

  test.for([
    ["eks:CreateAccessEntry", "", ["access"]],
    ["eks:ListClusters", "", ["dispatch"]],
    ["s3:PutObject", "", ["activate", "rollout"]],
    ["s3:PutObject", "objects/", ["activate"]],
    ["sns:Publish", "", ["dispatch"]],
    ["s3:GetObject", "objects/", ["bundle", "inspect"]],
    ["ssm:GetParameters", "parameter/platform/key", ["bundle", "inspect"]],
    ["ssm:GetParameters", ":ssm:*::parameter/aws/service/eks/image_id", ["bundle", "inspect"]],
    ["sts:AssumeRole", "222222222222:role/trueup-test-bundle", ["bundle", "inspect"]],
  ] as const)("%s %s is allowed only to %s", ([action, resource, holders]) => {
    expect(holdersOf(action, resource)).toEqual(holders);
  });

  test("no action has a wildcard, and no function can write an approval or another's status", () => {
    for (const name of names.filter((each) => each !== "inspect")) {
      for (const { Action, Condition } of statementsOf(name)) {
        expect(JSON.stringify(Action)).not.toContain("*");
        if (!/dynamodb:(Put|Update)/.test(String(Action))) continue;
        const allowed =
          name === "dispatch"
            ? [
                "cluster",
                "search",
                "receipt",
                "function",
                "refresh",
                "event",
                "notification#*",
                "lease#dispatch",
              ]
            : [
                `lease#${name}`,
                `status#${name}`,
                `history-by#${name}#*`,
                `notification#${name}`,
                ...(name === "watch" ? ["share", "shift"] : []),
                ...(name === "activate" ? ["deployment"] : []),
              ];
        expect(allowed).toEqual(
          expect.arrayContaining(Condition["ForAllValues:StringLike"]["dynamodb:LeadingKeys"]),
        );
      }
    }
  });

  test("the release is activated last, with the values of other stacks", () => {
    const [[, { DependsOn, Properties }]] = all("Custom::TrueupActivation") as any;
    const before = ["AWS::Lambda::EventSourceMapping", "AWS::IAM::Policy"]
      .flatMap(all)
      .map(([id]) => id);

    expect(DependsOn).toEqual(
      expect.arrayContaining(before.filter((id) => !id.includes("Activation"))),
    );
    expect(Object.keys(Properties.StackValues.TOPIC)).toEqual([expect.stringMatching(/^Fn::/)]);
  });
});

test("the table and the bucket keep their ids, outlive the stack, and have no name to collide on", () => {
  const { all, names } = synthesized({ access: { enabled: false } });
  const stores = ["AWS::DynamoDB::Table", "AWS::S3::Bucket"].flatMap(all);

  expect(stores.map(([id]) => id)).toEqual([
    "FleetStorageTableFB70A996",
    "FleetStorageBucket19C8C996",
  ]);
  expect(stores.map(([, each]) => each.DeletionPolicy)).toEqual(["RetainExceptOnCreate", "Retain"]);
  for (const [, { UpdateReplacePolicy, Properties }] of stores) {
    expect(UpdateReplacePolicy).toBe("Retain");
    expect(Properties.TableName ?? Properties.BucketName).toBeUndefined();
  }
  expect(names).toEqual(["activate", "bundle", "dispatch", "heartbeat", "inspect", "rollout"]);
});

test("an observing fleet deploys no function that only changes things, and says so", () => {
  const { stack, names, holdersOf } = synthesized({ ...everything, mode: "observe" });

  expect(names).toEqual([
    "access",
    "activate",
    "bundle",
    "dispatch",
    "heartbeat",
    "inspect",
    "rollout",
  ]);
  expect(holdersOf("iam:PassRole")).toEqual([]);
  Annotations.fromStack(stack).hasWarning("*", Match.stringLikeRegexp("machine: .*not deployed"));
});

test("long lists of secrets and clusters stay within IAM's limits on policies", () => {
  const many = (count: number, prefix: string) =>
    Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  const sources = many(120, "production/payments/database");
  const { all, statementsOf } = synthesized({
    regions: ["eu-west-1", "us-east-1", "ap-southeast-1"],
    clusterNames: many(15, "production"),
    upgrades: { kubernetes: "1.34" },
    secrets: [{ name: "db", namespaces: ["shop"], data: sources.map((from) => ({ from })) }],
  });
  /** Each reference stands for a value as long as the longest region, or as a long ARN. */
  const resolved = (value: any): unknown => {
    if (value.Ref) return "x".repeat(14);
    if (value["Fn::GetAtt"]) return "x".repeat(150);
    return value["Fn::Join"]?.[1].map(resolved).join("") ?? value;
  };
  const sizeOf = (document: object) =>
    JSON.stringify(document, (_, value) => resolved(value)).length;
  const sizes = (type: string) =>
    all(type).map(([, each]) => sizeOf(each.Properties.PolicyDocument));
  const attached = Map.groupBy(
    all("AWS::IAM::ManagedPolicy"),
    ([, each]) => each.Properties.Roles[0].Ref,
  );

  expect(Math.max(...sizes("AWS::IAM::Policy"))).toBeLessThanOrEqual(10_240);
  expect(Math.max(...sizes("AWS::IAM::ManagedPolicy"))).toBeLessThanOrEqual(6_144);
  expect(Math.max(...[...attached.values()].map(({ length }) => length))).toBeLessThanOrEqual(10);
  // Each is named for reading, and again for decrypting.
  expect(JSON.stringify(statementsOf("secret")).match(/database-\d+-/g)).toHaveLength(240);
});

test("a FIFO topic, which wants a group for each message, fails synthesis", () => {
  const stack = new Stack(newApp(), "Stack");
  const alarmTopic = new Topic(stack, "Topic", { fifo: true });

  expect(() => new Trueup(stack, "Fleet", { config: configOf(), alarmTopic })).toThrow(/FIFO/);
});

test("a topic's own key is opened to CloudWatch and to dispatch", () => {
  let keyStack!: Stack;
  const { holdersOf } = synthesized({}, (app) => {
    keyStack = new Stack(app, "Other");
    return { alarmTopic: new Topic(keyStack, "Topic", { masterKey: new Key(keyStack, "Key") }) };
  });

  expect(holdersOf("kms:GenerateDataKey*")).toEqual(["dispatch"]);
  Template.fromStack(keyStack).hasResourceProperties("AWS::KMS::Key", {
    KeyPolicy: {
      Statement: Match.arrayWith([
        Match.objectLike({
          Principal: { Service: "cloudwatch.amazonaws.com" },
          Action: ["kms:Decrypt", "kms:GenerateDataKey*"],
        }),
      ]),
    },
  });
});

test("a topic with AWS's key, on which no alarm would arrive, fails synthesis", () => {
  const stack = new Stack(newApp(), "Stack");
  const masterKey = Alias.fromAliasName(stack, "Key", "alias/aws/sns");
  const alarmTopic = new Topic(stack, "Topic", { masterKey });

  expect(() => new Trueup(stack, "Fleet", { config: configOf(), alarmTopic })).toThrow(/aws\/sns/);
});

test("two fleets share a stack, unless they share a name", () => {
  const stack = new Stack(newApp(), "Both");
  const alarmTopic = new Topic(stack, "Topic");
  const first = new Trueup(stack, "A", { config: configOf({ fleet: "a" }), alarmTopic });
  new Trueup(stack, "B", { config: configOf({ fleet: "b" }), alarmTopic });

  const template = Template.fromStack(stack);

  for (const Name of ["/trueup/a", "/trueup/b"])
    template.hasResourceProperties("AWS::SSM::Parameter", { Name });
  template.resourceCountIs("AWS::SNS::Topic", 1);
  expect(Object.keys(first.functionRoles).sort()).toEqual([
    "access",
    "bundle",
    "dispatch",
    "heartbeat",
    "inspect",
    "rollout",
  ]);
  expect(() => new Trueup(stack, "C", { config: configOf({ fleet: "a" }) })).toThrow(/same name/);
});

test.for<[object, Partial<TrueupProps>, RegExp]>([
  [{ schedules: { bundel: "rate(1 hour)" } }, {}, /schedules\.bundel.*`bundle`/],
  [{}, { securityGroups: [] }, /securityGroups.*without `vpc`/],
  [{}, { maxConcurrency: 1 }, /maxConcurrency.*from 2 to 1000/],
  [{}, { historyRetention: Duration.hours(36) }, /historyRetention.*whole number of days/],
])("a mistake fails synthesis: %o %o", ([settings, props, message]) => {
  expect(
    () => new TrueupStack(newApp(), "Trueup", { config: configOf(settings), ...props }),
  ).toThrow(message);
});

test("only a fleet whose waves name alarms may read them, in its member accounts too", () => {
  const accounts = [{ id: "222222222222" }];
  const withAlarms = { accounts, rollout: { waves: [{ name: "all", alarms: ["errors"] }] } };
  function memberTemplate(settings: object) {
    const stack = new Stack(newApp(), "Member", {
      env: { account: "222222222222", region: "eu-west-1" },
    });
    const home = { account: "111111111111", region: "eu-west-1" };
    new TrueupMember(stack, "Member", { config: configOf(settings), home });
    return JSON.stringify(Template.fromStack(stack).toJSON());
  }
  const { holdersOf } = synthesized(withAlarms);

  expect(holdersOf("cloudwatch:DescribeAlarms")).toEqual(["rollout"]);
  expect(holdersOf("sts:AssumeRole", "rollout")).toEqual(["rollout"]);
  expect(memberTemplate(withAlarms)).toContain("cloudwatch:DescribeAlarmHistory");
  expect(synthesized({ accounts }).holdersOf("cloudwatch:DescribeAlarms")).toEqual([]);
  expect(memberTemplate({ accounts })).not.toContain("cloudwatch");
});

test("a variable that the name of an alarm cannot have fails synthesis", () => {
  expect(() => synthesized({ rollout: { alarms: ["${trueup.cluster.nmae}"] } })).toThrow(
    /trueup\.yaml:\d+: .*cluster.nmae.* is not a known variable/,
  );
});

test("each role can read only the kubeconfigs that its function uses", () => {
  const { holdersOf, all } = synthesized({
    registeredClusters: [
      { name: "edge", kubeconfig: "edge", kubeconfigFor: { heartbeat: "pulse" } },
      { name: "garden", kubeconfigFor: { seed: "garden" }, labels: { role: "garden" } },
    ],
    seed: { clusters: "role=garden" },
    watch: {},
  });
  const readersOf = (name: string) =>
    holdersOf("secretsmanager:GetSecretValue", `:secret:${name}-??????`);

  expect(readersOf("edge")).toEqual(["bundle", "inspect", "watch"]);
  expect(readersOf("pulse")).toEqual(["heartbeat"]);
  expect(readersOf("garden")).toEqual(["seed"]);
  expect(holdersOf("secretsmanager:GetSecretValue")).toHaveLength(5);
  expect(JSON.stringify(all("AWS::Events::Rule"))).toContain("Secret Label Updated");
  expect(JSON.stringify(synthesized().template)).not.toMatch(/secretsmanager|registered/);
});
