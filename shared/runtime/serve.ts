import { randomUUID } from "node:crypto";
import { isServing, type Cluster, type Sighting } from "../contracts/cluster.ts";
import { type Deployment, readDeployment } from "../release/deployment.ts";
import {
  type DeployedFunction,
  functionNamed,
  functionThat,
  hasCapability,
  serves,
  witnessOf,
} from "../contracts/wiring.ts";
import { retry } from "../retry.ts";
import type { Fleet } from "../store/fleet.ts";
import { type WorkMessage, workFor, clusterPoll } from "../contracts/messages.ts";
import { sendMessages } from "../aws/queue.ts";
import { nextRunMs } from "../config/next-run.ts";
import type { Status } from "../contracts/status.ts";
import { clusterAddress, type ClusterRecord } from "../store/table/clusters.ts";
import { deploymentDigestAddress } from "../store/table/deployment-digest.ts";
import { getItems } from "../store/table/items.ts";
import { type LeaseState, hasSeen, type Lease, takeLease } from "../store/table/leases.ts";
import { statusAddress } from "../store/table/statuses.ts";
import { TrueupError } from "../problem.ts";
import { loadAssigned } from "../rollout/assignment.ts";
import { runReconciler, type PassContext, type ReconcilerOptions } from "./pass.ts";
import { enqueueDependents } from "./dependencies.ts";
import type { Invocation } from "./invocation.ts";
import { offboardCluster } from "./offboard.ts";
import { notifyOfPass } from "./pass-notification.ts";
import { recordPass } from "./record.ts";
import { busyDelayMs, nextPass } from "./requeue.ts";
import { providerOf } from "../clusters/providers.ts";

/**
 * A lease outlasts its invocation by this much, so that requests that a killed holder had sent can
 * finish.
 */
const leaseMarginMs = 30_000;
/**
 * A pass for an event waits briefly for a taken lease. Most passes end within that time, and going
 * back through the queue would delay the repair by seconds.
 */
const eventWait = { attempts: 16, pauseMs: 200 };

interface Job {
  readonly message: WorkMessage;
  readonly deployment: Deployment;
  readonly self: DeployedFunction;
  readonly found: ClusterRecord;
  readonly previous?: Status;
}

/**
 * Handles one message: takes the lease, makes a pass, records it and sets the timer for the next.
 * Whatever is wrong with a cluster becomes its status. This rejects only for a bug, or when the
 * fleet's own table, bucket or queue fails.
 */
export async function serve(
  options: ReconcilerOptions,
  received: WorkMessage,
  invocation: Invocation,
): Promise<void> {
  const { fleet, log, endsAt } = invocation;
  // Taken before anything is read, so that this pass covers every message that was caused earlier.
  const startedAt = fleet.clock.now();
  const message = { ...received, function: options.name };
  invocation.annotate({ cluster: message.cluster, cause: message.cause });
  const until = new Date(endsAt.getTime() + leaseMarginMs);
  // The lease comes first, so that no pass acts on an older release than the pass before it.
  const lease = await leaseFor(message, fleet, until);
  let leaseState = lease?.state;
  try {
    if (leaseState !== undefined && isSuperseded(message, leaseState)) return;
    const job = await jobFor(message, invocation);
    if (job === undefined) return log.info("cluster is not served");
    if (leaseState === undefined) return await sendAgain(job, invocation);
    if (job.found.left) return await offboardCluster(options, message, job, invocation);
    leaseState = await runPass(options, job, { startedAt, leaseState }, invocation);
  } finally {
    if (leaseState !== undefined) await lease?.release(leaseState);
  }
}

async function leaseFor(
  { function: name, cluster, cause, hops }: WorkMessage,
  fleet: Fleet,
  until: Date,
): Promise<Lease | undefined> {
  return retry(() => takeLease(fleet, name, cluster, until), {
    attempts: cause === "event" && hops === 0 ? eventWait.attempts : 1,
    onResult: (lease) => lease === undefined,
    pause: () => fleet.clock.sleep(eventWait.pauseMs, fleet.signal),
  });
}

function isSuperseded({ cause, wakeId, causedAt }: WorkMessage, leaseState: LeaseState): boolean {
  if (cause === "timer") return wakeId !== leaseState.timerId;
  // An operator's request is never dropped, because the clock of their machine may be far off.
  return cause !== "operator" && hasSeen(leaseState, new Date(causedAt));
}

