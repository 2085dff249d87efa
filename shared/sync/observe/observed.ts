import { valueAt } from "../../json.ts";
import type { Identity, LiveObject, ManagedFieldsEntry, ObjectMeta } from "../../kube/object.ts";
import { digest } from "../../digest.ts";
import { owns } from "../fields/field-set.ts";
import { nodePortsOf } from "../fields/service.ts";
import { assess, type Assessment, needsFullList } from "../../health/health.ts";
import type { HealthRules } from "../../health/rules.ts";
import { holdOn } from "./hold.ts";
import { crdKind, type GroupKind, isCustom, kindKey } from "../../kube/group-kind.ts";
import { isManualManager } from "../fields/takeover.ts";
import type { SyncProblem } from "../problems.ts";
import { findStamp, type FoundStamp } from "../stamp.ts";
import { stampAnnotation } from "../../manifest/annotations.ts";
import { asksBeforeDelete, mayPrune } from "../../manifest/protection.ts";

/** All that a pass keeps of a live object. It is enough to skip the object, or to judge a delete. */
export interface ObservedObject extends Assessment, FoundStamp {
  readonly identity: Identity;
  readonly uid: string;
  readonly resourceVersion: string;
  /** Changes when the object may have drifted, and not when its status does. */
  readonly observedHash: string;
  readonly terminating: boolean;
  readonly finalizers?: readonly string[];
  /** The uids in its owner references. */
  readonly owners?: readonly string[];
  readonly hold?: SyncProblem;
  /** What its labels and annotations say about deleting it. */
  readonly prune?: boolean;
  readonly asksBeforeDelete: boolean;
  /** Another tool that manages it. */
  readonly otherController?: string;
  /** What else a delete would destroy, such as a Service's load balancer. */
  readonly lostOnDelete?: string;
  readonly nodePorts?: readonly number[];
}

export interface ObserveOptions {
  readonly manager: string;
  /** Field managers whose edits are undone, as kubectl's are. */
  readonly takeOver: readonly string[];
  readonly now: Date;
  /** By the name of the bundle. */
  readonly healthRules?: ReadonlyMap<string, HealthRules>;
}

const otherControllers = [
  {
    name: "Flux",
    managers: ["kustomize-controller", "helm-controller"],
    keys: ["kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"],
  },
  {
    name: "Argo CD",
    managers: ["argocd-controller", "argocd-application-controller"],
    keys: ["argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"],
  },
  { name: "an EKS add-on", managers: ["eks"], keys: ["eks.amazonaws.com/component"] },
];

export function observeObject(
  identity: Identity,
  live: LiveObject,
  observeOptions: ObserveOptions,
): ObservedObject {
  const { metadata } = live;
  const { stamp, restoredBy } = findStamp(metadata, identity);
  const rules = observeOptions.healthRules?.get(stamp?.bundle ?? "");
  return {
    identity,
    uid: metadata.uid,
    resourceVersion: metadata.resourceVersion,
    observedHash: observedHashOf(identity, metadata, observeOptions),
    stamp,
    restoredBy,
    terminating: metadata.deletionTimestamp !== undefined,
    finalizers: metadata.finalizers?.length ? metadata.finalizers : undefined,
    owners: metadata.ownerReferences?.map(({ uid }) => uid),
    hold: holdOn(metadata, observeOptions.now),
    prune: mayPrune(metadata),
    asksBeforeDelete: asksBeforeDelete(metadata),
    otherController: otherControllerOf(metadata, observeOptions.manager),
    lostOnDelete: lostOnDelete(identity, live),
    nodePorts: kindKey(identity) === "Service" ? nodePortsOf(live) : undefined,
    ...(isListedInFull(identity, observeOptions) && assess(identity, live, rules)),
  };
}

/** Kinds with a health are listed in full. For the others, their metadata is enough. */
export function isListedInFull(kind: GroupKind, { healthRules }: ObserveOptions): boolean {
  return (
    needsFullList(kind) || (healthRules?.values().some((each) => each.checkFor(kind)) ?? false)
  );
}

/** Whether a rollback must leave the object in place, even if the bundle allows every prune. */
export function isRetainedOnRollback({ identity, finalizers }: ObservedObject): boolean {
  const kind = kindKey(identity);
  return (
    kind === crdKind ||
    kind === "StatefulSet.apps" ||
    (isCustom(identity) && finalizers !== undefined)
  );
}

/**
 * Hashes the `managedFields` entries of trueup and of manual editors. Changing or removing a field
 * of ours takes it out of our entry, and adding one with kubectl creates an entry. Controllers'
 * entries are left out, because what they add is not drift.
 */
export function observedHashOf(
  identity: Identity,
  metadata: ObjectMeta,
  observeOptions: Pick<ObserveOptions, "manager" | "takeOver">,
): string {
  const entries = metadata.managedFields?.filter(
    ({ manager, subresource }) =>
      subresource !== "status" &&
      (manager === observeOptions.manager || isManualManager(manager, observeOptions.takeOver)),
  );
  return digest(
    JSON.stringify([
      metadata.uid,
      metadata.generation,
      metadata.deletionTimestamp,
      metadata.annotations?.[stampAnnotation],
      // Applying `stringData` overwrites a key of `data` without taking it from its owner.
      kindKey(identity) === "Secret" && metadata.resourceVersion,
      entries?.map(inFixedOrder),
    ]),
  );
}

/**
 * The server sorts the keys of a whole custom object, but not those of its metadata alone. A pass
 * reads the one and a watcher the other, and both must get the same hash.
 */
function inFixedOrder(entry: ManagedFieldsEntry): ManagedFieldsEntry {
  const { manager, operation, apiVersion, time, fieldsType, fieldsV1, subresource } = entry;
  return { manager, operation, apiVersion, time, fieldsType, fieldsV1, subresource };
}

function otherControllerOf(
  { labels, annotations, managedFields = [] }: ObjectMeta,
  us: string,
): string | undefined {
  const isForeign = (map: string, key: string): boolean =>
    !managedFields.some((entry) => entry.manager === us && owns(entry, "metadata", map, key));
  return otherControllers.find(
    ({ managers, keys }) =>
      managedFields.some((entry) => !entry.subresource && managers.includes(entry.manager ?? "")) ||
      keys.some(
        (key) =>
          (labels?.[key] !== undefined && isForeign("labels", key)) ||
          (annotations?.[key] !== undefined && isForeign("annotations", key)),
      ),
  )?.name;
}

function lostOnDelete(identity: Identity, live: LiveObject): string | undefined {
  const kind = kindKey(identity);
  if (kind === "Service" && valueAt(live, "spec", "type") === "LoadBalancer") {
    return "its load balancer and address";
  }
  const policy = valueAt(live, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted");
  return kind === "StatefulSet.apps" && policy === "Delete" ? "its claims" : undefined;
}
