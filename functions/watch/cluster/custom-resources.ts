import { operationAnnotation } from "../../../shared/kube/gardener.ts";
import { canonicalJson } from "../../../shared/json.ts";
import type { Resource } from "../../../shared/kube/client.ts";
import type { ObjectMeta } from "../../../shared/kube/object.ts";
import { digest } from "../../../shared/digest.ts";
import { owns } from "../../../shared/sync/fields/field-set.ts";
import { startReflector, type WatchContext } from "./reflector.ts";
import type { Enqueuer } from "./enqueuer.ts";

/** The metadata needed to tell a change by someone else from the controller's own writes. */
interface Snapshot {
  readonly key: string;
  /** A hash of the uid, the deletion timestamp, and the labels and annotations that others set. */
  readonly userMetadataHash: string;
  readonly generation?: number;
  /**
   * A hash of the controller's `managedFields`, which changes when the controller writes the spec.
   */
  readonly ownFieldsHash: string;
  readonly operation?: string;
  readonly terminating: boolean;
}

/**
 * Watches a custom resource, such as Machine, that users write and a trueup function reconciles.
 */
export function watchCustomResources(
  context: WatchContext,
  { resource, manager }: { readonly resource: Resource; readonly manager: string },
  enqueuer: Enqueuer,
): void {
  let known: Map<string, Snapshot> | undefined;
  startReflector<Snapshot>(
    context,
    { resource },
    {
      transform: ({ metadata }) => snapshotOf(resource, metadata, manager),
      onList(items) {
        const [before, after] = [known, new Map(items.map((each) => [each.key, each]))];
        known = after;
        // Metadata does not show whether an object has been reconciled. So a pass is enqueued for
        // every object that differs from the previous list, and for all objects on the first list.
        for (const key of new Set([...(before?.keys() ?? []), ...after.keys()])) {
          if (canonicalJson(before?.get(key)) === canonicalJson(after.get(key))) continue;
          enqueuer.add(key, before === undefined ? "sweep" : "event");
        }
      },
      onChange(snapshot, gone) {
        const before = known?.get(snapshot.key);
        if (gone) known?.delete(snapshot.key);
        else known?.set(snapshot.key, snapshot);
        // A terminating object disappears when the controller is done with it, so that needs no
        // pass.
        if (gone ? !before?.terminating : needsPass(before, snapshot)) {
          enqueuer.add(snapshot.key, "event");
        }
      },
    },
  );
}

function needsPass(before: Snapshot | undefined, after: Snapshot): boolean {
  return (
    before?.userMetadataHash !== after.userMetadataHash ||
    (before.generation !== after.generation && before.ownFieldsHash === after.ownFieldsHash) ||
    // Only setting the operation annotation counts, because the controller itself removes it.
    (after.operation !== undefined && after.operation !== before.operation)
  );
}

function snapshotOf({ plural }: Resource, metadata: ObjectMeta, manager: string): Snapshot {
  const { namespace = "", name, uid, generation, deletionTimestamp, managedFields = [] } = metadata;
  const ours = managedFields.filter((each) => each.manager === manager && !each.subresource);
  const setByOthers = (map: "labels" | "annotations"): [string, string][] =>
    Object.entries(metadata[map] ?? {}).filter(
      ([key]) => key !== operationAnnotation && !ours.some((it) => owns(it, "metadata", map, key)),
    );
  const userMetadata = [uid, deletionTimestamp, setByOthers("labels"), setByOthers("annotations")];
  return {
    key: `${plural}/${namespace}/${name}`,
    userMetadataHash: digest(JSON.stringify(userMetadata)),
    generation,
    ownFieldsHash: digest(JSON.stringify(ours)),
    operation: metadata.annotations?.[operationAnnotation],
    terminating: deletionTimestamp !== undefined,
  };
}
