import type { AwsCaller, AwsSettings } from "../aws/clients.ts";
import type { GraphNode, Mistake } from "../config/dependencies.ts";
import type { Config, Sections, SettingsWith } from "../config/schema.ts";
import type { AwsEvent, AwsEventPattern } from "../contracts/aws-event.ts";
import type { Cluster } from "../contracts/cluster.ts";
import type { Log, Reconciler } from "../contracts/reconciler.ts";
import type { ArnParts, AwsGrant, ClusterRights, Principal } from "../contracts/rights.ts";
import type { Capability, Interest, NodeRole, StateObject } from "../contracts/wiring.ts";
import type { Check } from "../doctor/check.ts";
import type { KubeObject } from "../kube/object.ts";
import type { Problem } from "../problem.ts";
import type { Build } from "../release/build.ts";
import type { Deployment } from "../release/deployment.ts";
import type { ReleasedUnit } from "../release/format.ts";
import type { Fleet } from "../store/fleet.ts";
import type { SyncReport } from "../sync/report.ts";
import type { KindDrill } from "./drill.ts";

/** The name and size of one Lambda function. */
export interface FunctionShape {
  /** The name in messages, status and metrics. For a built-in function, its folder in `functions/`. */
  readonly name: string;
  readonly memoryMb: number;
  readonly timeoutSeconds: number;
}

/**
 * All that is particular to one kind of resource, except for the reconciler that its handler runs.
 * The construct, `dispatch`, `inspect` and the CLI work from these definitions alone.
 *
 * All of those programs load every definition. So a definition refers to heavy code with
 * `() => import(...)`, and the build gives each program only the parts that it calls. It knows those
 * by their files' names: `events.ts`, `orphans.ts` and `plan.ts`.
 */
export interface Kind<Own extends Sections = {}> extends FunctionShape {
  /** The kind's top-level keys in `trueup.yaml`. */
  readonly sections?: Own;
  readonly capabilities?: readonly Capability[];

  /** A rate or cron expression for the sweep. `schedules` in the config overrides it. */
  readonly schedule: string;
  /** The longest time between two passes on a cluster, for a kind that must run between sweeps. */
  periodMs?(config: SettingsWith<Own>): number | undefined;
  /** Set if the kind writes nothing that an operator would stop, or obeys suspensions by itself. */
  readonly runsWhileSuspended?: boolean;

  /** The kind serves a cluster that matches any of these selectors. With none it is not deployed. */
  selectors(config: Config & SettingsWith<Own>): readonly string[];
  /**
   * The units that the config declares, so that operators can name them. For a kind that goes in
   * waves they are its payload in the release, and a pass gets those that its cluster should have.
   */
  units?(config: Config & SettingsWith<Own>): readonly DeclaredUnit[];
  /** The mistakes in the kind's sections that show only beside the rest of the config. */
  mistakesIn?(config: Config & SettingsWith<Own>): readonly Mistake[];

  clusterRights(config: SettingsWith<Own>): ClusterRights;
  /** IAM rights in each account that has clusters, beyond those that the runtime itself needs. */
  awsGrants?(
    config: Config & SettingsWith<Own>,
    arn: ArnParts,
    principals: readonly Principal[],
  ): readonly AwsGrant[];
  /**
   * The read-only IAM rights of the kind's planner. `inspect` has them even if the kind is turned
   * off, so that the deploy that turns it on can be planned.
   */
  planGrants?(arn: ArnParts): readonly AwsGrant[];
  /** Set if the kind writes files of its own to the fleet's bucket, under `kindFileKey`. */
  readonly keepsFiles?: boolean;
  /** The IAM roles of nodes that the kind launches. The kind that grants access lets them join. */
  nodeRoles?(config: SettingsWith<Own>): readonly NodeRole[];
  /** CRDs to install in the clusters that lack them. A CRD that is already there is never changed. */
  readonly crds?: readonly KubeObject[];

  /** The changes in a cluster that call for a pass at once, in a fleet that watches its clusters. */
  readonly interest?: Interest;
  readonly events?: KindEvents<Own>;
  readonly gauges?: readonly ProblemGauge[];
  readonly orphans?: OrphanCheck;
  /** IAM actions without a resource that `dispatch` needs in order to run `events` and `orphans`. */
  readonly dispatchActions?: readonly string[];

