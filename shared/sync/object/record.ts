import type { Identity, LiveObject } from "../../kube/object.ts";
import { assess } from "../../health/health.ts";
import type { Health } from "../../health/status.ts";
import { crdKind, kindKey } from "../../kube/group-kind.ts";
import type { Entry } from "../ledger/format.ts";
import { isOutage, problemFor, type ProblemDetails } from "../problems.ts";
import type { ObjectResult } from "../report.ts";
import { observeObject, type ObservedObject } from "../observe/observed.ts";
import { type ServedObject, type DesiredObject, valuesHash } from "../observe/desired.ts";
import { withControllerValues } from "../fields/controller-values.ts";
import { hashInputs } from "./inputs.ts";
import { poll, type BundleContext } from "../pass/context.ts";

interface EntryFields extends Pick<Entry, "createdIn" | "repairs"> {
  readonly isNew: boolean;
  readonly adopted?: boolean;
  readonly warnings?: readonly ProblemDetails[];
  /** False if the object is ours now but does not match its manifest. */
  readonly applied?: boolean;
}

const establishWaitMs = 20_000;
const latestCrdWait = new WeakMap<BundleContext, Promise<unknown>>();

/** The manifest is not the one that was last applied. */
export function isNewManifest(
  { ledger }: BundleContext,
  desired: DesiredObject,
  observed: ObservedObject | undefined,
): boolean {
  const entry = ledger.get(desired.key);
  const values = valuesHash(desired, observed?.stamp?.nonce);
  return entry?.hash !== desired.hash || (values !== undefined && values !== entry.values);
}

/** Records that the object is as wanted, so that later passes can skip it. */
export async function recordInLedger(
  context: BundleContext,
  desired: ServedObject,
  written: LiveObject,
  fields: EntryFields,
): Promise<Health | undefined> {
  const { sync, ledger } = context;
  const { identity, key } = desired;
  const { isNew, adopted, createdIn, repairs, warnings = [], applied = true } = fields;
  const isCrd = kindKey(identity) === crdKind;
  const observed = observeObject(identity, written, sync.observeOptions);
  const health =
    isCrd && !context.dryRun
      ? await established(context, desired, written)
      : healthOf(context, identity, written);
  const verified = applied && (!isCrd || health?.state === "healthy");
  const before = ledger.get(key);
  const writers = { us: context.owner.manager, isController: () => false };
  const { declaredKeys } = withControllerValues(desired.object, written, writers, {}).keys;
  sync.cache.add(observed);
  ledger.set(identity, {
    uid: observed.uid,
    hash: applied ? desired.hash : before?.hash,
    values: applied ? valuesHash(desired, observed.stamp?.nonce) : before?.values,
    inputs: applied ? hashInputs(desired, observed) : before?.inputs,
    mark: verified ? observed.observedHash : undefined,
    adopted: adopted || undefined,
    createdIn,
    changedIn: isNew && applied ? sync.request.release?.id : before?.changedIn,
    repairs,
    declaredKeys,
    warnings: warnings.length > 0 ? [...warnings] : undefined,
  });
  return health;
}

export function healthOf(
  { sync, bundle }: BundleContext,
  identity: Identity,
  live: LiveObject,
): Health | undefined {
  return assess(identity, live, sync.observeOptions.healthRules?.get(bundle.name)).health;
}

/** Leaves the object as the rolled-back release left it, until its manifest changes again. */
export function retainOnRollback({ ledger }: BundleContext, desired: DesiredObject): ObjectResult {
  const { identity, hash } = desired;
  ledger.amend(identity, { hash, mark: undefined, spared: true });
  const warning = problemFor(desired, {
    code: "left-by-rollback",
    what: "rolling back to an earlier release left it as it was, since reverting it could lose data or repeat work",
    fix: "Change its manifest when it should be applied again",
  });
  return { object: identity, state: "unchanged", warnings: [warning] };
}

/**
 * Waits for a CRD to be established, because objects of its kind may follow in the same pass. A
 * bundle's CRDs are polled one at a time: each read of one can be a megabyte, and many at once would
 * keep the server from establishing them.
 */
async function established(
  context: BundleContext,
  { resource, identity }: ServedObject,
  written: LiveObject,
): Promise<Health | undefined> {
  const { sync, kube } = context;
  let health = healthOf(context, identity, written);
  if (health?.state !== "progressing") return health;
  const endMs = sync.pass.clock.now().getTime() + establishWaitMs;
  const wait = (): Promise<unknown> =>
    poll(sync, endMs - sync.pass.clock.now().getTime(), async () => {
      health = healthOf(context, identity, (await kube.get(resource, identity)) ?? written);
      return health?.state === "progressing" ? undefined : true;
    });
  // If the server is down, the others need not each wait for a timeout to learn that.
  const turn = (latestCrdWait.get(context) ?? Promise.resolve()).then(wait, (error: unknown) =>
    isOutage(error) ? Promise.reject(error) : wait(),
  );
  latestCrdWait.set(context, turn);
  await turn;
  return health;
}
