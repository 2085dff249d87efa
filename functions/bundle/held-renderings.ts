import type { Cluster } from "../../shared/contracts/cluster.ts";
import { removedIn } from "../../shared/kube/removed-apis.ts";
import { minorOf } from "../../shared/versions.ts";
import { type Assignment, heldVersion } from "../../shared/rollout/assignment.ts";
import type { Bundle } from "../../shared/sync/bundle.ts";

/**
 * While an upgraded control plane soaks, its bundles stay as they were rendered for the version
 * before. One that then has an API which is no longer served cannot stay, and follows at once.
 */
export async function withHeldRenderings(
  cluster: Cluster,
  assignment: Assignment,
  load: (cluster: Cluster) => Promise<Bundle[]>,
): Promise<Bundle[]> {
  const version = heldVersion(assignment, cluster);
  if (version === cluster.version) return load(cluster);
  const [held, current] = await Promise.all([load({ ...cluster, version }), load(cluster)]);
  const canStay = ({ manifests, problems }: Bundle): boolean =>
    problems === undefined &&
    manifests.every(({ object }) => (removedIn(object) ?? Infinity) > minorOf(cluster.version));
  return current.map(
    (bundle) => held.find((each) => each.name === bundle.name && canStay(each)) ?? bundle,
  );
}
