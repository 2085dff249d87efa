import { afterAll, expect, test } from "vitest";
import { later } from "../../../shared/clock.ts";
import { type Cluster, clusterId } from "../../../shared/contracts/cluster.ts";
import { describeCluster } from "../../../shared/clusters/eks.ts";
import { type Cause, workFor } from "../../../shared/contracts/messages.ts";
import { readCluster, writeCluster } from "../../../shared/store/table/clusters.ts";
import { eachHistoryEntry } from "../../../shared/store/table/history.ts";
import { takeLease } from "../../../shared/store/table/leases.ts";
import { readStatus } from "../../../shared/store/table/statuses.ts";
import type { Outcome, Pass } from "../../../shared/contracts/reconciler.ts";
import { serve } from "../../../shared/runtime/serve.ts";
import { readOverrides } from "../../../shared/runtime/overrides.ts";
import type { PassContext } from "../../../shared/runtime/pass.ts";
import { writeDeployment } from "../../../shared/release/deployment.ts";
import { writeApproval } from "../../../shared/store/table/approvals.ts";
import { readNotification } from "../../../shared/store/table/notifications.ts";
import { gaugesOf } from "../../../functions/dispatch/gauges.ts";
import { TrueupError } from "../../../shared/problem.ts";
import { startEksServer } from "../../stage/eks-server.ts";
import { clusterWith, createFleet, home, tagged } from "../../support/fleet.ts";
import { freePort } from "../../support/processes.ts";
import { useAws } from "../../support/use-aws.ts";

const aws = await useAws({ withMoto: true });
const apiServer = await startEksServer(aws);
afterAll(() => apiServer.stop());
const { fleet, clock, invocation, takeSent, logged, activate } = await createFleet(aws);
const deployment = await activate();

const converged: Outcome = { kind: "converged", changes: [], problems: [], warnings: [] };
const askServer = async ({ kube }: Pass) => {
  await kube.get({ apiVersion: "v1", plural: "namespaces" }, { name: "default" });
  return converged;
};
let made = 0;

async function serving(
  reconcile: (pass: Pass, context: PassContext) => Promise<Outcome>,
  overrides: Partial<Cluster> = {},
  runsWhileSuspended = false,
) {
  const cluster = clusterWith({ name: `c${++made}`, ...overrides });
  const id = clusterId(cluster);
  await writeCluster(fleet, { cluster });
  for (const name of ["bundle", "access"]) takeSent(name);
  const counts = { passes: 0 };
  const reconciler = (context: PassContext) => ({
    reconcile: (pass: Pass) => (counts.passes++, reconcile(pass, context)),
  });
  const deliver = (message: any, timeoutMs?: number) =>
    serve({ name: "bundle", reconciler, runsWhileSuspended }, message, invocation(timeoutMs));
  const message = (cause: Cause = "sweep") => workFor("bundle", id, cause, clock.now());
  return { cluster, id, counts, deliver, message, status: () => readStatus(fleet, "bundle", id) };
}

test("a pass leaves its changes in the log and the history, and a status that keeps its `since`", async () => {
  const change = {
    action: "created",
    object: { group: "", kind: "ConfigMap", name: "a" },
    reason: "new",
  } as const;
  const changes = [[change], []];
  const { id, deliver, message, status } = await serving(async () => ({
    ...converged,
    changes: changes.shift()!,
  }));
  const first = clock.now().toISOString();

  await deliver(message());
  clock.step(60_000);
  await deliver(message());

  expect(await status()).toMatchObject({
    state: "converged",
    since: first,
    checkedAt: clock.now().toISOString(),
  });
  expect(
    await Array.fromAsync(eachHistoryEntry(fleet, id, { functions: ["bundle"], pageSize: 10 })),
  ).toMatchObject([
    { type: "state", to: "converged" },
    { type: "changes", cause: "sweep", changes: [change] },
  ]);
  expect(logged).toContainEqual({ message: "object changed", fields: change });
  expect(takeSent("bundle")).toEqual([]);
});

test("a change is logged as it is made, and is in the history although the pass fails", async () => {
  const change = {
    action: "deleted",
    object: { group: "", kind: "Secret", name: "a" },
    reason: "old",
  } as const;
  const isLogged = ({ fields }: any) => fields?.action === "deleted";
  let loggedMeanwhile = 0;
  const { id, deliver, message } = await serving(async ({ onChange }) => {
    onChange!(change);
    loggedMeanwhile = logged.filter(isLogged).length;
    throw new TrueupError({ code: "timeout", where: "a", what: "cut off", fix: "Wait" });
  });

  await deliver(message());

  expect([loggedMeanwhile, logged.filter(isLogged).length]).toEqual([1, 1]);
  const history = eachHistoryEntry(fleet, id, { functions: ["bundle"], pageSize: 10 });
  expect(await Array.fromAsync(history)).toContainEqual(
    expect.objectContaining({ changes: [change] }),
  );
});

