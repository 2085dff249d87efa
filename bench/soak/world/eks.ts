import { EKS } from "@aws-sdk/client-eks";
import { policyArnOf } from "../../../test/stage/aws/eks/access-entries.ts";
import { podsPrincipal } from "../../../test/stage/aws/eks/pod-identities.ts";
import type { Stage } from "../../../test/stage/stage.ts";
import { dnsVersions, grantNames, guests, roleArnOf, staff, workers } from "../release/eks.ts";
import { home } from "../release/names.ts";
import type { EksSite } from "./world.ts";

/** A role that someone lets in by hand, and that no release names. */
export const visitor = "visitor";

/** Makes the roles that releases name, and has EKS take seconds where it would take minutes. */
export function prepareEks({ aws: { eks, iam } }: Stage): void {
  for (const name of [staff, visitor, ...guests]) iam.addRole({ name });
  for (const name of workers) iam.addRole({ name, trusts: podsPrincipal });
  const quick = { statusMs: 2_000, insightsMs: 5_000, addonMs: 8_000, nodeMs: 5_000 };
  Object.assign(eks.delays, { ...quick, controlPlaneMs: 15_000 });
  eks.appliesAddons = false;
  eks.emitsEvents = true;
  eks.addonVersion("coredns", dnsVersions.degraded).degradesAfterMs = 0;
}

/** An administrator's client, whose calls meet no faults. */
export const eksByHand = ({ aws }: Stage): EKS => new EKS({ ...aws.settings(), maxAttempts: 1 });

export async function admitVisitor(stage: Stage, { name }: EksSite): Promise<void> {
  await eksByHand(stage).createAccessEntry({ clusterName: name, principalArn: roleArnOf(visitor) });
}

export async function makeStaffAdministrators(stage: Stage, { name }: EksSite): Promise<void> {
  await eksByHand(stage).associateAccessPolicy({
    clusterName: name,
    principalArn: roleArnOf(staff),
    policyArn: policyArnOf("AmazonEKSClusterAdminPolicy", home.region),
    accessScope: { type: "cluster" },
  });
}

const nameIn = (arn: string): string => arn.replace(/.*\//, "");

/** From EKS's own records: the access that the roles which releases name have now. */
export function grantsIn({ cluster }: EksSite): string[] {
  const ofPeople = [staff, ...guests].flatMap((role) => {
    const entry = cluster.accessEntries.get(roleArnOf(role));
    if (entry === undefined) return [];
    const policies = [...entry.policies.keys()].map((arn) => grantNames.policy(role, nameIn(arn)));
    return [grantNames.entry(role), ...policies];
  });
  const roles = [...cluster.podIdentities.values()].map(({ roleArn }) => nameIn(roleArn));
  return [...ofPeople, ...roles.map(grantNames.identity)];
}
