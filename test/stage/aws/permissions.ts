import { arnOf, type AwsCall, partitionOf } from "./call.ts";
import { ec2Permissions } from "./ec2-permissions.ts";
import type { Eks } from "./eks.ts";
import { eksPermissions } from "./eks/permissions.ts";
import type { Permission } from "./policy.ts";

/** What working out a call's permissions needs to know about the resources that it names. */
export interface Lookup {
  readonly eks: Eks;
  /** The body of the reply to an unrecorded call in the same account and region, if it succeeded. */
  read(service: string, operation: string, input: object): Promise<string | undefined>;
}

type Rule = (call: AwsCall, lookup: Lookup) => Permission[] | Promise<Permission[]>;

const arnFor = ({ service, caller, region }: AwsCall, resource: string) =>
  arnOf(service, { account: caller.account, region }, resource);

const on = (
  { service, operation }: AwsCall,
  resource: string,
  context?: Permission["context"],
) => ({
  action: `${service}:${operation}`,
  resource,
  context,
});

export function queueArnOf(url: string, region: string): string {
  const [account = "", name = ""] = url.split("/").slice(-2);
  return arnOf("sqs", { account, region }, name);
}

const sqs: Rule = (call) => {
  const { QueueUrl, QueueName = "*" } = call.input;
  const resource = QueueUrl ? queueArnOf(QueueUrl, call.region) : arnFor(call, QueueName);
  return [{ action: `sqs:${call.operation.replace(/Batch$/, "")}`, resource }];
};

const dynamodb: Rule = (call, lookup) => {
  const { operation, input } = call;
  const steps: [string, any][] = [];
  if (input.TransactItems !== undefined) {
    for (const item of input.TransactItems) {
      for (const [verb, step] of Object.entries(item)) steps.push([`${verb}Item`, step]);
    }
  } else if (input.RequestItems !== undefined) {
    for (const [TableName, requests] of Object.entries<any>(input.RequestItems)) {
      const keys =
        requests.Keys ??
        requests.map((each: any) => each.PutRequest?.Item ?? each.DeleteRequest.Key);
      for (const Key of keys) steps.push([operation, { TableName, Key }]);
    }
  } else steps.push([operation, input]);

  return Promise.all(
    steps.map(async ([verb, step]) => {
      const { TableName = "*", IndexName } = step;
      const table = TableName.startsWith("arn:") ? TableName : arnFor(call, `table/${TableName}`);
      const described = await lookup.read("dynamodb", "DescribeTable", { TableName });
      const hashKey = described && JSON.parse(described).Table.KeySchema[0].AttributeName;
      return {
        action: `dynamodb:${verb}`,
        resource: IndexName === undefined ? table : `${table}/index/${IndexName}`,
        context: { "dynamodb:LeadingKeys": leadingKey(step, hashKey) },
      };
    }),
  );
};

