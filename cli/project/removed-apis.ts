import { describeRemoval, removedIn } from "../../shared/kube/removed-apis.ts";
import { describeLocation } from "../../shared/manifest/field-problem.ts";
import { describeProblem, type Problem } from "../../shared/problem.ts";
import { minorOf } from "../../shared/versions.ts";
import type { Manifest } from "../../shared/sync/bundle.ts";

interface Rendered {
  /** The version that a chart was rendered for. */
  readonly kubernetesVersion?: string;
  readonly manifests: readonly Manifest[];
}

/**
 * Warns of each object whose API Kubernetes has removed, or will. A chart may choose its APIs by the
 * cluster's version, so a later removal counts only against the newest of its renderings.
 */
export function removedApiWarnings(renderings: readonly Rendered[]): Problem[] {
  const newest = Math.max(...renderings.map((each) => minorOf(each.kubernetesVersion)));
  const warnings = renderings.flatMap(({ kubernetesVersion, manifests }) => {
    const minor = minorOf(kubernetesVersion);
    const servesUpTo = kubernetesVersion === undefined || minor === newest ? Infinity : minor;
    return manifests.flatMap(({ object, source }) => {
      const removal = removedIn(object);
      if (removal === undefined || removal > servesUpTo) return [];
      const where = describeLocation(source, object);
      return { code: "api-removed", where, ...describeRemoval(object, removal) };
    });
  });
  return [...new Map(warnings.map((each) => [describeProblem(each), each])).values()];
}
