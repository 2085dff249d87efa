import { describeObject, type Identity } from "../../kube/object.ts";
import { crdKind, kindKey } from "../../kube/group-kind.ts";
import { keyOf } from "../kinds.ts";
import { crdNameOf } from "../observe/catalog.ts";
import type { ObservedObject } from "../observe/observed.ts";
import type { BundleContext } from "../pass/context.ts";
import { contentsOf } from "./contents.ts";

/**
 * Names an object that should stay but would be deleted along with this one, directly or
 * indirectly: through owner references, by being in this Namespace, or by being of this CRD's kind.
 * `goesAnyway` says which of trueup's objects are being deleted in any case. Rejects if the cluster
 * cannot be read.
 */
export async function dependentAtRisk(
  context: BundleContext,
  toDelete: ObservedObject,
  goesAnyway: (observed: ObservedObject) => boolean,
): Promise<string | undefined> {
  const going = new Map([[toDelete.uid, toDelete]]);
  // A Map's iterator also visits the entries that the loop adds.
  for (const { identity, uid } of going.values()) {
    if (kindKey(identity) === "Namespace" && identity.name === context.sync.ledgerNamespace)
      return "trueup's ledgers";
    const dependents = context.sync.cache.dependentsOf(uid).filter((each) => !going.has(each.uid));
    const dependent = dependents.find((each) => isMeantToStay(context, each) && !goesAnyway(each));
    if (dependent !== undefined) return describeObject(dependent.identity);
    const { staying, others } = await occupantsOf(context, identity);
    if (staying !== undefined) return describeObject(staying);
    for (const each of [...dependents, ...others]) going.set(each.uid, each);
  }
  return undefined;
}

function isMeantToStay(
  context: BundleContext,
  { identity, stamp, terminating }: ObservedObject,
): boolean {
  const key = keyOf(identity);
  if (context.sync.wanted.has(key)) return true;
  if (terminating || context.effects.has("deleted", key)) return false;
  return stamp !== undefined || context.effects.has("released", key);
}

interface Occupants {
  /** The first object that should stay. */
  readonly staying?: Identity;
  readonly others: readonly ObservedObject[];
}

/** The objects in a Namespace, or the objects of a CRD's kind. */
async function occupantsOf(context: BundleContext, container: Identity): Promise<Occupants> {
  const { sync } = context;
  const kind = kindKey(container);
  if (kind !== "Namespace" && kind !== crdKind) return { others: [] };
  const namespace = kind === "Namespace" ? container.name : undefined;
  const wanted = sync.wanted
    .values()
    .flatMap((desiredObjects) => desiredObjects)
    .find(({ identity, resource }) =>
      namespace === undefined
        ? resource && crdNameOf(resource) === container.name
        : identity.namespace === namespace,
    );
  if (wanted !== undefined) return { staying: wanted.identity, others: [] };

  // The ledgers are not enough here: they forget released objects, and may be damaged, stale or
  // another fleet's.
  const others = await contentsOf(context, container);
  const live = others.find(
    (each) => isMeantToStay(context, each) || (each.prune === false && !each.terminating),
  );
  // For an API group that does not answer, the ledgers are the only evidence.
  const { unavailableGroups } = await sync.discovery();
  const onRecord = sync.ledgers
    .values()
    .flatMap(({ contents }) => contents?.entries ?? [])
    .filter((entry) => namespace !== undefined && entry.namespace === namespace)
    .find(({ group }) => unavailableGroups.has(group));
  return { staying: live?.identity ?? onRecord, others };
}
