import { expect, onTestFinished, test } from "vitest";
import { later } from "../../../shared/clock.ts";
import { connectAws } from "../../../shared/aws/clients.ts";
import { replaceFile } from "../../../shared/store/bucket.ts";
import { workFor } from "../../../shared/contracts/messages.ts";
import { sendMessages } from "../../../shared/aws/queue.ts";
import { readApprovals, writeApproval } from "../../../shared/store/table/approvals.ts";
import { addHistory, eachHistoryEntry } from "../../../shared/store/table/history.ts";
import { getItems } from "../../../shared/store/table/items.ts";
import { takeLease } from "../../../shared/store/table/leases.ts";
import {
  readStatus,
  readStatuses,
  statusAddress,
  writeStatus,
} from "../../../shared/store/table/statuses.ts";
import { readSuspensions, writeSuspension } from "../../../shared/store/table/suspensions.ts";
import { AwsError, jsonReply } from "../../stage/aws/call.ts";
import { createFleet, settingsFor } from "../../support/fleet.ts";
import { condense, findingsOf, isComplete } from "../../../shared/rollout/problem-groups.ts";
import { useAws } from "../../support/use-aws.ts";

const aws = await useAws({ withMoto: true });
const { fleet, clock, wiring, takeSent } = await createFleet(aws);
const take = (cluster: string, by = fleet) =>
  takeLease(by, "bundle", cluster, later(clock, 60_000));
const at = clock.now().toISOString();
const times = { since: at, startedAt: at, checkedAt: at };
const status: any = {
  function: "bundle",
  state: "blocked",
  ...times,
  release: "r",
  sequence: 1,
  problems: [],
  warnings: [],
};
const object = { group: "", kind: "ConfigMap", name: "a" };
const stuck = { object, state: "blocked", cause: "z".repeat(2_000), changedByRelease: false };
const unitWith = (problems: number) => ({
  name: "b",
  sync: "blocked",
  health: "healthy",
  counts: {},
  objectProblems: Array(problems).fill(stuck),
  consents: [],
});

test("of ten that race for a lease, one gets it", async () => {
  const leases = await Promise.all(Array.from({ length: 10 }, () => take("race")));

  expect(leases.filter(Boolean)).toHaveLength(1);
});

test("a lease whose grant was lost on the way back is still the asker's", async () => {
  aws.inject({ operation: "UpdateItem" }, "lost-reply", 1);

  const retrying = { ...fleet, aws: connectAws({ ...settingsFor(aws), maxAttempts: 2 }) };

  expect(await take("lost", retrying)).toBeDefined();
});

test("a holder that outlived its lease cannot release its successor's", async () => {
  const first = await take("late");
  clock.step(62_000);
  const second = await take("late");

  await first!.release({ consecutiveFailures: 1 });
  expect(await take("late")).toBeUndefined();
  await second!.release({ consecutiveFailures: 2 });
  expect((await take("late"))?.state).toEqual({ consecutiveFailures: 2 });
});

test("an item of a later release is neither read nor overwritten", async () => {
  for (const pk of ["status#newer", "lease#newer"]) {
    await aws.call("dynamodb", "PutItem", {
      TableName: fleet.table,
      Item: { pk: { S: pk }, sk: { S: "c" }, v: { N: "2" } },
    });
  }

  await expect(writeStatus(fleet, { ...status, function: "newer", cluster: "c" })).rejects.toThrow(
    /Upgrade/,
  );
  await expect(takeLease(fleet, "newer", "c", later(clock, 1))).rejects.toThrow(/Upgrade/);
  await expect(readStatus(fleet, "newer", "c")).rejects.toThrow(/format version 2/);
});

test("a status of any size is stored, and says how much it left out", async () => {
  const problem = { code: "x", where: "y", what: "z".repeat(100_000), fix: "f" };
  await writeStatus(fleet, { ...status, cluster: "big", problems: Array(500).fill(problem) });

  const { problems, omitted } = (await readStatus(fleet, "bundle", "big"))!;

  expect([problems.length, omitted]).toEqual([20, 480]);
});

test("a status is stored with a problem for each unit, when hundreds are stuck", async () => {
  const units = Array(300).fill(unitWith(1));
  await writeStatus(fleet, { ...status, cluster: "many", units });

  const stored = await readStatus(fleet, "bundle", "many");

  expect(stored?.units?.flatMap((each) => each.objectProblems)).toHaveLength(300);
});

test("a unit whose object problems were cut says how many it lost, and no other does", async () => {
  const units = [19, 19, 5].map(unitWith);
  await writeStatus(fleet, { ...status, cluster: "cut", units });

  const stored = await readStatus(fleet, "bundle", "cut");

  expect(stored?.units?.map(({ omitted }) => omitted)).toEqual([14, 14, undefined]);
});

