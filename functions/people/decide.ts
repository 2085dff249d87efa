import type { Desired, EksRequest, Step, Subject } from "../../shared/eks/driver.ts";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { roleNameOf } from "../../shared/eks/roles.ts";
import { canonicalJson } from "../../shared/json.ts";
import {
  type AccessEntry,
  type AccessSpec,
  createEntry,
  recreateEntry,
  type Policies,
  setPolicies,
} from "./access-entry.ts";
import { policyArnOf } from "./names.ts";
import type { Principal } from "./principal.ts";
import type { AccessEntryEntry } from "./settings.ts";

export interface DesiredAccess extends Desired {
  readonly principal: Principal;
  readonly spec: AccessSpec;
}

/** EKS makes the creator's entry together with the cluster, minutes before anyone else can make one. */
const withClusterMs = 60_000;

/**
 * EKS does not mark the entry of a cluster's creator. If the cluster began without access entries, it
 * is made when they are turned on, so any untagged administrator's entry may be it.
 */
export function mayBeCreators(
  { cluster }: Pick<EksRequest, "cluster">,
  { createdAt, tags, spec }: AccessEntry,
): boolean {
  if (ownerTags.fleet in tags) return false;
  const isAdmin =
    spec.policies[policyArnOf(cluster.partition, "AmazonEKSClusterAdminPolicy")]?.length === 0;
  const isAsOld =
    createdAt !== undefined && createdAt.getTime() - Date.parse(cluster.createdAt) < withClusterMs;
  return isAsOld || (isAdmin && Object.keys(tags).length === 0);
}

/** The step for an entry that trueup must never touch: a node's, one of its own functions', or the creator's. */
export function untouchable(
  request: EksRequest,
  live: AccessEntry,
  desired?: DesiredAccess,
): Step | undefined {
  const refuse = (what: string, fix: string): Step => ({
    state: "blocked",
    problem: { code: "protected-access-entry", what, fix },
  });
  if (live.type !== "STANDARD")
    return refuse(
      `the role has an entry of type ${live.type}, with which nodes join`,
      "Let people in with another role",
    );
  if (roleNameOf(live.principalArn).startsWith("trueup-"))
    return refuse("it is the entry of one of trueup's functions", "Use another role");
  if (!mayBeCreators(request, live)) return undefined;
  const what =
    "it may be the entry of the cluster's creator, which trueup never changes or removes";
  const fix =
    "To have trueup manage this role, delete the entry by hand while another administrator has access";
  return canonicalJson(live.spec) === canonicalJson(desired?.spec)
    ? { state: "unchanged", warnings: [{ code: "protected-access-entry", what, fix }] }
    : refuse(`${what}, and it gives other rights than are declared`, fix);
}

function describePolicies(policies: Policies): string {
  const each = Object.entries(policies).map(
    ([arn, namespaces]) =>
      roleNameOf(arn) + (namespaces.length > 0 ? ` in ${namespaces.join(", ")}` : ""),
  );
  return each.sort().join(" and ") || "no policy";
}

const describeGroups = ({ groups }: AccessSpec): string =>
  groups.length > 0 ? `groups ${groups.join(", ")}` : "no groups";

export async function decideAccess(
  request: EksRequest,
  {
    desired: { principal, spec },
    live,
    tags,
    isAdopted,
    askConsent,
  }: Subject<AccessEntryEntry, DesiredAccess, AccessEntry>,
): Promise<Step> {
  if (live === undefined)
    return {
      state: "created",
      reason: `${describePolicies(spec.policies)}, ${describeGroups(spec)}`,
      write: () => createEntry(request, principal.arn, spec, tags),
    };

  const isStale =
    principal.createdAt !== undefined &&
    live.createdAt !== undefined &&
    live.createdAt < principal.createdAt;
  const [before, after] = [describePolicies(live.spec.policies), describePolicies(spec.policies)];
  const replacing = [
    isStale && "it was made for an earlier role of the same name, and so lets no one in",
    describeGroups(live.spec) !== describeGroups(spec) &&
      `${describeGroups(live.spec)} to ${describeGroups(spec)}`,
    live.spec.username !== spec.username && `username ${live.spec.username} to ${spec.username}`,
  ].filter(Boolean);
  const reason = [...replacing, ...(before === after ? [] : [`${before} to ${after}`])].join("; ");
  if (replacing.length > 0) {
    // A new role under an old name may be someone else's.
    const refusal =
      (isAdopted || isStale) &&
      askConsent("recreate", `it has to be deleted and made again: ${reason}`);
    if (refusal) return { ...refusal, reason };
    return {
      state: "recreated",
      reason,
      write: () => recreateEntry(request, live, principal.arn, spec, tags),
    };
  }
  if (before === after) return { state: "unchanged" };
  return {
    state: "updated",
    reason,
    write: () => setPolicies(request, live.principalArn, live.spec.policies, spec.policies),
  };
}