function leadingKey(step: any, hashKey: string): string | undefined {
  const condition: string = step.KeyConditionExpression ?? "";
  const [, , placeholder = ""] =
    [...condition.matchAll(/([#\w]+)\s*=\s*(:\w+)/g)].find(
      ([, name = ""]) => (step.ExpressionAttributeNames?.[name] ?? name) === hashKey,
    ) ?? [];
  return ((step.Key ?? step.Item)?.[hashKey] ?? step.ExpressionAttributeValues?.[placeholder])?.S;
}

export const bucketArnOf = (name: string, region: string) =>
  `arn:${partitionOf(region)}:s3:::${name}`;

const s3: Rule = ({ operation, input, region, request }) => {
  const bucket = bucketArnOf(input.Bucket, region);
  const object = (action: string, key: string = input.Key) => ({
    action: `s3:${action}${input.versionId === undefined ? "" : "Version"}`,
    resource: `${bucket}/${key}`,
  });
  switch (operation) {
    case "HeadObject":
      return [object("GetObject")];
    case "CopyObject": {
      const source = decodeURIComponent(input.CopySource).replace(/^\//, "");
      const read = { action: "s3:GetObject", resource: bucketArnOf(source, region) };
      return [read, object("PutObject")];
    }
    case "DeleteObjects":
      return [...request.body.toString().matchAll(/<Key>(.*?)<\/Key>/g)].map(([, key]) =>
        object("DeleteObject", key),
      );
    case "GetBucketLifecycleConfiguration":
      return [{ action: "s3:GetLifecycleConfiguration", resource: bucket }];
    case "ListObjectsV2":
    case "HeadBucket":
      return [
        { action: "s3:ListBucket", resource: bucket, context: { "s3:prefix": input.prefix } },
      ];
    default:
      return [
        input.Key === "" ? { action: `s3:${operation}`, resource: bucket } : object(operation),
      ];
  }
};

const secretsmanager: Rule = async (call, lookup) => {
  async function secret(operation: string, SecretId: string) {
    const described = await lookup.read("secretsmanager", "DescribeSecret", { SecretId });
    const absent = SecretId.startsWith("arn:")
      ? SecretId
      : arnFor(call, `secret:${SecretId}-absent`);
    return on({ ...call, operation }, described ? JSON.parse(described).ARN : absent);
  }
  const { SecretId, SecretIdList = [] } = call.input;
  if (SecretId !== undefined) return [await secret(call.operation, SecretId)];
  const listed = (SecretIdList as string[]).map((id) => secret("GetSecretValue", id));
  return [on(call, "*"), ...(await Promise.all(listed))];
};

const ssm: Rule = (call) => {
  const names: string[] = call.input.Names ?? [call.input.Name ?? call.input.Path ?? "*"];
  return names.map((name) => {
    if (name.startsWith("arn:")) return on(call, name);
    // AWS's public parameters belong to no account.
    const account = name.startsWith("/aws/service/") ? "" : call.caller.account;
    const resource = `parameter/${name.replace(/^\//, "")}`;
    return on(call, arnOf("ssm", { account, region: call.region }, resource));
  });
};

const rules: Readonly<Record<string, Rule>> = {
  sqs,
  dynamodb,
  s3,
  secretsmanager,
  ssm,
  eks: (call, lookup) => eksPermissions(call, lookup.eks),
  ec2: (call, lookup) => ec2Permissions(call, (...read) => lookup.read(...read)),
  // CloudWatch signs as `monitoring`. Composite alarms are shown only with a grant on every alarm.
  monitoring: ({ operation }) => [{ action: `cloudwatch:${operation}`, resource: "*" }],
  sns: (call) => [on(call, call.input.TopicArn ?? "*")],
  elasticloadbalancing: (call) => [
    on(call, call.operation.startsWith("Describe") ? "*" : (call.input.TargetGroupArn ?? "*")),
  ],
  iam(call) {
    if (call.operation === "ListRoles") return [on(call, "*")];
    const { RoleName, InstanceProfileName } = call.input;
    const resource = RoleName ? `role/${RoleName}` : `instance-profile/${InstanceProfileName}`;
    return [on(call, `arn:${partitionOf(call.region)}:iam::${call.caller.account}:${resource}`)];
  },
  lambda: (call) => [{ action: "lambda:InvokeFunction", resource: functionArnOf(call) }],
  sts(call) {
    const { RoleArn, ExternalId, RoleSessionName } = call.input;
    const context = { "sts:ExternalId": ExternalId, "sts:RoleSessionName": RoleSessionName };
    return call.operation === "GetCallerIdentity" ? [] : [on(call, RoleArn ?? "*", context)];
  },
};

export function functionArnOf(call: AwsCall): string {
  const { FunctionName = "*" } = call.input;
  return FunctionName.startsWith("arn:") ? FunctionName : arnFor(call, `function:${FunctionName}`);
}

/** What IAM would ask of a call. A service with no rule here needs a grant on every resource. */
export async function permissionsOf(call: AwsCall, lookup: Lookup): Promise<Permission[]> {
  const needed = await (rules[call.service]?.(call, lookup) ?? [on(call, "*")]);
  return needed.map((each) => ({
    ...each,
    context: { "aws:RequestedRegion": call.region, ...each.context },
  }));
}
