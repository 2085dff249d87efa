import type { AwsSettings } from "../aws/clients.ts";
import type { Cluster } from "../contracts/cluster.ts";
import type { Resource } from "../kube/client.ts";
import { TrueupError } from "../problem.ts";
import type { Deployment } from "../release/deployment.ts";
import type { Fleet } from "../store/fleet.ts";

/** The name of what a drill damages. It cannot be chosen, so that no slip aims at something that matters. */
export const targetName = "trueup-drill";

export interface DrillStep {
  readonly name: string;
  readonly does: string;
  /** Rejects with a `TrueupError` if the fleet falls short. */
  run(): Promise<void>;
}

/** An object that a drill may damage. */
export interface DrillTarget {
  readonly description: string;
  readonly uid: string;
  /** Resolves to a test of whether the fleet has brought it back. */
  delete(): Promise<() => Promise<boolean>>;
}

/** What the steps have seen of AWS. A field is absent if no step got that far. */
export interface Trials {
  hasSignedIn?: boolean;
  areValuesReplaced?: boolean;
  isTokenReplayed?: boolean;
  /** The types of event that the drill's own calls should have caused. */
  readonly expectedEvents: Set<string>;
}

/** What `trueup drill` gives the steps of one kind. Passes and history are those of that kind. */
export interface Drill {
  readonly fleet: Fleet;
  readonly deployment: Deployment;
  readonly cluster: Cluster;
  readonly trials: Trials;
  /** For calls to EKS as the caller. It refuses the flag if the cluster is not in their account. */
  requireAws(flag: string): AwsSettings;
  /** Refuses an object that the kind does not manage for this fleet. It reads only metadata. */
  findTarget(
    resource: Resource & { readonly kind: string },
    namespace: string,
  ): Promise<DrillTarget>;
  requestPass(): Promise<unknown>;
  /** Has a pass made. Resolves to whether that found the unit in sync. */
  completePass(unit: string): Promise<boolean>;
  /** A step calls this before its damage, so as to do none that the fleet would leave as it is. */
  requireInSync(unit: string): Promise<void>;
  /** When the fleet last changed the unit, by its own clock. */
  lastChangeAt(unit: string): Promise<string | undefined>;
  /** Without a `fix`, these two point to the cluster's status. */
  waitFor(awaited: string, hasCome: () => Promise<boolean>, fix?: string): Promise<void>;
  failure(what: string, fix?: string): TrueupError;
}

/** A kind's part of `trueup drill`. */
export interface KindDrill {
  /** The steps that the command's flags ask of this kind. It finds their targets, and changes nothing. */
  steps?(drill: Drill, flags: object): Promise<DrillStep[]>;
  /** Whether the kind takes this principal for the cluster's creator. Undefined if it has no access. */
  recognisesCreator?(
    aws: AwsSettings,
    cluster: Cluster,
    principalArn: string,
    signal: AbortSignal,
  ): Promise<boolean | undefined>;
}

export function refusal(where: string, what: string): TrueupError {
  const fix = "Deploy it first: see docs/drill.md in the trueup package";
  return new TrueupError({ code: "no-drill-target", where, what, fix });
}
