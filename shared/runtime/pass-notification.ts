import { type HeartbeatStatus, heartbeatStatusIn } from "../contracts/liveness.ts";
import type { Status } from "../contracts/status.ts";
import type { Problem } from "../problem.ts";
import { type Notification, notify } from "../store/notify.ts";
import { allClear, type NotificationSource } from "../store/table/notifications.ts";
import { expiringCode } from "../contracts/cluster.ts";
import { functionThat, serves } from "../contracts/wiring.ts";
import type { PassContext } from "./pass.ts";

/**
 * How long passes must keep failing before people are notified. This is longer than a new access
 * entry takes to work, or an API server to restart.
 */
const failingAfterMs = 15 * 60_000;

/**
 * Notifies people of a pass, if it calls for that. `finished` is the status of the pass before, if
 * that one ran to its end. An all-clear that it has already given needs no look at the table.
 */
export async function notifyOfPass(
  { fleet, deployment, cluster }: PassContext,
  status: Status,
  finished: Status | undefined,
): Promise<void> {
  const reporter = functionThat(deployment, "reports-liveness");
  const livenessFunction = reporter && serves(reporter, cluster) ? reporter.name : undefined;
  const notification = notificationFor(status, livenessFunction);
  const wasClear = finished && notificationFor(finished, livenessFunction)?.state === allClear;
  if (notification === undefined || (wasClear && notification.state === allClear)) return;
  await notify(fleet, deployment, notification);
}

/**
 * The notification that a pass calls for. Undefined leaves the previous notification standing.
 *
 * `livenessFunction` names the function that reports liveness, if one is deployed. Only that one
 * then notifies about an unreachable cluster, since every other would send the same news.
 */
export function notificationFor(
  status: Status,
  livenessFunction: string | undefined,
): Notification | undefined {
  const notification = notificationOfState(status, livenessFunction);
  const problems = status.warnings.filter(({ code }) => code === expiringCode);
  if (notification?.state !== allClear || problems.length === 0) return notification;
  return expiryNotification(notification, problems);
}

export function expiryNotification(
  source: NotificationSource,
  problems: readonly Problem[],
): Notification {
  const headline = `the credential of ${source.function} is about to expire`;
  return { ...source, state: "expiring", headline, problems };
}

function notificationOfState(
  status: Status,
  livenessFunction: string | undefined,
): Notification | undefined {
  const { function: name, cluster: about, state, since, checkedAt, problems } = status;
  const source = { function: name, about };
  const heartbeat = name === livenessFunction ? heartbeatStatusIn(status) : undefined;
  if (heartbeat !== undefined) return livenessNotification(status, heartbeat);
  if (state === "converged") {
    // The unit that was blocked may have been suspended rather than fixed.
    const isPartial = status.units?.some(({ sync }) => sync === "suspended");
    const headline = `${name} has recovered${isPartial ? ", but for what is suspended" : ""}`;
    return { ...source, state: allClear, headline };
  }
  if (state === "blocked") return { ...source, state, headline: `${name} is blocked`, problems };
  const isFailing =
    state === "denied" ||
    state === "failed" ||
    (state === "unreachable" && livenessFunction === undefined);
  return isFailing && Date.parse(checkedAt) - Date.parse(since) >= failingAfterMs
    ? { ...source, state: "failing", headline: `${name} keeps failing`, problems }
    : undefined;
}

function livenessNotification(
  status: Status,
  { state, cause }: HeartbeatStatus,
): Notification | undefined {
  const source = { function: status.function, about: status.cluster };
  if (state === "alive") return { ...source, state: allClear, headline: "alive again" };
  if (state !== "unknown" || cause === "deleted") return undefined;
  return { ...source, state, headline: "Unknown", problems: status.problems };
}
