import { type Cluster, clusterId } from "../contracts/cluster.ts";
import type { Status } from "../contracts/status.ts";
import type { Assignment } from "../rollout/assignment.ts";
import type { Fleet } from "../store/fleet.ts";
import { readApprovals } from "../store/table/approvals.ts";
import { readSuspensions } from "../store/table/suspensions.ts";

/** What operators have allowed or stopped in one cluster, beyond what the config says. */
interface Overrides {
  /** The ids of the consent requests that have been approved. */
  readonly approvals: readonly string[];
  readonly isSuspended: (unit: string) => boolean;
}

interface Subject {
  readonly fleet: Fleet;
  readonly cluster: Cluster;
  readonly assignment: Assignment;
  readonly previous?: Status;
}

export async function readOverrides(subject: Subject): Promise<Overrides> {
  const { fleet, cluster } = subject;
  const [approvals, suspensions] = await Promise.all([
    mayUseApprovals(subject) ? readApprovals(fleet, clusterId(cluster)) : [],
    readSuspensions(fleet, clusterId(cluster)),
  ]);
  return {
    approvals: approvals.map(({ request }) => request.id),
    isSuspended: (name) => suspensions.some(({ unit = name }) => unit === name),
  };
}

/**
 * An operator can approve only a step that a pass has asked for. So there is nothing to look up if
 * the previous pass had the same desired state and left nothing undone.
 */
function mayUseApprovals({ previous, assignment }: Subject): boolean {
  return (
    previous?.state !== "converged" ||
    previous.sequence !== assignment.sequence ||
    previous.deploySequence !== assignment.deploySequence ||
    (previous.units ?? []).some(({ sync, consents }) => sync !== "in-sync" || consents.length > 0)
  );
}

/**
 * Undefined unless the whole cluster is suspended, or this unit in it. A suspension without `until`
 * has no end.
 */
export async function suspensionOf(
  fleet: Fleet,
  cluster: Cluster,
  unitName?: string,
): Promise<{ readonly until?: Date } | undefined> {
  const ends = (await readSuspensions(fleet, clusterId(cluster)))
    .filter(({ unit }) => unit === undefined || unit === unitName)
    .map(({ until }) => (until === undefined ? Infinity : Date.parse(until)));
  if (ends.length === 0) return undefined;
  return ends.includes(Infinity) ? {} : { until: new Date(Math.max(...ends)) };
}
