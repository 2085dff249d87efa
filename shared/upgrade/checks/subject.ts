import { EKSClient } from "@aws-sdk/client-eks";
import { type AwsSettings, callAws, clientOf } from "../../aws/clients.ts";
import type { Cluster } from "../../contracts/cluster.ts";
import { minorOf } from "../../versions.ts";

/** The upgrade that is being checked. */
export interface Upgrade {
  readonly cluster: Cluster;
  /** The minor versions that the cluster would go through, in order. Empty if it is there already. */
  readonly steps: readonly string[];
}

export function stepsBetween(version: string, target: string): string[] {
  const from = minorOf(version);
  return Array.from({ length: minorOf(target) - from }, (_, index) => `1.${from + index + 1}`);
}

/** Makes calls to EKS, and turns a failure into a problem that names the operation. */
export type AskEks = <T>(
  operation: string,
  call: (client: EKSClient, options: { readonly abortSignal: AbortSignal }) => Promise<T>,
) => Promise<T>;

export function eksAsker(where: string, aws: AwsSettings, abortSignal: AbortSignal): AskEks {
  return (operation, call) =>
    callAws(where, operation, () => call(clientOf(EKSClient, aws), { abortSignal }));
}

/** How many calls one check makes at a time. EKS limits the rate of a whole account. */
export const concurrency = 4;
