import type { Problem } from "../../shared/problem.ts";
import { minorOf } from "../../shared/versions.ts";
import type { Updates } from "./updates.ts";

/**
 * The updates that have taken the control plane or a node group below the floor since the floor was
 * set. Going forward again would undo someone's decision. trueup itself goes back only to the floor.
 */
export function rollbacksIn(
  updates: readonly Updates[],
  controlPlane: string,
  floor: string,
  floorSetAt?: string,
): (Problem & { name: string })[] {
  const last = updates.find(({ nodeGroup }) => nodeGroup === undefined)?.newest;
  const isGoingBack = last?.type === "VersionRollback";
  return updates.flatMap(({ nodeGroup, newest }) => {
    if (newest?.version === undefined || minorOf(newest.version) >= minorOf(floor)) return [];
    if (newest.createdAtMs < Date.parse(floorSetAt ?? "")) return [];
    // A group that was updated before its control plane went ahead has only been left behind.
    const wentBack =
      nodeGroup === undefined
        ? isGoingBack && newest.status === "Successful"
        : minorOf(newest.version) < minorOf(controlPlane) &&
          (isGoingBack || newest.createdAtMs > (last?.createdAtMs ?? 0));
    if (!wentBack) return [];
    return {
      name: `rollback/${newest.id}`,
      code: "rolled-back",
      where: nodeGroup ? `node group ${nodeGroup}` : "the control plane",
      what: `someone has sent it to ${newest.version} with the update ${newest.id}, and the upgrade would undo that`,
      fix: "To leave it there, skip the cluster or lower `upgrades.kubernetes`",
    };
  });
}
