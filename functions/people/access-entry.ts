import {
  AssociateAccessPolicyCommand,
  CreateAccessEntryCommand,
  DeleteAccessEntryCommand,
  DescribeAccessEntryCommand,
  DisassociateAccessPolicyCommand,
  paginateListAccessEntries,
  paginateListAssociatedAccessPolicies,
} from "@aws-sdk/client-eks";
import { keyOfPrincipal } from "./names.ts";
import { AwsError, ignoreAwsErrors } from "../../shared/aws/clients.ts";
import type { EksRequest, Listed, Live } from "../../shared/eks/driver.ts";
import type { Tags } from "../../shared/eks/ownership.ts";
import { eksObject } from "../../shared/eks/sync.ts";

export const objectKind = "AccessEntry";

/** By a policy's ARN, the namespaces that it covers, sorted. None means the whole cluster. */
export type Policies = Readonly<Record<string, readonly string[]>>;

export interface AccessSpec {
  readonly username?: string;
  /** Sorted. */
  readonly groups: readonly string[];
  readonly policies: Policies;
}

export interface AccessEntry extends Live {
  readonly principalArn: string;
  readonly type: string;
  readonly createdAt?: Date;
  readonly spec: AccessSpec;
}

export const sortedSet = (names: readonly string[] = []): string[] => [...new Set(names)].sort();

export async function listEntries({ eks, cluster }: EksRequest): Promise<Listed[]> {
  if (cluster.authenticationMode === "CONFIG_MAP") return [];
  const pages = await eks.call("ListAccessEntries", (client, options) =>
    Array.fromAsync(paginateListAccessEntries({ client }, { clusterName: cluster.name }, options)),
  );
  return pages.flatMap(({ accessEntries = [] }) =>
    accessEntries.map((id) => ({ key: keyOfPrincipal(id), id })),
  );
}

export async function describeEntry(
  { eks, cluster }: Pick<EksRequest, "eks" | "cluster">,
  principalArn: string,
): Promise<AccessEntry | undefined> {
  const at = { clusterName: cluster.name, principalArn };
  const reply = await eks.find("DescribeAccessEntry", (client, options) =>
    client.send(new DescribeAccessEntryCommand(at), options),
  );
  if (reply?.accessEntry === undefined) return undefined;
  const {
    accessEntryArn: arn = "",
    type = "STANDARD",
    tags = {},
    createdAt,
    username,
    kubernetesGroups,
  } = reply.accessEntry;
  const pages = await eks.find("ListAssociatedAccessPolicies", (client, options) =>
    Array.fromAsync(paginateListAssociatedAccessPolicies({ client }, { ...at }, options)),
  );
  if (pages === undefined) return undefined;
  const policies = pages
    .flatMap(({ associatedAccessPolicies = [] }) => associatedAccessPolicies)
    .map(
      ({ policyArn = "", accessScope }) =>
        [
          policyArn,
          accessScope?.type === "cluster" ? [] : sortedSet(accessScope?.namespaces),
        ] as const,
    );
  const spec = {
    username,
    groups: sortedSet(kubernetesGroups),
    policies: Object.fromEntries(policies),
  };
  return {
    arn,
    object: eksObject(objectKind, principalArn),
    principalArn,
    type,
    tags,
    createdAt,
    spec,
  };
}

/** Whether a policy on the namespaces `has` reaches beyond `wanted`, which is undefined if it is not wanted at all. */
function exceeds(has: readonly string[], wanted: readonly string[] | undefined): boolean {
  if (wanted === undefined) return true;
  return wanted.length > 0 && (has.length === 0 || has.some((name) => !wanted.includes(name)));
}

/**
 * Touches only the policies that differ. New ones come first, so that a change leaves no gap. If IAM
 * refuses one, as it may in a rollback, what is not wanted is taken away all the same.
 */
export async function setPolicies(
  { eks, cluster }: EksRequest,
  principalArn: string,
  from: Policies,
  to: Policies,
): Promise<void> {
  const at = { clusterName: cluster.name, principalArn };
  const attach = (policyArn: string, [...namespaces]: readonly string[]): Promise<unknown> => {
    const accessScope =
      namespaces.length > 0
        ? { type: "namespace" as const, namespaces }
        : { type: "cluster" as const };
    return eks.call("AssociateAccessPolicy", (client, options) =>
      client.send(new AssociateAccessPolicyCommand({ ...at, policyArn, accessScope }), options),
    );
  };
  const detach = (policyArn: string): Promise<unknown> =>
    eks.find("DisassociateAccessPolicy", (client, options) =>
      client.send(new DisassociateAccessPolicyCommand({ ...at, policyArn }), options),
    );

  const now = { ...from };
  let denial: AwsError | undefined;
  for (const [policyArn, namespaces] of Object.entries(to)) {
    if (from[policyArn]?.join() === namespaces.join()) continue;
    try {
      await attach(policyArn, namespaces);
    } catch (error) {
      if (!(error instanceof AwsError) || error.problems[0]?.code !== "aws-denied") throw error;
      denial = error;
      continue;
    }
    // AWS does not say that associating a policy again changes its scope. The call above has at least
    // shown that IAM allows the new one.
    if (policyArn in from) await detach(policyArn).then(() => attach(policyArn, namespaces));
    now[policyArn] = namespaces;
  }
  for (const [policyArn, namespaces] of Object.entries(now))
    if (exceeds(namespaces, to[policyArn])) await detach(policyArn);
  if (denial !== undefined) throw denial;
}

function sendCreate(
  { eks, cluster }: EksRequest,
  principalArn: string,
  { username, groups }: AccessSpec,
  tags: Tags,
): Promise<unknown> {
  const kubernetesGroups = groups.length > 0 ? [...groups] : undefined;
  const input = {
    clusterName: cluster.name,
    principalArn,
    type: "STANDARD",
    username,
    kubernetesGroups,
    tags,
  };
  return eks.call("CreateAccessEntry", (client, options) =>
    client.send(new CreateAccessEntryCommand(input), options),
  );
}

export async function createEntry(
  request: EksRequest,
  principalArn: string,
  spec: AccessSpec,
  tags: Tags,
): Promise<void> {
  await sendCreate(request, principalArn, spec, tags);
  await setPolicies(request, principalArn, {}, spec.policies);
}

/**
 * Deletes the entry and makes it again, once it is known that IAM allows all of that. IAM answers
 * before EKS does, so a create that fails only because the entry exists would be allowed.
 */
export async function recreateEntry(
  request: EksRequest,
  live: AccessEntry,
  principalArn: string,
  spec: AccessSpec,
  tags: Tags,
): Promise<void> {
  await setPolicies(request, live.principalArn, live.spec.policies, spec.policies);
  await sendCreate(request, principalArn, spec, tags).catch(
    ignoreAwsErrors("ResourceInUseException"),
  );
  await deleteEntry(request, live);
  await createEntry(request, principalArn, spec, tags);
}

export async function deleteEntry(
  { eks, cluster }: EksRequest,
  { principalArn }: AccessEntry,
): Promise<void> {
  const command = new DeleteAccessEntryCommand({ clusterName: cluster.name, principalArn });
  await eks.find("DeleteAccessEntry", (client, options) => client.send(command, options));
}