test("a quiet pass makes six calls to the table and the bucket, and downloads no file", async () => {
  const { deliver, message } = await serving(
    async (_, context) => (await readOverrides(context), converged),
    {},
    true,
  );
  await deliver(message());
  const before = aws.calls().length;

  await deliver(message());

  const calls = aws.calls().slice(before);
  expect(calls.map(({ operation, status }) => `${operation} ${status}`)).toEqual([
    "UpdateItem 200",
    "BatchGetItem 200",
    "GetObject 304",
    "Query 200",
    "PutItem 200",
    "UpdateItem 200",
  ]);
});

test("a warm function has the next deploy in its next pass, also if it ran in the middle of that deploy", async () => {
  const seen: number[] = [];
  const { deliver, message } = await serving(
    async (_, context) => (seen.push(context.deployment.historyDays), converged),
  );
  await deliver(message());
  const remove = aws.intercept(async (call, next) => {
    if (call.operation !== "PutObject") return next();
    remove();
    await deliver(message());
    return next();
  });

  await writeDeployment(fleet, { ...deployment, historyDays: 8 });
  await deliver(message());

  expect(seen).toEqual([7, 7, 8]);
});

test("the all-clear of a pass that failed after storing its status is given by the next", async () => {
  let kind = "blocked";
  const { id, deliver, message } = await serving(async () => ({ ...converged, kind }) as Outcome);
  const notified = async () =>
    (await readNotification(fleet, { function: "bundle", about: id }))?.state;
  await deliver(message());
  kind = "converged";
  const where = ({ input }: any) => input.Item?.pk.S === "notification#bundle";
  aws.inject({ where }, "server-error", 1);
  clock.step(5_000);
  await expect(deliver(message())).rejects.toThrow("PutItem");
  expect(await notified()).toBe("blocked");

  await deliver(message());

  expect(await notified()).toBe("ok");
});

test.for([
  { last: "was blocked", kind: "blocked", sync: "blocked", isRead: true },
  { last: "skipped a suspended unit", kind: "converged", sync: "suspended", isRead: true },
  { last: "left nothing undone", kind: "converged", sync: "in-sync", isRead: false },
])("approvals are read after a pass that $last: $isRead", async ({ kind, sync, isRead }) => {
  const unit = { name: "a", sync, health: "healthy", counts: {}, objectProblems: [], consents: [] };
  let approvals;
  const { id, deliver, message } = await serving(async (_, context) => {
    ({ approvals } = await readOverrides(context));
    return { ...converged, kind, units: [unit] } as any;
  });
  await deliver(message());
  const request = { id: "x", step: "prune", summary: "" } as const;
  await writeApproval(fleet, { cluster: id, request, by: "me", at: "" });

  await deliver(message());

  expect(approvals).toEqual(isRead ? ["x"] : []);
});

test("only the latest timer counts, so sweeps start no second chain", async () => {
  const { counts, deliver, message } = await serving(async () => ({
    ...converged,
    kind: "waiting",
    recheckAt: later(clock, 20_000),
  }));
  await deliver(message());
  await deliver(message());
  const [old, latest] = takeSent("bundle");

  await deliver(old);
  expect(counts.passes).toBe(2);
  await deliver(latest);
  await deliver(latest);

  expect(counts.passes).toBe(3);
  expect(takeSent("bundle")).toMatchObject([{ cause: "timer", delaySeconds: 20 }]);
});

test("a trigger that a later pass has answered is dropped, unless a person sent it", async () => {
  const { counts, deliver, message } = await serving(async () => converged);
  const [late, byHand] = [message("event"), message("operator")];
  clock.step(5_000);
  await deliver(message());

  await deliver(late);
  expect(counts.passes).toBe(1);
  await deliver(byHand);
  expect(counts.passes).toBe(2);
});

test("a message that finds the lease taken is sent again, and served once the lease has run out", async () => {
  const { id, counts, deliver, message } = await serving(async () => converged);
  await takeLease(fleet, "bundle", id, later(clock, 60_000));

  await deliver(message("event"));
  const [again] = takeSent("bundle");
  expect([counts.passes, again]).toMatchObject([0, { cause: "event", hops: 1 }]);
  clock.step(62_000);
  await deliver(again);

  expect(counts.passes).toBe(1);
});

test("an event waits out a lease that is about to end, rather than going back to the queue", async () => {
  const { id, counts, deliver, message } = await serving(async () => converged);
  await takeLease(fleet, "bundle", id, later(clock, 500));

  await deliver(message("event"));

  expect([counts.passes, takeSent("bundle")]).toEqual([1, []]);
});

