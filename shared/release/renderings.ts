import { type Labels, labelsOf, matchesSelector } from "../config/selector.ts";
import type { Cluster } from "../contracts/cluster.ts";
import { minorOf } from "../versions.ts";
import type { ReleasedUnit, StoredRendering } from "./format.ts";

/** The renderings for a cluster's variables and overrides, one for each Kubernetes version. */
export function renderingsFor(
  labels: Labels,
  { renderings = [], selectors = [] }: ReleasedUnit,
): StoredRendering[] {
  const matched = selectors
    .flatMap((each, index) => (matchesSelector(each, labels) ? index : []))
    .join();
  return renderings.filter(({ cases }) => cases?.some((each) => each.join() === matched) ?? true);
}

/**
 * Picks the rendering for the cluster's Kubernetes version or, if there is none, for the nearest
 * earlier one. So a cluster that is upgraded ahead of the config keeps the objects that it has.
 */
export function renderingFor(cluster: Cluster, unit: ReleasedUnit): StoredRendering | undefined {
  return renderingsFor(labelsOf(cluster), unit)
    .filter(({ kubernetesVersion }) => !(minorOf(kubernetesVersion) > minorOf(cluster.version)))
    .sort((a, b) => minorOf(a.kubernetesVersion) - minorOf(b.kubernetesVersion))
    .at(-1);
}
