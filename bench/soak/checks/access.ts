import { EKS } from "@aws-sdk/client-eks";
import type { Placement, RolloutState } from "../../../shared/rollout/state.ts";
import { grantNames, grantsOf, guests, roleArnOf, staff } from "../release/eks.ts";
import { eksByHand, grantsIn, makeStaffAdministrators, visitor } from "../world/eks.ts";
import { idIn, isInForce, releaseNamed, termsOf } from "../world/terms.ts";
import { type EksSite, latestRelease, type World } from "../world/world.ts";
import type { Check } from "./check.ts";

/** From EKS's records: what gives access now, and is not in the latest release. */
export function undeclaredAccess(world: World): string[] {
  const declared = grantsOf(latestRelease(world).number);
  return world.eksSites.flatMap((site) =>
    grantsIn(site).flatMap((grant) =>
      declared.includes(grant) ? [] : `${site.name}: ${grant} is left`,
    ),
  );
}

/** The placement that this step of the rollout takes as done in a cluster: as passed, or as back. */
function settledBy(
  before: RolloutState,
  after: RolloutState,
  site: EksSite,
): Placement | undefined {
  const id = idIn(before, site);
  const [placement, { phase, tag, members }] = [before.placements[id], after.rollout];
  if (placement?.rollingBack) return after.placements[id]?.rollingBack ? undefined : placement;
  const hasPassed = phase === "complete" || members[id]?.verdict === "passed";
  const isNews = before.rollout.members[id]?.verdict === "soaking";
  return hasPassed && isNews && placement?.tag === tag ? placement : undefined;
}

/** Access must be gone by the time that the rollout moves on from the cluster. */
function lateWithdrawals(world: World, site: EksSite): string[] {
  return world.assignments.flatMap(({ atMs, state, grants }, at) => {
    const before = world.assignments[at - 1]?.state;
    const release = releaseNamed(world, before && settledBy(before, state, site)?.release);
    if (release === undefined) return [];
    const when = `release ${release.number} was taken as done at ${new Date(atMs).toISOString()}`;
    return (grants[site.name] ?? [])
      .filter((grant) => !grantsOf(release.number).includes(grant))
      .map((grant) => `${site.name}: ${grant} was still there when ${when}`);
  });
}

/** No function may give what the releases in force lack, or take what they all have. */
function wrongChanges(world: World, site: EksSite): string[] {
  const terms = termsOf(world, site);
  const found = world.grantChanges.flatMap(({ atMs, cluster, grant, change, by }) => {
    if (cluster !== site.name || by === undefined) return [];
    const isCalledFor = terms.some(
      (term) =>
        isInForce(term, atMs) &&
        grantsOf(term.release.number).includes(grant) === (change === "given"),
    );
    return isCalledFor ? [] : `${grant} was ${change} by ${by} at ${new Date(atMs).toISOString()}`;
  });
  if (!site.cluster.accessEntries.has(roleArnOf(visitor)))
    found.push("the access entry that a person made is gone");
  return found.map((each) => `${site.name}: ${each}`);
}

/** A client that the journal takes for a function. */
function asFunction({ stage: { aws } }: World): EKS {
  const origin = { function: "planted", chain: [] };
  const role = aws.iam.createRole(roleArnOf("planted"), {
    Statement: [{ Effect: "Allow", Action: "eks:*", Resource: "*" }],
  });
  return new EKS(aws.settings({ caller: aws.iam.startSession(role, "planted", origin) }));
}

/** Rewrites the journal, as though access had still been there when `dev` passed or was back. */
function plantLateWithdrawal({ assignments, dev }: World, ofRollback: boolean): void {
  const at = assignments.findLastIndex(({ state }, index) => {
    const before = assignments[index - 1]?.state;
    const settled = before && settledBy(before, state, dev);
    return settled !== undefined && (settled.rollingBack !== undefined) === ofRollback;
  });
  const settling = assignments[at];
  if (settling)
    assignments[at] = { ...settling, grants: { [dev.name]: guests.map(grantNames.entry) } };
}

export const noAccessOutlives: Check = {
  name: "no access outlives its declaration, or goes before it",
  violations: async (world) => [
    ...undeclaredAccess(world),
    ...world.eksSites.flatMap((site) => [
      ...lateWithdrawals(world, site),
      ...wrongChanges(world, site),
    ]),
  ],
  plants: [
    ({ stage, dev }) => makeStaffAdministrators(stage, dev),
    async (world) => plantLateWithdrawal(world, false),
    async (world) => plantLateWithdrawal(world, true),
    (world) =>
      asFunction(world).deleteAccessEntry({ clusterName: "prod", principalArn: roleArnOf(staff) }),
    ({ stage }) =>
      eksByHand(stage).deleteAccessEntry({ clusterName: "dev", principalArn: roleArnOf(visitor) }),
  ],
};
