import { ApiError, hasStatus } from "../../kube/errors.ts";
import type { KubeObject } from "../../kube/object.ts";
import { keyOfNamed } from "../kinds.ts";
import { diffOf } from "../pass/results.ts";
import { problemResult, type SyncProblem } from "../problems.ts";
import { takenClusterIp } from "./cluster-ip.ts";
import type { ObjectResult } from "../report.ts";
import type { ServedObject } from "../observe/desired.ts";
import type { BundleContext } from "../pass/context.ts";
import { isNewManifest, recordInLedger } from "./record.ts";
import { awaitsDefinition, failsInOlderVersion } from "./send.ts";
import { createOnly, RetryableUpdateError, stampedAsNew } from "./write.ts";

const patchedObjectGone: SyncProblem = {
  state: "waiting",
  code: "not-found",
  what: "it has been deleted, and its manifest holds only some fields of what another tool installed",
  fix: "Install it again with that tool, or remove it from the bundle",
};

/** Rejects with a 409 if the object is there after all. */
export async function create(context: BundleContext, desired: ServedObject): Promise<ObjectResult> {
  const { ledger, sync } = context;
  const { identity } = desired;
  const entry = ledger.get(desired.key);
  const isNew = isNewManifest(context, desired, undefined);
  const reason = entry?.uid === undefined ? "new in the bundle" : "it was missing";
  const result = {
    object: identity,
    state: "created",
    reason,
    diff: await diffOf(context, undefined, desired.object),
  } as const;
  // An adopted object stays adopted when it is created again, so pruning it still needs consent.
  const adopted = entry?.adopted ?? false;
  if (adopted && desired.mode === "declared") return problemResult(desired, patchedObjectGone);
  const { replicas } = entry ?? {};
  const { object } = desired;
  const sized =
    replicas === undefined ? object : { ...object, spec: { ...(object.spec as object), replicas } };
  const body = stampedAsNew(context, desired, sized, adopted);
  const taken = await takenClusterIp(context, desired, body).catch((error: unknown) => {
    // If RBAC forbids listing Services, the create itself reports a taken address.
    if (!hasStatus(error, 403)) throw error;
  });
  if (taken) return problemResult(desired, taken);
  if (context.dryRun) {
    await dryRunCreate(context, desired, body);
    return result;
  }
  if (entry?.refused) await createOnly(context, desired, body, true);
  await ledger.claimNew(identity);
  const live = await createOnly(context, desired, body).catch((error: unknown) => {
    if (error instanceof ApiError) ledger.amend(identity, { refused: true });
    // Only an existing object has an older version. The server did not serve the new one yet when
    // it answered the read with a 404.
    throw failsInOlderVersion(error)
      ? new RetryableUpdateError("the object exists", { cause: error })
      : error;
  });
  const createdIn = entry?.uid === undefined ? sync.request.release?.id : entry.createdIn;
  return {
    ...result,
    health: await recordInLedger(context, desired, live, { isNew, adopted, createdIn }),
  };
}

/** A dry run cannot make the namespace or the CRD that a real pass would have made by now. */
async function dryRunCreate(
  context: BundleContext,
  desired: ServedObject,
  body: KubeObject,
): Promise<void> {
  const elsewhere = context.effects.has(
    "written",
    keyOfNamed("Namespace", desired.identity.namespace ?? ""),
  );
  try {
    await createOnly(context, desired, body, true).catch((error: unknown) => {
      if (!elsewhere || !hasStatus(error, 404)) throw error;
      // The namespace does not exist yet, so validate in `default`, ignoring that namespace's
      // policies and objects.
      return createOnly(
        context,
        desired,
        { ...body, metadata: { ...body.metadata, namespace: "default" } },
        true,
      ).catch((there: unknown) => {
        if (!hasStatus(there, 403, 409)) throw there;
      });
    });
  } catch (error) {
    if (!awaitsDefinition(context, desired, error)) throw error;
  }
}
