import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { assumptions } from "../../../cli/fleet/drill/assumptions/table.ts";
import { reportOf } from "../../../cli/fleet/drill/report.ts";
import { requireEks } from "../../../cli/fleet/drill/scene.ts";
import { startStep } from "../../../functions/upgrade/permit.ts";
import { AwsError } from "../../../shared/aws/clients.ts";
import { systemClock } from "../../../shared/clock.ts";
import { describeStep } from "../../../shared/contracts/upgrade.ts";
import { internalProblem } from "../../../shared/runtime/failure.ts";
import { useAws } from "../../support/use-aws.ts";

const aws = await useAws({ withMoto: false });
const place = { partition: "aws", account: "123456789012", region: "us-east-1" };
const cluster = { ...place, name: "one", version: "1.33" };
const apiServer = { server: "https://cluster.invalid", ca: "ca" };
const settings = aws.settings();
const scene: any = {
  cluster,
  earlierEvents: [],
  trials: { expectedEvents: new Set() },
  examination: {
    fleet: { ...place, aws: { home: settings, at: () => settings }, clock: systemClock },
    deployment: { functions: [] },
    members: [cluster],
  },
};

async function resultOf(id: string, { problems = [], state = "in-sync", ...more }: any = {}) {
  const functions = [{ name: "bundle", state, lastPass: { problems } }];
  const overview = { clusters: [{ ...cluster, functions }], problems: [] };
  const { check } = assumptions.find((each) => each.id === id)!;
  return (await check({ scene, overview, events: [], changes: [], ...more })).result;
}

const awsError = (operation: string, name: string, message = "") =>
  new AwsError("one", operation, Object.assign(new Error(message), { name }));
const update = (kind: string, name: string, version = "1.33") => ({
  at: new Date(Date.now() + 86_400_000).toISOString(),
  object: { group: "eks.amazonaws.com", kind, name },
  reason: describeStep({ kind: "control-plane", version, minutes: 20 }),
});

test("the manual lists exactly the assumptions of the table", () => {
  const page = readFileSync(new URL("../../../docs/drill.md", import.meta.url), "utf8");
  const rows = page.slice(page.indexOf("| Id |")).match(/^\| `.*/gm);

  expect(rows).toEqual(
    assumptions.map(
      ({ id, assumption, ifWrong, toCheck }) =>
        `| \`${id}\` | ${assumption} | ${ifWrong} | ${toCheck} |`,
    ),
  );
});

test("without evidence, nothing is confirmed or contradicted", async () => {
  const overview = { clusters: [], problems: [] };
  // That one reads the bucket, which is always there.
  for (const { id } of assumptions.filter((each) => each.id !== "lifecycle-rules"))
    expect.soft(await resultOf(id, { overview }), id).toBe("not-checked");
});

test("a crash, an overdue pass and throttling by EKS each contradict their assumption", async () => {
  const throttled = (operation: string) => awsError(operation, "ThrottlingException").problems;

  expect([
    await resultOf("runtime", { problems: [internalProblem(new TypeError())] }),
    await resultOf("schedules", { state: "stale", changes: [{ cause: "sweep" }] }),
    await resultOf("rate-limit", { problems: throttled("ListAddons") }),
    await resultOf("rate-limit", { problems: throttled("GetParameters") }),
  ]).toEqual(["contradicted", "contradicted", "contradicted", "confirmed"]);
});

test("only an event from elsewhere confirms forwarding, and only one that names a member its shape", async () => {
  const event = { ...place, type: "UpdateClusterConfig", cluster: "one" };

  expect([
    await resultOf("event-forwarding", { events: [event] }),
    await resultOf("event-forwarding", { events: [{ ...event, region: "eu-west-1" }] }),
    await resultOf("cloudtrail-clusters", { events: [event] }),
    await resultOf("cloudtrail-clusters", { events: [{ ...event, cluster: "other" }] }),
  ]).toEqual(["not-checked", "confirmed", "confirmed", "not-checked"]);
});

test("launch templates are judged by the updates that EKS has accepted or refused", async () => {
  const inEks = aws.eks.addCluster({ name: "one", apiServer });
  const launchTemplate = { id: "lt-0123456789abcdef0", name: "nodes", version: "1" };
  aws.eks.addNodegroup(inEks, { name: "plain" });
  aws.eks.addNodegroup(inEks, { name: "templated", launchTemplate });
  const ofEarlierGroup = { ...update("Nodegroup", "templated"), at: "2020-01-01T00:00:00Z" };
  const denial = awsError("UpdateNodegroupVersion", "AccessDeniedException", "no ec2:RunInstances");
  const permit: any = { id: "a", step: { version: "1.33", nodeGroup: "templated" } };
  const { problems } = await startStep(() => Promise.reject(denial), "one", permit, false);

  expect([
    await resultOf("launch-templates", { changes: [update("Nodegroup", "plain"), ofEarlierGroup] }),
    await resultOf("launch-templates", { changes: [update("Nodegroup", "templated")] }),
    await resultOf("launch-templates", { problems }),
  ]).toEqual(["not-checked", "confirmed", "contradicted"]);
});

test("going back is confirmed only once the control plane runs the older version", async () => {
  const after = (...versions: string[]) =>
    resultOf("going-back", { changes: versions.map((each) => update("Cluster", "one", each)) });

  expect([
    await after("1.33", "1.34"),
    await after("1.33", "1.32"),
    await after("1.32", "1.33"),
  ]).toEqual(["confirmed", "not-checked", "not-checked"]);
});

test("no step calls EKS about a cluster of another account, whose namesake here it would hit", () => {
  for (const other of [{ account: "210987654321" }, { registered: {} }]) {
    const elsewhere = { ...scene, cluster: { ...cluster, ...other } };
    expect(() => requireEks(elsewhere, "--events")).toThrow("no EKS cluster of your account");
  }
});

test("a report has neither the codes of a user's own kind nor an event's type that is not AWS's", () => {
  const problem = { code: "acme-down", where: "last pass of custom-acme: a", what: "", fix: "" };
  const event = { ...place, type: "acme", keys: ["acme"], at: "" };

  const report = reportOf(scene, [{ name: "reach", result: "failed", problems: [problem] }], {
    assumptions: [],
    unexpectedEvents: [event],
  });

  expect(report).toMatchObject({ steps: [{ problems: ["of-a-custom-kind"] }] });
  expect(JSON.stringify(report)).not.toContain("acme");
});
