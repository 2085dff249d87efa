import { type FunctionRole, hasCapability } from "../contracts/wiring.ts";
import type { Deployment } from "../release/deployment.ts";
import type { Cluster } from "../contracts/cluster.ts";
import { minorOf } from "../versions.ts";
import { loadRelease, type StoredRelease } from "../release/store.ts";
import type { Fleet } from "../store/fleet.ts";
import { effectiveRelease, emptyRelease, noRelease } from "./changes.ts";
import { type RolloutState, targetOf } from "./state.ts";
import { readState } from "./store.ts";
import { versionsOf } from "./tracked-versions.ts";

/** Which release one function should work from in one cluster. */
export interface Assignment {
  /** A release's id, or `noRelease` in a cluster that the fleet's first release has yet to reach. */
  readonly release: string;
  /** Only ever grows for a function in a cluster. The ledgers refuse a pass with a lower one. */
  readonly sequence: number;
  /** The deployment's sequence. A pass made with a lower one has not seen the latest settings. */
  readonly deploySequence: number;
  /**
   * What the ledgers call this attempt at the release.
   * @default the release's id
   */
  readonly tag?: string;
  /** The tags of the releases that the cluster is rolling back from. */
  readonly undo?: readonly string[];
  /** The tags of this release, until it has proved good, and of the releases that it superseded. */
  readonly progressing?: readonly string[];
  /** Names the set of versions that `default` and `latest` stand for. */
  readonly versionsAsOf?: string;
  /** During an upgrade, the minor version that charts and add-ons are held at. See `heldVersion`. */
  readonly heldAt?: string;
  /** The minor version that the cluster is about to get, which its add-ons must be able to run on. */
  readonly preparesFor?: string;
  /** The rollout may judge by this pass, so it should also look for what is costly to find. */
  readonly isJudged?: boolean;
}

interface AssignedRelease {
  readonly assignment: Assignment;
  readonly release: StoredRelease;
}

type Capable = Partial<Pick<FunctionRole, "capabilities">>;

/** `cluster` is a `clusterId`. */
export function assignmentOf(
  state: RolloutState,
  deployment: Deployment,
  assignee: Capable,
  cluster: string,
): Assignment {
  if (!hasCapability(assignee, "goes-in-waves")) return latestAssignment(deployment);
  const { release = noRelease, sequence, tag, tried, rollingBack } = targetOf(state, cluster);
  const deploySequence = deployment.sequence;
  // A wave that is due takes its clusters' baselines from their next passes.
  const upgrading = state.upgrade?.clusters[cluster];
  const ofUpgrade = state.upgrade?.track.rollout;
  const isJudged =
    (tried !== undefined && !rollingBack) ||
    (upgrading !== undefined && ofUpgrade?.phase === "running") ||
    (state.rollout.dueAt ?? ofUpgrade?.dueAt) !== undefined;
  return {
    release,
    sequence,
    deploySequence,
    tag,
    versionsAsOf: versionsOf(state, tag),
    ...(isJudged && { isJudged }),
    ...(upgrading &&
      !upgrading.isLetGo && { heldAt: upgrading.heldAt, preparesFor: upgrading.preparesFor }),
    ...(rollingBack ? { undo: tried } : { progressing: tried }),
  };
}

/** The minor version to choose charts' renderings and add-ons for. It is never ahead of the cluster. */
export function heldVersion(
  { heldAt }: Partial<Assignment>,
  { version }: Pick<Cluster, "version">,
): string {
  return heldAt !== undefined && minorOf(heldAt) < minorOf(version) ? heldAt : version;
}

function latestAssignment({ release, sequence }: Deployment): Assignment {
  return { release, sequence, deploySequence: sequence };
}

/** For a pass that works from the deployment alone. Its status names the latest deploy's release. */
export function outsideWaves(deployment: Deployment): AssignedRelease {
  const release = emptyRelease(deployment.release, deployment.commit);
  return { assignment: latestAssignment(deployment), release };
}

export async function loadAssigned(
  fleet: Fleet,
  deployment: Deployment,
  assignee: Capable,
  cluster: string,
): Promise<AssignedRelease> {
  if (!hasCapability(assignee, "goes-in-waves")) return outsideWaves(deployment);
  const assignment = assignmentOf(await readState(fleet), deployment, assignee, cluster);
  const stored =
    assignment.release === noRelease
      ? emptyRelease(noRelease)
      : await loadRelease(fleet, assignment.release);
  return { assignment, release: effectiveRelease(stored, deployment.config) };
}
