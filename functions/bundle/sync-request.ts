import { builtInPrefix } from "../../shared/config/bundle.ts";
import { readParameters } from "../../shared/aws/parameters.ts";
import { bundlesFor } from "../../shared/release/bundles.ts";
import { objectLoader } from "../../shared/release/store.ts";
import { unreadyUnits } from "../../shared/runtime/dependencies.ts";
import { readOverrides } from "../../shared/runtime/overrides.ts";
import type { PassContext } from "../../shared/runtime/pass.ts";
import type { SyncRequest } from "../../shared/sync/request.ts";
import { withHeldRenderings } from "./held-renderings.ts";
import { kindName } from "./name.ts";

/** Builds the sync request for one cluster from its release, approvals and suspensions. */
export async function syncRequestFor(context: PassContext): Promise<SyncRequest> {
  const { cluster, config, release, assignment, deployment, aws, fleet } = context;
  const [bundles, overrides] = await Promise.all([
    withHeldRenderings(cluster, assignment, (asOf) =>
      bundlesFor({ index: release.index, kind: kindName, builtIn: deployment.builtIn }, asOf, {
        loadObjects: objectLoader(fleet),
        readParameters: (names) => readParameters(aws, names, fleet.signal),
        stackValues: release.stackValues,
      }),
    ),
    readOverrides(context),
  ]);
  // Built-in bundles are never suspended: the other functions depend on them.
  const isSuspended = (name: string): boolean =>
    !name.startsWith(builtInPrefix) && overrides.isSuspended(name);
  return {
    fleet: config.fleet,
    bundles: bundles.map((each) => (isSuspended(each.name) ? { ...each, suspended: true } : each)),
    release: { id: assignment.tag ?? release.id, sequence: assignment.sequence },
    undo: assignment.undo,
    isSuspended,
    unreadyUnits: await unreadyUnits(
      context,
      kindName,
      bundles.flatMap(({ settings }) => settings.dependsOn),
    ),
    progressingReleases: assignment.progressing,
    findRestarts: assignment.isJudged,
    checkNamespaces: assignment.isJudged,
    approvals: overrides.approvals,
    kubernetesVersion: cluster.version,
    diffs: config.logDiffs,
  };
}
