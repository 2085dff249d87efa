import type { Unit } from "../../contracts/unit.ts";
import { minorOf } from "../../versions.ts";
import { suspendedIn } from "../../rollout/evidence.ts";
import type { ClusterFacts, Facts } from "../../rollout/facts.ts";
import { isSettled } from "../../rollout/judge.ts";
import { type RolloutState, targetOf, type Upgrade } from "../../rollout/state.ts";
import { currentReport, type Reports } from "./reports.ts";

/** All that a decision about the upgrade is made from. */
export interface Scene {
  /** The state of the releases. */
  readonly state: RolloutState;
  readonly facts: Facts;
  readonly reports: Reports;
  readonly now: Date;
}

/** Whether a release is being judged in the cluster or is leaving it, or the cluster awaits its own. */
export function isTryingRelease(state: RolloutState, { id, status }: ClusterFacts): boolean {
  const { phase, members } = state.rollout;
  const member = phase === "running" || phase === "halted" ? members[id] : undefined;
  const { release, rollingBack, sequence } = targetOf(state, id);
  return (
    (member !== undefined && !isSettled(member)) ||
    release === undefined ||
    rollingBack !== undefined ||
    (status !== undefined && status.sequence < sequence)
  );
}

/** Why no step may begin in the cluster, whatever its health. */
export function restraintOn(
  upgrade: Upgrade,
  { state, reports }: Scene,
  cluster: ClusterFacts,
): string | undefined {
  const { status } = reports.get(cluster.id) ?? {};
  if (status?.state === "suspended" || suspendedIn(cluster).length > 0)
    return "it is suspended, wholly or in part";
  if (state.pins?.[cluster.id]) return "it is pinned";
  const report = currentReport(upgrade, reports, cluster.id);
  if (report !== undefined) return report.isObserved ? "its release only observes" : undefined;
  const [problem] = reports.get(cluster.id)?.report ? [] : (status?.problems ?? []);
  return problem
    ? `it cannot be examined: ${problem.where}: ${problem.what}`
    : "waiting for a report on its versions";
}

function isDue(upgrade: Upgrade, reports: Reports, id: string): boolean {
  const { track, clusters, kubernetes, isPatch } = upgrade;
  const [own, reported] = [clusters[id], reports.get(id)];
  if (reported === undefined || track.rollout.skipped.includes(id)) return false;
  if (own !== undefined) return !own.isDone && !own.goingBack && !own.isPastFloor;
  const report = currentReport(upgrade, reports, id);
  if (report !== undefined) return report.next !== undefined || report.left.length > 0;
  // Without a report, nothing says that its nodes have the latest images.
  return isPatch === true || minorOf(reported.version) < minorOf(kubernetes);
}

function mapProblems(
  unit: Unit,
  change: <T extends { changedByRelease?: boolean }>(all: readonly T[]) => T[],
): Unit {
  const { objectProblems, problemGroups, restarts } = unit;
  return {
    ...unit,
    objectProblems: change(objectProblems),
    problemGroups: problemGroups && change(problemGroups),
    restarts: restarts && change(restarts),
  };
}

/**
 * The facts as the rollout's decision code takes them. The upgrade is the one thing that changes a
 * cluster, and it is judged by all of the cluster's units, of which it changes none by itself.
 */
export function factsForUpgrade(upgrade: Upgrade, scene: Scene): Facts {
  const { track, kubernetes } = upgrade;
  const clusters = scene.facts.clusters.map((cluster): ClusterFacts => {
    const { id, status } = cluster;
    const isHeld = !(id in track.rollout.members) && restraintOn(upgrade, scene, cluster);
    const units = status?.units?.map((unit) =>
      mapProblems(unit, (all) => all.map((each) => ({ ...each, changedByRelease: false }))),
    );
    return {
      ...cluster,
      applies: units?.map(({ name }) => name) ?? [],
      changes: isDue(upgrade, scene.reports, id) ? [`kubernetes/${kubernetes}`] : [],
      status: status && { ...status, sequence: track.sequence, units: isHeld ? undefined : units },
    };
  });
  return { ...scene.facts, clusters };
}
