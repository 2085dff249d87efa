import type { FleetSettings } from "../config/schema.ts";
import type { AwsSettings } from "../aws/clients.ts";
import { type Cluster, type Sighting } from "../contracts/cluster.ts";
import type { Deployment } from "../release/deployment.ts";
import type { Fleet } from "../store/fleet.ts";
import { fieldManagerName } from "../contracts/names.ts";
import type { DetachStep, PassState, Status } from "../contracts/status.ts";
import { connectKube, type Kube } from "../kube/client.ts";
import { type Problem, TrueupError } from "../problem.ts";
import type { StoredRelease } from "../release/store.ts";
import type { Assignment } from "../rollout/assignment.ts";
import { failureOf } from "./failure.ts";
import type { Invocation } from "./invocation.ts";
import { changeLog } from "./change-log.ts";
import type { Outcome, Reconciler } from "../contracts/reconciler.ts";
import { suspensionOf } from "./overrides.ts";
import { providerOf } from "../clusters/providers.ts";
import type { Contact } from "../clusters/provider.ts";

/** What a function is told about the pass that it is about to make. */
export interface PassContext<Settings extends FleetSettings = FleetSettings> {
  readonly cluster: Cluster;
  /** The settings of the latest deploy. */
  readonly config: Settings;
  /** The release that this cluster should have. It is empty for a kind that does not go in waves. */
  readonly release: StoredRelease;
  readonly assignment: Assignment;
  readonly deployment: Deployment;
  /** For AWS calls in the cluster's account and region, or the fleet's if it is registered. */
  readonly aws: AwsSettings;
  readonly fleet: Fleet;
  /** The status of this function's last pass on the cluster, if it has one. */
  readonly previous?: Status;
}

export interface ReconcilerOptions {
  /** As in the function's definition. */
  readonly name: string;
  /** Called for each pass. A `TrueupError` from it is recorded as the cluster's status. */
  reconciler(context: PassContext): Reconciler | Promise<Reconciler>;
  /** The longest time between two passes on a cluster, whatever their outcome. */
  periodMs?(config: FleetSettings): number | undefined;
  /** Set if the kind writes nothing that an operator would stop, or obeys suspensions by itself. */
  readonly runsWhileSuspended?: boolean;
  /**
   * The reconciler for a cluster that has left the fleet. `step` is set only while it is being
   * detached.
   */
  offboard?(context: PassContext, step: DetachStep | undefined): Reconciler | undefined;
}

/** How a pass ended, whether or not it came to an outcome. */
export interface PassResult extends Omit<Outcome, "kind"> {
  readonly state: PassState;
  readonly crashed: boolean;
  readonly outOfTime: boolean;
  /** The API server does not know the function's role, or refused it a read. */
  readonly unauthorized: boolean;
  readonly requests: number;
  readonly seen?: Sighting;
}

/** This long before Lambda's timeout, a pass starts no new work. */
const windDownMs = 25_000;
/** This long before Lambda's timeout, requests are aborted, which leaves time to record the result. */
const recordMs = 10_000;

/** Runs the reconciler once, leaving time to record the result. It never rejects. */
export async function runReconciler(
  options: ReconcilerOptions,
  context: PassContext,
  { fleet, endsAt, log }: Invocation,
): Promise<PassResult> {
  const { clock } = fleet;
  const deadline = new Date(endsAt.getTime() - windDownMs);
  const over = new AbortController();
  const signal = AbortSignal.any([fleet.signal, over.signal]);
  const timer = setTimeout(
    () => over.abort(new TrueupError(tooSlow(context.cluster))),
    endsAt.getTime() - recordMs - clock.now().getTime(),
  );

  const provider = providerOf(context.cluster);
  let contact: Contact | undefined;
  let kube: Kube | undefined;
  let unauthorized = false;
  const connect = ({ transport }: Contact): Kube =>
    connectKube(
      {
        ...transport,
        async send(request) {
          const response = await transport.send(request);
          // Admission also answers 403, but never to a read.
          const { status } = response;
          unauthorized ||= status === 401 || (status === 403 && request.method === "GET");
          return response;
        },
      },
      { clock, signal, manager: fieldManagerName(options.name) },
    );
  const facts = (): Pick<PassResult, "outOfTime" | "unauthorized" | "requests" | "seen"> => ({
    outOfTime: clock.now() >= deadline,
    unauthorized,
    requests: kube?.counts.requests ?? 0,
    seen: contact?.seen,
  });

  const changes = changeLog(log);
  type Details = Pick<Outcome, "changes" | "problems" | "warnings">;
  const completed = (details: Details): Details => ({
    changes: changes.complete(details.changes),
    problems: provider.advise(context.cluster, options.name, details.problems),
    warnings: [...(contact?.warnings ?? []), ...details.warnings],
  });

  try {
    // This comes before the suspension, which must not hold for a new cluster behind the same name.
    contact = await provider.contact({ ...fleet, signal }, context.cluster, options.name);
    if (contact.wait !== undefined) {
      const waiting = { ...contact.wait, changes: [], warnings: contact.warnings, crashed: false };
      return { ...waiting, state: "waiting", ...facts() };
    }
    const suspension = options.runsWhileSuspended
      ? undefined
      : await suspensionOf(fleet, context.cluster);
    if (suspension !== undefined) {
      const nothing = { changes: [], problems: [], warnings: contact.warnings, crashed: false };
      return { ...nothing, state: "suspended", recheckAt: suspension.until, ...facts() };
    }
    const { cluster } = contact;
    const reconciler = await options.reconciler({
      ...context,
      cluster,
      fleet: { ...fleet, signal },
    });
    kube = connect(contact);
    const pass = { kube, clock, deadline, signal, log, onChange: changes.add };
    const { kind, ...outcome } = await reconciler.reconcile(pass);
    return { ...outcome, ...completed(outcome), state: kind, crashed: false, ...facts() };
  } catch (error) {
    const failure = failureOf(over.signal.aborted ? over.signal.reason : error);
    return { ...failure, ...completed({ ...failure, changes: [], warnings: [] }), ...facts() };
  } finally {
    clearTimeout(timer);
    // No request of this pass may still be in flight when another invocation takes the lease.
    over.abort();
    contact?.transport.close();
  }
}

function tooSlow({ name }: Cluster): Problem {
  return {
    code: "timeout",
    where: name,
    what: "the pass was cut off while it waited for an answer",
    fix: "It will be tried again; if it lasts, check the API server and its webhooks",
  };
}
