import type { IQueue } from "aws-cdk-lib/aws-sqs";
import { inspectingKind } from "../../functions/inspect/definition.ts";
import { builtInKinds } from "../../functions/kinds.ts";
import { rollout } from "../../functions/rollout/definition.ts";
import type { Config } from "../../shared/config/schema.ts";
import { clusterArns } from "../../shared/aws/arns.ts";
import {
  deploymentKey,
  kindFileKey,
  memberRoleName,
  releaseKey,
  rolloutKey,
} from "../../shared/contracts/names.ts";
import { partitions } from "../../shared/store/table/keys.ts";
import { objectFilePath } from "../../shared/release/format.ts";
import type { ArnParts, AwsGrant, Principal } from "../../shared/contracts/rights.ts";
import type { Kind } from "../../shared/kind/definition.ts";
import { homeSecretArn, secretReadGrants } from "../../shared/aws/secret-ids.ts";
import { kubeconfigsOf } from "../../shared/kind/registered.ts";
import type { Storage } from "../storage.ts";

/** What the common runtime needs of the fleet's own table and bucket. */
export function reconcilerGrants(
  storage: Storage,
  { name, capabilities = [], keepsFiles }: Kind,
): AwsGrant[] {
  const [leases, statuses] = [partitions.leases(name), partitions.statuses(name)];
  const atStart = [partitions.deploymentDigest, partitions.clusters];
  return [
    ...readSettings(storage),
    // An upgrade looks through the manifests for APIs that the next version removes.
    ...(capabilities.includes("applies-manifests") || capabilities.includes("upgrades-clusters")
      ? [files(storage, "s3:GetObject", [objectFilePath("*")])]
      : []),
    ...(keepsFiles ? [files(storage, "s3:PutObject", [kindFileKey(name, "*")])] : []),
    items(storage, "dynamodb:BatchGetItem", [...atStart, statuses]),
    items(storage, "dynamodb:GetItem", [
      ...atStart,
      partitions.detachments,
      leases,
      // A unit of any release that is still in use may depend on a unit of any other kind.
      capabilities.includes("goes-in-waves") ? partitions.statuses("*") : statuses,
    ]),
    items(storage, "dynamodb:Query", [partitions.approvals, partitions.suspensions]),
    items(storage, "dynamodb:UpdateItem", [leases]),
    items(storage, "dynamodb:PutItem", [statuses, partitions.functionHistory(name, "*")]),
  ];
}

export function dispatchGrants(storage: Storage): AwsGrant[] {
  const own = [partitions.searches, partitions.deliveries, partitions.functions];
  const notifications = partitions.notifications("*");
  const leases = partitions.leases("dispatch");
  return [
    ...readSettings(storage),
    items(storage, "dynamodb:Query", [
      ...own,
      partitions.clusters,
      notifications,
      partitions.legacyNotifications,
      partitions.suspensions,
      partitions.statuses("*"),
    ]),
    items(storage, "dynamodb:PutItem", [...own, partitions.refreshes, partitions.events]),
    items(storage, "dynamodb:GetItem", [leases]),
    items(storage, "dynamodb:UpdateItem", [leases, partitions.clusters]),
    // `dispatch` moves the notifications that release 0.1.0 stored to their functions' partitions.
    items(storage, "dynamodb:UpdateItem", [notifications]),
    items(storage, "dynamodb:DeleteItem", [partitions.legacyNotifications]),
    {
      actions: ["eks:DescribeClusterVersions"],
      resources: ["*"],
      wildcardReason: "These calls take no resource",
    },
  ];
}

/**
 * What `notify` needs to store the notifications of one function. `dispatch` gets this for `*`, as
 * it closes a function's notifications about clusters that the function no longer serves.
 */
export function notificationGrants(
  storage: Storage,
  functionName: string,
  dispatchQueue: IQueue,
): AwsGrant[] {
  const own = partitions.notifications(functionName);
  return [
    items(storage, "dynamodb:GetItem", [own, partitions.legacyNotifications]),
    items(storage, "dynamodb:PutItem", [own]),
    sendGrant([dispatchQueue]),
  ];
}

