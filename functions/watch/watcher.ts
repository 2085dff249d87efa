import { randomUUID } from "node:crypto";
import { failureOf } from "../../shared/runtime/failure.ts";
import type { Invocation } from "../../shared/runtime/invocation.ts";
import { createClusterWatches } from "./cluster-watches.ts";
import { overlapAfter } from "./overlap.ts";
import { readShard, type Shard } from "./shards.ts";
import { acquireShardLease } from "./shard-lease.ts";

/** How often a watcher renews its shard lease and reads its shard again. */
const renewalMs = 15_000;
/** Another invocation may take over a lease that has not been renewed for this long. */
const leaseDurationMs = 45_000;
/** The time reserved before Lambda's timeout to close connections and write the last log line. */
const shutdownMs = 5_000;
const pollMs = 1_000;

/**
 * Watches one shard until its lease is lost or the invocation runs out of time. It returns at once
 * if another watcher has the lease.
 */
export async function watchShard(index: number, invocation: Invocation): Promise<void> {
  const { fleet, log, endsAt } = invocation;
  const nowMs = (): number => fleet.clock.now().getTime();
  const holder = randomUUID();
  const beganMs = nowMs();
  let endMs = endsAt.getTime() - shutdownMs;
  let overlapMs = overlapAfter(0);

  function acquireLease({ tickMs }: Shard): Promise<boolean> {
    // The lease must expire early enough before the invocation ends for three things: the next
    // scheduled run starts a successor, this watcher notices it at a renewal, and the two overlap.
    const latestExpiryMs = endMs - overlapMs - renewalMs - tickMs;
    const expiresAt = new Date(Math.min(nowMs() + leaseDurationMs, latestExpiryMs));
    return acquireShardLease(fleet, index, holder, expiresAt);
  }

  const first = await readShard(fleet, index);
  if (first === undefined || !(await acquireLease(first))) return;
  invocation.annotate({ share: index });
  log.info("watcher started", { clusters: first.clusters.length });
  const watches = createClusterWatches(invocation);
  let leaseLost = false;
  let hasStarted = false;
  let updating: Promise<void> | undefined;

  /** This runs beside the renewals, because a busy watcher could take longer than its lease lasts. */
  function update(shard: Shard): void {
    updating ??= watches
      .update(shard)
      .catch(logRenewalFailure)
      .finally(() => (updating = undefined));
  }

  function timeStart(): void {
    const tookMs = nowMs() - beganMs;
    overlapMs = overlapAfter(tookMs);
    hasStarted = updating === undefined && !watches.isStarting();
    if (hasStarted) log.info("watches open", { durationMs: tookMs });
  }

  async function renew(): Promise<void> {
    const shard = await readShard(fleet, index);
    if (shard !== undefined && (await acquireLease(shard))) return update(shard);
    leaseLost = true;
    endMs = Math.min(endMs, nowMs() + overlapMs);
    log.info("shard lease lost", { overlapMs });
  }

  /** A failure to read or write the table is only logged, and the running watches continue. */
  function logRenewalFailure(error: unknown): void {
    log.warn("shard lease not renewed", { problems: failureOf(error).problems });
  }

  try {
    let renewAtMs = nowMs() + renewalMs;
    update(first);
    while (nowMs() < endMs) {
      if (!hasStarted) timeStart();
      if (!leaseLost && nowMs() >= renewAtMs) {
        renewAtMs = nowMs() + renewalMs;
        await renew().catch(logRenewalFailure);
      }
      await fleet.clock.sleep(pollMs, fleet.signal);
    }
    const unwatched = watches.unwatched();
    invocation.measure("UnwatchedClusters", unwatched);
    log.info("watcher stopped", { unwatched });
  } finally {
    // An update that is still running could open a watch after `close`.
    await updating;
    watches.close();
  }
}