  /** The objects that hold the kind's own state in a cluster. `trueup detach` deletes them. */
  stateObjects?(fleet: string): readonly StateObject[];
  /** The warning that `trueup detach` gives about what the kind leaves in a cluster on purpose. */
  readonly leftBehind?: Omit<Problem, "where">;

  /** Loads what `trueup run` runs against a kubeconfig context. There may be no config. */
  run?(): Promise<{ localReconciler(config: SettingsWith<Own> | undefined): Reconciler }>;
  /** Loads the kind's part of `trueup plan`. */
  plan?(): Promise<{ createPlanner(proposal: Proposal): KindPlanner }>;
  /** Loads the kind's part of `trueup doctor`, which runs even if the kind is turned off. */
  doctor?(): Promise<KindChecks>;
  /** Loads the kind's part of `trueup drill`. */
  drill?(): Promise<KindDrill>;
}

/** A unit as the config declares it. `released` is its part of the release. */
export interface DeclaredUnit extends GraphNode {
  readonly released: Pick<ReleasedUnit, "clusters" | "mode" | "settings" | "tracksVersions">;
}

/** The AWS events that call for a pass. An event is only a hint: the pass reads everything afresh. */
interface KindEvents<Own extends Sections> {
  /** EventBridge patterns, by the construct id of their rule. */
  readonly patterns: Readonly<Record<string, AwsEventPattern>>;
  load(): Promise<{
    /** Resolves to a test for the clusters that the event concerns, or to undefined if none. */
    clustersConcerned(
      event: AwsEvent,
      context: { readonly config: SettingsWith<Own>; readonly fleet: Fleet; readonly log: Log },
    ): Promise<((cluster: Cluster) => boolean) | undefined>;
  }>;
}

export interface AlarmText {
  /** The last part of the alarm's name, and the heading of its entry in the runbook. */
  readonly id: string;
  /** What is wrong while the alarm is firing. */
  readonly what: string;
}

/** A metric that counts the clusters in which the kind's last pass reported a certain problem. */
interface ProblemGauge {
  readonly metric: string;
  readonly alarm: AlarmText;
  counts(problem: Problem): boolean;
}

/**
 * Finds what the kind made outside of clusters for a cluster that it no longer serves. No pass runs
 * for such a cluster, so `dispatch` runs this check with each sweep. It deletes nothing.
 */
interface OrphanCheck {
  readonly metric: string;
  readonly alarm: AlarmText;
  load(): Promise<{
    /** Looks in the one account and region that `aws` is for. `served` is of the whole fleet. */
    findOrphans(
      aws: AwsSettings,
      fleet: string,
      served: readonly Cluster[],
      signal: AbortSignal,
    ): Promise<Problem[]>;
  }>;
}

/** A build that is not deployed, and is to be compared with the clusters. */
export interface Proposal {
  readonly build: Build;
  /** Only a deploy can resolve stack values, so these are the values of the last deploy. */
  readonly stackValues: Readonly<Record<string, string>>;
  /** Absent if the fleet is not deployed yet. */
  readonly fleet?: Fleet;
  /** The `versionsAsOf` that the release would be assigned with. */
  readonly versionsAsOf?: string;
}

export interface PlanContext extends AwsCaller {
  readonly deadline: Date;
  /** Set for a caller who may not read Secrets, and could otherwise test guesses at their values. */
  readonly blind: boolean;
}

/** Finds out what deploying a proposal would change in one cluster, and changes nothing. */
export type KindPlanner = (cluster: Cluster, context: PlanContext) => Promise<SyncReport>;

export interface KindChecks {
  /** Checks that need only what EKS says of the cluster, which may not have joined the fleet yet. */
  checkEligibility(deployment: Deployment, cluster: Cluster): Check[];
  /** Checks of a cluster in the fleet, made with the caller's own AWS rights. */
  checkMember(deployment: Deployment, cluster: Cluster, fleet: Fleet): Promise<Check[]>;
}