test("a cluster that has left the fleet gets no pass", async () => {
  const { cluster, counts, deliver, message } = await serving(async () => converged);
  await writeCluster(fleet, {
    ...(await readCluster(fleet, clusterId(cluster)))!,
    left: { reason: "excluded", at: clock.now().toISOString() },
  });

  await deliver(message());

  expect(counts.passes).toBe(0);
});

test("an unreachable cluster is a status and a timer, not a failed message", async () => {
  const { deliver, message, status } = await serving(askServer, {
    endpoint: `https://127.0.0.1:${await freePort()}`,
  });

  await deliver(message());

  expect(await status()).toMatchObject({
    state: "unreachable",
    problems: [{ code: "unreachable" }],
  });
  expect(takeSent("bundle")).toMatchObject([{ cause: "timer" }]);
});

test("a CA that is no longer the cluster's is read again, and the 401 behind it wakes access", async () => {
  aws.eks.addCluster({ name: "rotated", tags: tagged, apiServer });
  const described = await describeCluster(fleet.aws, { ...home, name: "rotated" }, fleet.signal);
  const { id, deliver, message, status } = await serving(askServer, {
    ...described,
    certificateAuthority: "Y2E=",
  });

  await deliver(message());

  expect(await status()).toMatchObject({ state: "denied", problems: [{ code: "unauthorized" }] });
  expect(takeSent("access")).toMatchObject([{ cluster: id, cause: "unauthorized" }]);
});

test("the CA of a cluster recreated under the same name is not taken for a rotation", async () => {
  aws.eks.addCluster({ name: "reborn", apiServer });
  const { deliver, message, status } = await serving(askServer, {
    name: "reborn",
    endpoint: apiServer.server,
  });

  await deliver(message());

  expect(await status()).toMatchObject({ problems: [{ code: "untrusted-certificate" }] });
});

test("a pass that hangs is cut off in time to say so", async () => {
  const { deliver, message, status } = await serving(
    ({ signal }) =>
      new Promise((_, reject) => {
        // On a busy machine the time is up before the pass has begun.
        signal.throwIfAborted();
        signal.addEventListener("abort", () => reject(signal.reason));
      }),
  );

  await deliver(message(), 10_050);

  expect(await status()).toMatchObject({ state: "failed", problems: [{ code: "timeout" }] });
});

test("a bug fails the message and frees the lease, without repeating the error's text", async () => {
  const { id, deliver, message, status } = await serving(async () => {
    throw new TypeError("canary\n    at canary");
  });

  const error = await deliver(message()).catch((each) => each);

  expect(error.message).toMatch(/unexpected TypeError at .*serve\.real\.test/);
  expect(JSON.stringify([error.message, await status(), logged])).not.toContain("canary");
  expect(await takeLease(fleet, "bundle", id, later(clock, 1_000))).toBeDefined();
});

test("a cluster whose passes wait and fail in turn counts as stuck after an hour", async () => {
  let ending = "waiting";
  const { deliver, message, status } = await serving(async () => {
    if (ending === "failed") throw new TrueupError({ code: "x", where: "", what: "", fix: "" });
    return { ...converged, kind: ending } as Outcome;
  });
  const stuck = [];

  for (ending of ["waiting", "failed", "waiting", "converged", "failed"]) {
    clock.step(30 * 60_000);
    await deliver(message());
    const functions = [{ state: ending, lastPass: await status() }];
    const overview: any = { clusters: [{ functions }], problems: [] };
    stuck.push(gaugesOf(overview, "complete", clock.now(), new Map()).StuckClusters);
  }

  expect(stuck).toEqual([0, 0, 1, 0, 0]);
});

test.for([
  { publicAccessCidrs: ["203.0.113.0/24"], isExplained: true },
  { publicAccessCidrs: ["203.0.113.0/24", "0.0.0.0/0"], isExplained: false },
])(
  "the status of an unreachable endpoint for $publicAccessCidrs asks for a NAT address: $isExplained",
  async ({ publicAccessCidrs, isExplained }) => {
    const name = `restricted-${isExplained}`;
    const server = `https://127.0.0.1:${await freePort()}`;
    aws.eks.addCluster({ name, tags: tagged, apiServer: { server, ca: "ca" }, publicAccessCidrs });
    const described = await describeCluster(fleet.aws, { ...home, name }, fleet.signal);
    const { deliver, message, status } = await serving(askServer, described);

    await deliver(message());

    const { fix } = (await status())!.problems[0]!;
    expect(/203\.0\.113\.0\/24.*`vpc` with a NAT gateway/.test(fix)).toBe(isExplained);
  },
);
