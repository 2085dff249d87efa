import * as z from "zod";
import { later } from "../../clock.ts";
import { type Cluster, clusterId } from "../../contracts/cluster.ts";
import type { Fleet } from "../fleet.ts";
import type { ItemFormat } from "./format.ts";
import { type Address, getItem, putRevision, queryItems } from "./items.ts";
import { partitions } from "./keys.ts";

/** A cluster as `dispatch` last saw it. Other functions read this record instead of calling EKS. */
export interface ClusterRecord {
  readonly cluster: Cluster;
  /** Set once the cluster has left the fleet. `excluded` means untagged, or ruled out by the config. */
  readonly left?: { readonly reason: "deleted" | "excluded"; readonly at: string };
  /** When `dispatch` found the cluster new or changed, and so asked every function for a pass. */
  readonly changedAt?: string;
  /** How often the record had been written when it was read. Absent for a new one. */
  readonly revision?: number;
}

const format: ItemFormat<ClusterRecord> = {
  schema: z.looseObject({
    cluster: z.looseObject({
      arn: z.string(),
      name: z.string(),
      partition: z.string(),
      account: z.string(),
      region: z.string(),
      createdAt: z.string(),
      status: z.string(),
      version: z.string(),
      tags: z.record(z.string(), z.string()),
      authenticationMode: z.string(),
      endpoint: z.string().optional(),
      certificateAuthority: z.string().optional(),
      serviceCidr: z.string().optional(),
      vpcId: z.string().optional(),
      publicAccessCidrs: z.array(z.string()).optional(),
      oidcIssuer: z.string().optional(),
      supportType: z.literal("STANDARD").optional(),
      isAutoMode: z.boolean().optional(),
      registered: z
        .looseObject({
          kubeconfig: z.string().optional(),
          kubeconfigFor: z.record(z.string(), z.string()),
          uid: z.string().optional(),
          authority: z.string().optional(),
          sameAs: z.string().optional(),
        })
        .optional(),
    }),
    left: z.looseObject({ reason: z.enum(["deleted", "excluded"]), at: z.string() }).optional(),
    changedAt: z.string().optional(),
    revision: z.int().optional(),
  }),
  migrations: [],
  // Otherwise a rollout could be called complete without this cluster.
  ifDamaged: "reject",
};

/**
 * How long the record of a cluster that has left is kept. An excluded cluster may still have the
 * fleet's access entries, and `trueup status` warns of those for as long as the record exists.
 */
export const keptAfterLeavingMs = { deleted: 30 * 86_400_000, excluded: 400 * 86_400_000 };

export function clusterAddress(id: string): Address<ClusterRecord> {
  return { format, key: { pk: partitions.clusters, sk: id } };
}

export function readCluster(fleet: Fleet, id: string): Promise<ClusterRecord | undefined> {
  return getItem(fleet, format, clusterAddress(id).key);
}

export function readClusters(fleet: Fleet, idPrefix?: string): Promise<ClusterRecord[]> {
  return queryItems(fleet, format, partitions.clusters, { prefix: idPrefix });
}

/** The clusters that are in the fleet now. */
export async function readMembers(fleet: Fleet): Promise<Cluster[]> {
  return membersOf(await readClusters(fleet));
}

export function membersOf(records: readonly ClusterRecord[]): Cluster[] {
  return records.flatMap(({ cluster, left }) => (left ? [] : [cluster]));
}

/**
 * Keeps the newest record for each ARN. A cluster that was deleted and created again has a record
 * for each time, but only the newest can still exist, and calls to EKS by name reach that one.
 * The name of a registered cluster can also return to an earlier cluster, which then counts.
 */
export function newestPerArn(records: readonly ClusterRecord[]): ClusterRecord[] {
  const isCurrent = ({ cluster, left }: ClusterRecord): number =>
    Number(cluster.registered !== undefined && left?.reason !== "deleted");
  const byAge = records.toSorted(
    (a, b) => isCurrent(a) - isCurrent(b) || a.cluster.createdAt.localeCompare(b.cluster.createdAt),
  );
  return [...new Map(byAge.map((record) => [record.cluster.arn, record])).values()];
}

/**
 * Resolves to false, and stores nothing, if someone else has written the record since `revision` was
 * read. A sweep and an event can describe one cluster at once, and the slower may have older facts.
 */
export function writeCluster(fleet: Fleet, record: ClusterRecord): Promise<boolean> {
  const { cluster, left, revision = 0 } = record;
  const { key } = clusterAddress(clusterId(cluster));
  const expiresAt = left && later(fleet.clock, keptAfterLeavingMs[left.reason]);
  return putRevision(fleet, format, key, { ...record, revision: revision + 1 }, expiresAt);
}