export function watchGrants(storage: Storage): AwsGrant[] {
  const { clusters, shards, shardLeases } = partitions;
  return [
    ...readSettings(storage),
    items(storage, "dynamodb:Query", [clusters, shards]),
    items(storage, "dynamodb:GetItem", [clusters, shards]),
    items(storage, "dynamodb:PutItem", [shards]),
    items(storage, "dynamodb:UpdateItem", [shardLeases]),
  ];
}

export function activateGrants(storage: Storage): AwsGrant[] {
  const releaseFiles = [releaseKey("*"), objectFilePath("*")];
  return [
    ...readSettings(storage),
    files(storage, "s3:PutObject", [deploymentKey, rolloutKey, ...releaseFiles]),
    files(storage, "s3:DeleteObject", releaseFiles),
    items(storage, "dynamodb:PutItem", [partitions.deploymentDigest]),
  ];
}

/** `informants` are the functions whose statuses the rollout reads. */
export function rolloutGrants(storage: Storage, informants: readonly string[]): AwsGrant[] {
  const { clusters, searches, statuses, functionHistory } = partitions;
  const leases = partitions.leases(rollout.name);
  return [
    ...readSettings(storage),
    files(storage, "s3:PutObject", [rolloutKey]),
    items(storage, "dynamodb:Query", [clusters, searches, ...informants.map(statuses)]),
    items(storage, "dynamodb:GetItem", [leases]),
    items(storage, "dynamodb:UpdateItem", [leases]),
    items(storage, "dynamodb:PutItem", [functionHistory(rollout.name, "*")]),
  ];
}

/** A reconciler's rights in one account that holds clusters: its own role's, or its member role's. */
export function accountGrants(
  definition: Kind,
  config: Config,
  arn: ArnParts,
  principals: readonly Principal[],
): AwsGrant[] {
  const describe = {
    actions: ["eks:DescribeCluster"],
    resources: clusterArns(config, arn),
    wildcardReason: "Any cluster of the fleet may rotate its CA, which is then read again",
  };
  const kubeconfigs = arn.homeRegion === undefined ? [] : kubeconfigsOf(definition, config);
  return [
    ...(definition.clusterRights(config) === "none" ? [] : [describe]),
    ...secretReadGrants(
      ["secretsmanager:GetSecretValue"],
      kubeconfigs.map((name) => homeSecretArn(name, arn)),
      arn,
    ),
    ...(definition.awsGrants?.(config, arn, principals) ?? []),
    ...(definition.name === inspectingKind.name
      ? builtInKinds.flatMap((kind) => kind.planGrants?.(arn) ?? [])
      : []),
  ];
}

export function memberGrants(config: Config, partition: string, functionName: string): AwsGrant[] {
  const role = memberRoleName(config.fleet, functionName);
  const resources = config.accounts.map(({ id }) => `arn:${partition}:iam::${id}:role/${role}`);
  return resources.length === 0 ? [] : [{ actions: ["sts:AssumeRole"], resources }];
}

export function sendGrant(queues: readonly IQueue[]): AwsGrant {
  return { actions: ["sqs:SendMessage"], resources: queues.map(({ queueArn }) => queueArn) };
}

export function readSettings(storage: Storage): AwsGrant[] {
  return [
    files(storage, "s3:GetObject", [
      deploymentKey,
      rolloutKey,
      releaseKey("*"),
      kindFileKey("*", "*"),
    ]),
    // Without it S3 answers "access denied" for a file that is merely absent.
    { actions: ["s3:ListBucket"], resources: [storage.bucket.bucketArn] },
  ];
}

export function files({ bucket }: Storage, action: string, keys: readonly string[]): AwsGrant {
  return {
    actions: [action],
    resources: keys.map((key) => bucket.arnForObjects(key)),
    wildcardReason: "The files of a release are named by their content",
  };
}

export function items(
  { table }: Storage,
  action: string,
  partitionKeys: readonly string[],
): AwsGrant {
  return {
    actions: [action],
    resources: [table.tableArn],
    conditions: { "ForAllValues:StringLike": { "dynamodb:LeadingKeys": partitionKeys } },
  };
}
