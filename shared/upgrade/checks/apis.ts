import { labelsOf, matchesSelector } from "../../config/selector.ts";
import type { Cluster } from "../../contracts/cluster.ts";
import {
  describeRemoval,
  isBuiltInAlpha,
  removalsKnownThrough,
  removedIn,
} from "../../kube/removed-apis.ts";
import { describeLocation } from "../../manifest/field-problem.ts";
import { filesOf, type ReleasedUnit } from "../../release/format.ts";
import { renderingFor } from "../../release/renderings.ts";
import { minorOf } from "../../versions.ts";
import type { StoredRelease } from "../../release/store.ts";
import { noRelease } from "../../rollout/changes.ts";
import type { Manifest } from "../../sync/bundle.ts";
import type { Finding } from "./finding.ts";
import type { Upgrade } from "./subject.ts";

export interface Declared {
  /** The release that the cluster is assigned. */
  readonly release: Pick<StoredRelease, "id" | "index">;
  readonly loadObjects: (hash: string) => Promise<readonly Manifest[]>;
}

const unknown = { severity: "unknown", category: "api" } as const;

/** Judges the objects that the cluster would be given at each version on its way to the target. */
export async function checkApis(upgrade: Upgrade, declared: Declared): Promise<Finding[]> {
  const { cluster, steps } = upgrade;
  if (steps.length === 0) return [];
  const { id } = declared.release;
  const findings: Finding[] = [];
  if (id === noRelease) {
    findings.push({
      ...unknown,
      name: "release",
      code: "no-release",
      where: "the declared objects",
      what: "no release has reached the cluster yet",
      fix: "Check again once `trueup rollout status` shows that one has",
    });
  }
  const beyond = steps.find((step) => minorOf(step) > removalsKnownThrough);
  if (beyond !== undefined) {
    findings.push({
      ...unknown,
      name: `apis/${beyond}`,
      code: "removals-unknown",
      where: `Kubernetes ${beyond}`,
      what: `this release of trueup knows which APIs are removed only up to 1.${removalsKnownThrough}`,
      fix: "Upgrade trueup, and deploy",
    });
  }
  const bundles = bundlesOf(declared.release, cluster);
  // The renderings of one bundle share most of their files.
  const files = new Map<string, readonly Manifest[]>();
  for (const bundle of bundles) {
    for (const version of steps) {
      const rendering = renderingFor({ ...cluster, version }, bundle);
      findings.push(...notRendered(bundle, cluster, version));
      const hashes = rendering ? filesOf(rendering) : [];
      for (const hash of hashes)
        if (!files.has(hash)) files.set(hash, await declared.loadObjects(hash));
      const manifests = hashes.flatMap((hash) => files.get(hash) ?? []);
      findings.push(...judgeObjects(bundle.name, manifests, version));
    }
  }
  return [...Map.groupBy(findings, ({ name }) => name).values()].flatMap((same) =>
    same.slice(0, 1),
  );
}

function bundlesOf({ index }: Declared["release"], cluster: Cluster): ReleasedUnit[] {
  return Object.values(index.payloads)
    .flatMap(({ units }) => units)
    .filter(
      ({ renderings, clusters }) => renderings && matchesSelector(clusters, labelsOf(cluster)),
    );
}

/** The cluster's bundles that have no rendering for this version. */
export function checkRenderings(
  release: Declared["release"],
  cluster: Cluster,
  version: string,
): Finding[] {
  return bundlesOf(release, cluster).flatMap((bundle) => notRendered(bundle, cluster, version));
}

function notRendered(bundle: ReleasedUnit, cluster: Cluster, version: string): Finding[] {
  const rendering = renderingFor({ ...cluster, version }, bundle);
  if (rendering !== undefined && (rendering.kubernetesVersion ?? version) === version) return [];
  const { name, renderings = [] } = bundle;
  const isForOthers = renderings.some((each) => (each.kubernetesVersion ?? version) === version);
  return [
    {
      ...unknown,
      name: `rendering/${name}`,
      code: "version-not-rendered",
      where: `bundle ${name}`,
      what: `it is not rendered for ${isForOthers ? "this cluster" : `Kubernetes ${version}`}, so its objects there are not known`,
      fix: isForOthers
        ? "Give the cluster the variables that `trueup status` says the bundle lacks"
        : `Add "${version}" to \`kubernetesVersions\`, and deploy`,
    },
  ];
}

/** One finding for each kind and API version. It names objects as declared, with no value filled in. */
function judgeObjects(bundle: string, manifests: readonly Manifest[], version: string): Finding[] {
  const byApi = Map.groupBy(manifests, ({ object }) => `${object.apiVersion}/${object.kind}`);
  return [...byApi].flatMap(([api, [first, ...others]]): Finding[] => {
    if (first === undefined) return [];
    const { object, source } = first;
    const more = others.length > 0 ? ` and ${others.length} more` : "";
    const about = {
      name: `api/${bundle}/${api}`,
      where: `bundle ${bundle}, ${describeLocation(source, object)}${more}`,
    };
    const removal = removedIn(object);
    if (removal !== undefined && removal <= minorOf(version)) {
      const { what, fix } = describeRemoval(object, removal);
      return [{ ...about, severity: "error", category: "api", code: "api-removed", what, fix }];
    }
    if (!isBuiltInAlpha(object)) return [];
    const what = `${object.apiVersion} is an alpha API, which any version may remove without notice`;
    const fix = `Look for it in the release notes of Kubernetes ${version}, or use a later API version`;
    return [{ ...about, ...unknown, code: "api-alpha", what, fix }];
  });
}