test("statuses are read past the first page", async () => {
  const problems = Array(20).fill({
    code: "x",
    where: "y".repeat(1_000),
    what: "z".repeat(2_000),
    fix: "f",
  });
  for (let index = 0; index < 20; index++)
    await writeStatus(fleet, { ...status, function: "many", cluster: `c${index}`, problems });
  const before = aws.calls({ operation: "Query" }).length;

  expect(await readStatuses(fleet, "many")).toHaveLength(20);
  expect(aws.calls({ operation: "Query" }).length - before).toBe(2);
});

test("history holds every change of a large pass until its retention ends", async () => {
  const changes = Array(250).fill({ action: "created", object, reason: "" });
  await addHistory(
    fleet,
    "h",
    [{ type: "changes", function: "bundle", cause: "sweep", release: "r", changes }],
    2,
  );

  expect(
    (
      await Array.fromAsync(eachHistoryEntry(fleet, "h", { functions: ["bundle"], pageSize: 10 }))
    ).flatMap((entry: any) => entry.changes),
  ).toHaveLength(250);
  clock.step(2 * 86_400_000 + 1_000);
  expect(
    await Array.fromAsync(eachHistoryEntry(fleet, "h", { functions: ["bundle"], pageSize: 10 })),
  ).toEqual([]);
});

test("an approval holds for its own cluster, for a day", async () => {
  const request = { id: "abc", step: "prune", summary: "" } as const;
  await writeApproval(fleet, { cluster: "a/1", request, by: "me", at: "" });

  expect([await readApprovals(fleet, "a/1"), await readApprovals(fleet, "a/")]).toMatchObject([
    [{ request }],
    [],
  ]);
  clock.step(86_401_000);
  expect(await readApprovals(fleet, "a/1")).toEqual([]);
});

test("a cluster is under its own suspensions and the fleet's, until they end", async () => {
  const common = { by: "me", at: "" };
  await writeSuspension(fleet, {
    ...common,
    reason: "fleet",
    until: later(clock, 5_000).toISOString(),
  });
  await writeSuspension(fleet, { ...common, reason: "own", cluster: "a", unit: "app" });
  await writeSuspension(fleet, { ...common, reason: "other", cluster: "ab" });
  const reasons = async () => (await readSuspensions(fleet, "a")).map(({ reason }) => reason);

  expect(await reasons()).toEqual(["fleet", "own"]);
  clock.step(6_000);
  expect(await reasons()).toEqual(["own"]);

  for (let other = 0; other < 25; other += 1)
    await writeSuspension(fleet, { ...common, reason: "other", cluster: `${other}` });
  expect(await reasons()).toEqual(["own"]);
});

test("an item that DynamoDB leaves out of a batch is read again, and does not pass for absent", async () => {
  await writeStatus(fleet, { ...status, cluster: "batched" });
  const remove = aws.intercept(async ({ input }) => {
    remove();
    return jsonReply({ Responses: {}, UnprocessedKeys: input.RequestItems });
  });

  const found = await getItems(fleet, [
    statusAddress("bundle", "absent"),
    statusAddress("bundle", "batched"),
  ]);

  expect(found).toMatchObject([undefined, { cluster: "batched" }]);
});

test("messages that SQS refuses within a successful reply are sent again", async () => {
  const remove = aws.intercept(async () => {
    remove();
    return jsonReply({
      Successful: [],
      Failed: [{ Id: "1", Code: "InternalError", SenderFault: false }],
    });
  });
  const sendings = ["a", "b"].map((cluster) => ({
    message: workFor("bundle", cluster, "sweep", clock.now()),
  }));

  await sendMessages(fleet, wiring.dispatchQueueUrl, sendings);

  expect(takeSent("dispatch")).toMatchObject([{ cluster: "b" }]);
});

test("a message that SQS keeps refusing fails the call, which says why", async () => {
  const Failed = [{ Id: "0", Code: "InvalidMessageContents", SenderFault: true }];
  onTestFinished(aws.intercept(async () => jsonReply({ Successful: [], Failed })));
  const message = workFor("bundle", "a", "sweep", clock.now());

  await expect(sendMessages(fleet, wiring.dispatchQueueUrl, [{ message }])).rejects.toThrow(
    /with InvalidMessageContents/,
  );
});

test("a file that was deleted since it was read counts as changed by someone else", async () => {
  aws.inject({ operation: "PutObject" }, new AwsError(404, "NoSuchKey", "it is gone"), 1);

  expect(await replaceFile(fleet, "rollout.json", "{}", '"etag"')).toBe(false);
});

test.for([
  [20_000, true],
  [60_000, false],
] as const)(
  "a status with %i problems holds all of them, or says that it does not",
  async ([count, fits]) => {
    const objectProblems = Array.from({ length: count }, (_, index) => ({
      ...stuck,
      object: { ...object, name: `map-${index}` },
    }));
    const units = condense([{ ...unitWith(0), objectProblems } as any], undefined, at);
    await writeStatus(fleet, { ...status, function: "crowded", cluster: "crowded", units });

    const [unit] = (await readStatus(fleet, "crowded", "crowded"))!.units!;
    expect([isComplete(unit!), findingsOf(unit!).length]).toEqual([fits, fits ? count : 20]);
    expect(unit!.omitted).toBe(count - 20);
  },
);
