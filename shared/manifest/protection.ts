import type { ObjectMeta } from "../kube/object.ts";
import { annotation } from "./annotations.ts";

const fluxApplyPolicy = "kustomize.toolkit.fluxcd.io/ssa";

/** What other tools' labels and annotations say to keep an object from being deleted, in lower case. */
const neverDelete: Readonly<Record<string, readonly string[]>> = {
  "helm.sh/resource-policy": ["keep"],
  "kustomize.toolkit.fluxcd.io/prune": ["disabled"],
  "kustomize.toolkit.fluxcd.io/reconcile": ["disabled"],
  [fluxApplyPolicy]: ["ignore"],
  "fluxcd.controlplane.io/prune": ["disabled"],
  "argocd.argoproj.io/sync-options": ["prune=false", "delete=false"],
};

const fluxModes = new Map([
  ["merge", "declared"],
  ["ifnotpresent", "metadata"],
]);

/** The keys of the labels and annotations that say whether an object may be deleted. */
export const protectionKeys: readonly string[] = [
  annotation.prune,
  annotation.recreate,
  annotation.sync,
  ...Object.keys(neverDelete),
];

/** Flux reads labels as well as annotations, and Argo CD's options are separated by commas. */
function wordsOf({ labels, annotations }: ObjectMeta, key: string): string[] {
  if (annotations?.[key] === undefined && labels?.[key] === undefined) return [];
  return `${annotations?.[key] ?? ""},${labels?.[key] ?? ""}`
    .split(",")
    .map((word) => word.trim().toLowerCase());
}

/** The object's `trueup.dev/sync`, or else the mode that is closest to its apply policy for Flux. */
export function syncModeOf(metadata: ObjectMeta): string | undefined {
  return (
    metadata.annotations?.[annotation.sync] ??
    wordsOf(metadata, fluxApplyPolicy).flatMap((word) => fluxModes.get(word) ?? [])[0]
  );
}

/** False if any mark says never to delete the object, and true if its annotation consents to that. */
export function mayPrune(metadata: ObjectMeta): boolean | undefined {
  const isKept = Object.entries(neverDelete).some(([key, words]) =>
    wordsOf(metadata, key).some((word) => words.includes(word)),
  );
  if (isKept || syncModeOf(metadata) === "declared") return false;
  const value = metadata.annotations?.[annotation.prune];
  // Any value other than "true" means "do not delete".
  return value === undefined ? undefined : value === "true";
}

/** Whether Argo CD would ask a person before it deleted the object. */
export function asksBeforeDelete(metadata: ObjectMeta): boolean {
  return wordsOf(metadata, "argocd.argoproj.io/sync-options").some((word) =>
    /^(prune|delete)=confirm$/.test(word),
  );
}