async function jobFor(message: WorkMessage, { fleet }: Invocation): Promise<Job | undefined> {
  const [latest, found, previous] = await getItems(fleet, [
    deploymentDigestAddress,
    clusterAddress(message.cluster),
    statusAddress(message.function, message.cluster),
  ]);
  const deployment = await readDeployment(fleet, latest?.digest);
  const self = deployment && functionNamed(deployment, message.function);
  if (!deployment || !self || !found) return undefined;
  const { cluster, left } = found;
  const isDue =
    left === undefined
      ? isServing(cluster) && serves(self, cluster)
      : left.reason === "excluded" &&
        (message.cause === "operator" || hasCapability(self, "grants-access"));
  return isDue ? { message, deployment, self, found, previous } : undefined;
}

/**
 * Enqueues a message again because the lease is taken. The running pass may have started too early
 * to see its cause.
 */
async function sendAgain({ message, self }: Job, { fleet, log }: Invocation): Promise<void> {
  const delayMs = busyDelayMs(message.hops, Math.random());
  if (delayMs === undefined) return log.warn("lease stayed taken, leaving it to the sweep");
  await sendMessages(fleet, self.queueUrl, [
    { message: { ...message, hops: message.hops + 1 }, delayMs },
  ]);
}

async function runPass(
  options: ReconcilerOptions,
  { message, deployment, self, found: { cluster }, previous }: Job,
  { startedAt, leaseState }: { readonly startedAt: Date; readonly leaseState: LeaseState },
  invocation: Invocation,
): Promise<LeaseState> {
  const { fleet } = invocation;
  const { assignment, release } = await loadAssigned(fleet, deployment, self, message.cluster);
  const { config } = deployment;
  invocation.annotate({ release: release.id });
  const aws = providerOf(cluster).awsOf(fleet.aws, cluster);
  const context: PassContext = {
    cluster,
    config,
    release,
    assignment,
    deployment,
    aws,
    fleet,
    previous,
  };

  const result = await runReconciler(options, context, invocation);
  const status = await recordPass(message, context, { ...result, startedAt }, invocation);
  // The lease is released last, so it tells whether the previous pass ran to its end.
  const finished = previous?.startedAt === leaseState.startedAt ? previous : undefined;
  await notifyOfPass(context, status, finished);
  if (result.crashed) throw new TrueupError(result.problems);

  await enqueueDependents(context, result.units ?? []);
  const now = fleet.clock.now();
  const access = functionThat(deployment, "grants-access");
  if (result.unauthorized && access !== undefined && serves(access, cluster)) {
    const accessCheck = workFor(access.name, message.cluster, "unauthorized", now);
    await sendMessages(fleet, access.queueUrl, [{ message: accessCheck }]);
  }
  if (isNews(result.seen, cluster) && witnessOf(deployment, cluster) === self) {
    await sendMessages(fleet, deployment.dispatchQueueUrl, [{ message: clusterPoll(cluster) }]);
  }
  const wantedMs = result.recheckAt && Math.max(0, result.recheckAt.getTime() - now.getTime());
  const { consecutiveFailures } = leaseState;
  const next = nextPass({ ...result, cause: message.cause, wantedMs }, consecutiveFailures, {
    sweepMs: nextRunMs(self.schedule, now.getTime()) - now.getTime(),
    periodMs: options.periodMs?.(config),
  });
  const wakeId = next.delayMs === undefined ? undefined : randomUUID();
  if (wakeId !== undefined) {
    const timer = { ...workFor(self.name, message.cluster, "timer", now), wakeId };
    await sendMessages(fleet, self.queueUrl, [{ message: timer, delayMs: next.delayMs }]);
  }
  return {
    timerId: wakeId,
    consecutiveFailures: next.consecutiveFailures,
    startedAt: startedAt.toISOString(),
  };
}

/** Whether a pass saw a registered cluster otherwise than its record has it. */
function isNews(seen: Sighting | undefined, { version, registered }: Cluster): boolean {
  if (seen === undefined) return false;
  const { uid, authority } = registered ?? {};
  return seen.version !== version || seen.uid !== uid || seen.authority !== authority;
}
