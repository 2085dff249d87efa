import type { Release } from "./flaws.ts";
import { home, namespace } from "./names.ts";

/** Both run on either minor, so an upgrade leaves them alone. */
export const dnsVersions = { sound: "v1.12.1-eksbuild.2", degraded: "v1.12.4-eksbuild.1" };

/** Each release lets in one guest and gives one worker its role, and takes that from the others. */
const turns = [0, 1, 2];
export const guests = turns.map((turn) => `guest-${turn}`);
export const workers = turns.map((turn) => `worker-${turn}`);
export const staff = "staff";
export const [view, edit] = ["AmazonEKSViewPolicy", "AmazonEKSEditPolicy"];

export const roleArnOf = (name: string): string => `arn:aws:iam::${home.account}:role/${name}`;

const staffMayEdit = (release: number): boolean => release % 2 === 0;

/** Each thing that gives access has a name, so that declared and live ones can be compared. */
export const grantNames = {
  entry: (role: string): string => `the access entry of ${role}`,
  policy: (role: string, policy: string): string => `${policy} of ${role}`,
  identity: (role: string): string => `the pod identity of ${role}`,
};

/** The access that a release declares in each EKS cluster. */
export function grantsOf(release: number): string[] {
  const turn = release % turns.length;
  return [
    ...[staff, `guest-${turn}`].flatMap((role) => [
      grantNames.entry(role),
      grantNames.policy(role, view),
    ]),
    ...(staffMayEdit(release) ? [grantNames.policy(staff, edit)] : []),
    grantNames.identity(`worker-${turn}`),
  ];
}

/** Each release has other values, so each updates the add-on. */
export function dnsOf({ number, flaw }: Release): { version: string; values: object } {
  const version = flaw === "degraded add-on" ? dnsVersions.degraded : dnsVersions.sound;
  return { version, values: { replicaCount: number + 1 } };
}

/** What has left is listed as retired, so that IAM lets a rollback bring it back. */
export function eksSectionsOf(release: Release): object {
  const clusters = "env";
  const isRetired = (turn: number): boolean => turn !== release.number % turns.length;
  const ofStaff = { name: staff, role: roleArnOf(staff), clusters, policy: view };
  const mayEdit = staffMayEdit(release.number);
  return {
    addons: [
      { name: "eks-pod-identity-agent", clusters },
      { name: "coredns", clusters, ...dnsOf(release) },
      // The upgrade moves the first after the control plane, and the second before it.
      { name: "kube-proxy", clusters },
      { name: "metrics-server", clusters: "env=dev" },
    ],
    podIdentities: workers.map((name, turn) => ({
      name,
      clusters,
      namespace,
      serviceAccount: name,
      role: roleArnOf(name),
      retired: isRetired(turn),
    })),
    accessEntries: [
      { ...ofStaff, retired: mayEdit },
      { ...ofStaff, retired: !mayEdit, policies: [{ policy: edit, namespaces: [namespace] }] },
      ...guests.map((name, turn) => ({
        name,
        clusters,
        role: roleArnOf(name),
        policy: view,
        retired: isRetired(turn),
      })),
    ],
  };
}
