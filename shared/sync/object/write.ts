import type { KubeObject, LiveObject } from "../../kube/object.ts";
import { withDerivedDefaults } from "../fields/derived.ts";
import { managedFieldsAfterTakeover } from "../fields/takeover.ts";
import type { ServedObject } from "../observe/desired.ts";
import type { BundleContext } from "../pass/context.ts";
import { withStamp } from "../stamp.ts";
import type { InPlace } from "./compare.ts";
import { immutableFields } from "./immutable.ts";
import { failsInOlderVersion, refusedNulls, sendApply } from "./send.ts";

/**
 * The server rejected a write that its earlier answers had allowed. Comparing again finds the
 * pre-patches that it needs.
 */
export class RetryableUpdateError extends Error {
  override readonly name = "RetryableUpdateError";
}

export function stampedAsNew(
  { owner }: BundleContext,
  desired: ServedObject,
  body: KubeObject,
  adopted: boolean,
): KubeObject {
  const madeFrom = desired.mode === "once" ? desired.hash : undefined;
  const whole = desired.mode === "declared" ? body : withDerivedDefaults(body);
  return withStamp(whole, desired.identity, owner, { adopted, madeFrom, hash: desired.hash });
}

/**
 * Creates an object by server-side apply. If it exists the answer is 409, as no live object has
 * resourceVersion 1.
 */
export function createOnly(
  context: BundleContext,
  desired: ServedObject,
  body: KubeObject,
  dryRun = false,
): Promise<LiveObject> {
  return sendApply(
    context,
    desired,
    { ...body, metadata: { ...body.metadata, resourceVersion: "1" } },
    dryRun,
  );
}

/**
 * Sends the pre-patches and then the apply. Each fails with 409 if the object has changed since it
 * was compared.
 */
export async function update(
  context: BundleContext,
  desired: ServedObject,
  live: LiveObject,
  { body, prePatches }: InPlace,
): Promise<LiveObject> {
  const { kube } = context;
  let now = live;
  if (prePatches.mergePatch !== undefined) {
    const { resourceVersion } = now.metadata;
    now = await kube.patch<LiveObject>(desired.resource, now.metadata, {
      ...prePatches.mergePatch,
      metadata: { resourceVersion },
    });
  }
  const managedFields = prePatches.takeover && managedFieldsAfterTakeover(now, prePatches.takeover);
  if (managedFields !== undefined) {
    now = await kube.patch<LiveObject>(desired.resource, now.metadata, [
      { op: "add", path: "/metadata/managedFields", value: managedFields },
      { op: "replace", path: "/metadata/resourceVersion", value: now.metadata.resourceVersion },
    ]);
  }
  const { uid, resourceVersion } = now.metadata;
  return sendApply(
    context,
    desired,
    { ...body, metadata: { ...body.metadata, uid, resourceVersion } },
    false,
  ).catch((cause: unknown) => {
    // These errors can first appear after a takeover, because only then does the apply remove other
    // managers' fields.
    const fixable =
      immutableFields(cause, desired.identity) !== undefined ||
      refusedNulls(cause, desired).size > 0;
    throw fixable || failsInOlderVersion(cause)
      ? new RetryableUpdateError("the update was refused", { cause })
      : cause;
  });
}
