import type { Desired, EksRequest, Step, Subject } from "../../shared/eks/driver.ts";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { roleNameOf } from "../../shared/eks/roles.ts";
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

function isAsOld({ cluster }: Pick<EksRequest, "cluster">, { createdAt }: AccessEntry): boolean {
  return (
    createdAt !== undefined && createdAt.getTime() - Date.parse(cluster.createdAt) < withClusterMs
  );
}

/**
 * EKS does not mark the entry of a cluster's creator. If the cluster began without access entries, it
 * is made when they are turned on, so any untagged administrator's entry may be it.
 */
export function mayBeCreators(request: Pick<EksRequest, "cluster">, live: AccessEntry): boolean {
  const { tags, spec } = live;
  if (ownerTags.fleet in tags) return false;
  const admin = policyArnOf(request.cluster.partition, "AmazonEKSClusterAdminPolicy");
  const isAdmin = spec.policies[admin]?.length === 0;
  return isAsOld(request, live) || (isAdmin && Object.keys(tags).length === 0);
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
  const fix = isAsOld(request, live)
    ? "To have trueup manage this role, delete the entry by hand while another administrator has access"
    : "If it is not the creator's, give the entry any tag, and trueup can adopt it";
  const what =
    "it may be the entry of the cluster's creator, which trueup never changes or removes";
  if (desired === undefined) return refuse(what, fix);
  const { ofEntry, ofPolicies } = changesBetween(live.spec, desired.spec);
  const changes = [...ofEntry, ...ofPolicies].join("; ");
  return changes === ""
    ? { state: "unchanged", warnings: [{ code: "protected-access-entry", what, fix }] }
    : refuse(`${what}, and the config would change it (${changes})`, fix);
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

/** The changes of the entry itself take a new entry, and those of its policies do not. */
function changesBetween(
  live: AccessSpec,
  wanted: AccessSpec,
): { readonly ofEntry: string[]; readonly ofPolicies: string[] } {
  const change = (before?: string, after?: string, label = ""): string[] =>
    before === after ? [] : [`${label}${before} to ${after}`];
  return {
    ofEntry: [
      ...change(describeGroups(live), describeGroups(wanted)),
      ...change(live.username, wanted.username, "username "),
    ],
    ofPolicies: change(describePolicies(live.policies), describePolicies(wanted.policies)),
  };
}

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
  const { ofEntry, ofPolicies } = changesBetween(live.spec, spec);
  const replacing = [
    ...(isStale ? ["it was made for an earlier role of the same name, and so lets no one in"] : []),
    ...ofEntry,
  ];
  const reason = [...replacing, ...ofPolicies].join("; ");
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
  if (ofPolicies.length === 0) return { state: "unchanged" };
  return {
    state: "updated",
    reason,
    write: () => setPolicies(request, live.principalArn, live.spec.policies, spec.policies),
  };
}
