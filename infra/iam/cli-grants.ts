import { Stack } from "aws-cdk-lib";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { Config } from "../../shared/config/schema.ts";
import { clusterArns } from "../../shared/aws/arns.ts";
import { candidateKey, fleetTag, locatorName, rolloutKey } from "../../shared/contracts/names.ts";
import { partitions } from "../../shared/store/table/keys.ts";
import type { AwsGrant } from "../../shared/contracts/rights.ts";
import type { Storage } from "../storage.ts";
import { files, items, readSettings, sendGrant } from "./grants.ts";

interface Targets {
  readonly config: Config;
  readonly storage: Storage;
  readonly inspector: IFunction;
  readonly queues: readonly IQueue[];
}

export type CliGrants = Readonly<Record<"view" | "plan" | "operate", readonly AwsGrant[]>>;

/** What the CLI calls, for each kind of user. None of them gets a manifest or a way into a cluster. */
export function cliGrants({ config, storage, inspector, queues }: Targets): CliGrants {
  const { partition, account } = Stack.of(storage);
  // The CLI tries several regions for the fleet, and has to be told "not here" rather than "denied".
  const locator = `arn:${partition}:ssm:*:${account}:parameter${locatorName(config.fleet)}`;
  const view = [
    { actions: ["ssm:GetParameters"], resources: [locator] },
    ...readSettings(storage),
    { actions: ["dynamodb:GetItem", "dynamodb:Query"], resources: [storage.table.tableArn] },
    { actions: ["lambda:InvokeFunction"], resources: [inspector.functionArn] },
    { actions: ["eks:DescribeClusterVersions"], resources: ["*"] },
    {
      actions: [
        "eks:DescribeCluster",
        "eks:DescribeAccessEntry",
        "eks:ListAssociatedAccessPolicies",
      ],
      resources: ["cluster", "access-entry"].map(
        (kind) => `arn:${partition}:eks:*:${account}:${kind}/*`,
      ),
    },
  ];
  const { approvals, suspensions, detachments, operatorHistory } = partitions;
  const operate = [
    items(storage, "dynamodb:PutItem", [approvals, suspensions, detachments, operatorHistory("*")]),
    items(storage, "dynamodb:DeleteItem", [suspensions]),
    files(storage, "s3:PutObject", [rolloutKey]),
    sendGrant(queues),
    { actions: ["s3:GetLifecycleConfiguration"], resources: [storage.bucket.bucketArn] },
    {
      actions: ["eks:UntagResource"],
      resources: clusterArns(config, { partition, account }),
      conditions: {
        StringEquals: { [`aws:ResourceTag/${fleetTag}`]: config.fleet },
        "ForAllValues:StringEquals": { "aws:TagKeys": [fleetTag] },
      },
    },
  ];
  return {
    view,
    plan: [...view, files(storage, "s3:PutObject", [candidateKey("*")])],
    operate: [...view, ...operate],
  };
}
