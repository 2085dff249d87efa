import { type Cluster, clusterId } from "../../../shared/contracts/cluster.ts";
import { type EksApi, eksApi } from "../../../shared/eks/api.ts";
import type { Trials } from "../../../shared/kind/drill.ts";
import { TrueupError } from "../../../shared/problem.ts";
import type { EventRecord } from "../../../shared/store/table/events.ts";
import { misuse } from "../../command.ts";
import type { Examination } from "../doctor/examine.ts";
import { deadlineAfter, pollUntilDone } from "../poll.ts";
import { requestPasses } from "../request-passes.ts";

export interface Scene {
  readonly examination: Examination;
  readonly cluster: Cluster;
  readonly timeout: string;
  /** The fleet's records of events, from before the first step. */
  readonly earlierEvents: readonly EventRecord[];
  readonly trials: Trials;
}

export function failure({ cluster }: Scene, what: string, fix: string): TrueupError {
  return new TrueupError({ code: "drill-failed", where: cluster.name, what, fix });
}

export const seeStatus = ({ cluster }: Scene): string =>
  `Look for a suspension, observe mode or an error in \`trueup status ${cluster.name}\``;

export async function waitFor(
  scene: Scene,
  awaited: string,
  hasCome: () => Promise<boolean>,
  fix: string,
): Promise<void> {
  const { examination, timeout } = scene;
  const { fleet } = examination;
  const last = await pollUntilDone(fleet, deadlineAfter(fleet, timeout), async () =>
    (await hasCome()) ? {} : { awaited },
  );
  if (last.awaited !== undefined)
    throw failure(scene, `waited ${timeout} in vain for ${awaited}`, fix);
}

export function requestPass({ examination, cluster }: Scene, name: string): Promise<string> {
  return requestPasses(examination, [{ function: name, cluster: clusterId(cluster) }]);
}

/**
 * EKS as the caller, who is in the fleet's account. It is undefined for a cluster elsewhere, since a
 * call would go to whichever cluster has the same name in the caller's account.
 */
export function eksFor({ examination: { fleet }, cluster }: Scene): EksApi | undefined {
  if (cluster.registered || cluster.account !== fleet.account) return undefined;
  return eksApi(fleet.aws.at(cluster), cluster.name, fleet.signal);
}

export function requireEks(scene: Scene, flag: string): EksApi {
  const eks = eksFor(scene);
  if (eks !== undefined) return eks;
  const what = `it calls EKS as you, and ${scene.cluster.name} is no EKS cluster of your account`;
  throw misuse(flag, what, "Leave it out, or choose a cluster in the fleet's own account");
}

/** A stack of release 0.1.0 keeps no record of events, and would dead-letter a test notification. */
export function requireCurrentStack({ examination }: Scene, flag: string): void {
  if (examination.deployment.eventQueueUrl !== undefined) return;
  throw misuse(flag, "the deployed stack is too old for it", "Deploy this release of trueup first");
}
