import type { Resource } from "../../../shared/kube/client.ts";
import type { LiveObject } from "../../../shared/kube/object.ts";
import type { StageNodes } from "../../../test/stage/nodes.ts";
import type { Project } from "../../../test/stage/project.ts";
import type { Stage, StageCluster } from "../../../test/stage/stage.ts";
import type { ControlPlane } from "../../../test/support/control-plane.ts";
import type { Release } from "../release/flaws.ts";
import type { Journal } from "./journal.ts";
import type { Proxy } from "./proxy.ts";

export interface Site {
  readonly name: string;
  readonly apiServer: ControlPlane;
  readonly proxy: Proxy;
  /** EKS's record of it. Absent for the registered cluster, which has no controllers either. */
  readonly cluster?: StageCluster;
  /** What people made, which must outlive everything. */
  readonly theirs: { readonly resource: Resource; readonly object: LiveObject }[];
  /** The ledgers that were deleted or corrupted. */
  readonly lostLedgers: { readonly atMs: number; readonly name: string }[];
}

export type EksSite = Required<Site>;

export interface Shipped extends Release {
  /** Absent until its deploy has ended. */
  id?: string;
  /** How often an operator has asked for its rollout to be tried again. */
  retries: number;
}

/** The fleet under test, and the record that the checks judge it by. Times are real, not the stage's. */
export interface World extends Journal {
  readonly stage: Stage;
  readonly seed: number;
  readonly dev: EksSite;
  readonly prod: EksSite;
  readonly edge: Site;
  readonly sites: readonly Site[];
  readonly eksSites: readonly EksSite[];
  readonly nodes: StageNodes;
  readonly project: Project;
  /** Every secret value begins with it. */
  readonly canary: string;
  /** By name: what Secrets Manager holds now. */
  readonly secrets: Map<string, { readonly arn: string; token: string }>;
  /** Each token that the registered cluster's kubeconfig has held. */
  readonly tokens: string[];
  /** A release's number is its place here. */
  readonly releases: Shipped[];
}

/** A killed function holds its lease until it would have timed out, so a short timeout keeps the pace. */
export const passTimeoutMs = 60_000;
export const reconcilers = [
  "bundle",
  "access",
  "heartbeat",
  "secret",
  "addon",
  "pod-identity",
  "people",
  "upgrade",
  "seed",
  "os-config",
  "machine",
] as const;

export function latestRelease({ releases }: World): Shipped {
  const latest = releases.at(-1);
  if (latest === undefined) throw new Error("nothing has been deployed");
  return latest;
}
