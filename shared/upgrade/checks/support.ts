import { paginateDescribeClusterVersions } from "@aws-sdk/client-eks";
import type { Cluster } from "../../contracts/cluster.ts";
import { TrueupError } from "../../problem.ts";
import { minorOf } from "../../versions.ts";
import { counted } from "../../wording.ts";
import type { Checked, Finding } from "./finding.ts";
import type { AskEks, Upgrade } from "./subject.ts";

/** A minor version that EKS offers or has offered. The times are in ISO 8601. */
export interface OfferedVersion {
  readonly version: string;
  readonly endOfStandardSupport: string;
  readonly endOfExtendedSupport: string;
}

export interface Support extends Omit<OfferedVersion, "version"> {
  readonly phase: "standard" | "extended" | "ended";
  /** With `STANDARD`, EKS upgrades the cluster by itself when standard support ends. */
  readonly policy: "STANDARD" | "EXTENDED";
  /** What extended support adds, or will add, to the cluster's price. */
  readonly extraDollarsPerMonth: number;
}

/** AWS's list price of a cluster goes from $0.10 to $0.60 an hour, and a month has 730 hours. */
const extendedDollarsPerMonth = 365;
/** How long before the end of standard support people are first told of it. */
export const warningDays = 90;

/** Oldest first. */
export async function readOfferedVersions(ask: AskEks): Promise<OfferedVersion[]> {
  const pages = await ask("DescribeClusterVersions", (client, options) =>
    Array.fromAsync(paginateDescribeClusterVersions({ client }, { includeAll: true }, options)),
  );
  return pages
    .flatMap(({ clusterVersions = [] }) => clusterVersions)
    .flatMap(({ clusterVersion, endOfStandardSupportDate, endOfExtendedSupportDate }) =>
      clusterVersion && endOfStandardSupportDate && endOfExtendedSupportDate
        ? {
            version: clusterVersion,
            endOfStandardSupport: endOfStandardSupportDate.toISOString(),
            endOfExtendedSupport: endOfExtendedSupportDate.toISOString(),
          }
        : [],
    )
    .sort((a, b) => minorOf(a.version) - minorOf(b.version));
}

/** Zero or less once the time has come. */
export function daysUntil(at: string, now: Date): number {
  return Math.ceil((Date.parse(at) - now.getTime()) / 86_400_000);
}

/** Undefined if EKS gives no dates for the cluster's version. */
export function supportOf(
  { version, supportType }: Pick<Cluster, "version" | "supportType">,
  offered: readonly OfferedVersion[],
  now: Date,
): Support | undefined {
  const own = offered.find((each) => each.version === version);
  if (own === undefined) return undefined;
  const { endOfStandardSupport, endOfExtendedSupport } = own;
  const isAhead = (at: string): boolean => daysUntil(at, now) > 0;
  const afterwards = isAhead(endOfExtendedSupport) ? "extended" : "ended";
  return {
    phase: isAhead(endOfStandardSupport) ? "standard" : afterwards,
    endOfStandardSupport,
    endOfExtendedSupport,
    policy: supportType ?? "EXTENDED",
    extraDollarsPerMonth: supportType === "STANDARD" ? 0 : extendedDollarsPerMonth,
  };
}

/** Says what ends when, and what that costs these many clusters, which all have this support. */
export function describeSupport(support: Support, now: Date, clusters = 1): string {
  const when = (at: string): string => {
    const days = daysUntil(at, now);
    const day = at.slice(0, 10);
    return days > 0 ? `ends on ${day}, in ${counted(days, "day")}` : `ended on ${day}`;
  };
  const standard = `standard support ${when(support.endOfStandardSupport)}`;
  const extended = when(support.endOfExtendedSupport);
  const cost = `$${(support.extraDollarsPerMonth * clusters).toLocaleString("en-US")} more a month`;
  const forced = "EKS may upgrade the control plane at any time";
  if (support.policy === "STANDARD") return `${standard}, and from then on ${forced}`;
  if (support.phase === "standard") return `${standard}, and extended support will cost ${cost}`;
  if (support.phase === "ended") return `extended support ${extended}, so ${forced}`;
  return `${standard}. Extended support costs ${cost}, and ${extended}`;
}

/** Names the first later version that is not about to leave standard support itself. */
export function supportAdvice(
  version: string,
  offered: readonly OfferedVersion[],
  now: Date,
): string {
  const lasting = offered.find(
    (each) =>
      minorOf(each.version) > minorOf(version) &&
      daysUntil(each.endOfStandardSupport, now) > warningDays,
  );
  return `Upgrade to ${lasting ? `${lasting.version} or later` : "the newest version"}`;
}

export function checkSupport(
  { cluster, steps }: Upgrade,
  offered: readonly OfferedVersion[],
  now: Date,
): Checked<Support> {
  const support = supportOf(cluster, offered, now);
  if (support === undefined) {
    throw new TrueupError({
      code: "version-not-listed",
      where: `Kubernetes ${cluster.version}`,
      what: "EKS gives no dates of support for this version",
      fix: "Compare with `aws eks describe-cluster-versions --include-all`",
    });
  }
  const findings: Finding[] = [];
  const missing = steps.find((step) => !offered.some(({ version }) => version === step));
  if (missing !== undefined) {
    findings.push({
      name: `version/${missing}`,
      severity: "error",
      category: "version",
      code: "version-not-offered",
      where: `Kubernetes ${missing}`,
      what: "EKS does not offer this version",
      fix: `Choose a version up to ${offered.at(-1)?.version}`,
    });
  }
  if (daysUntil(support.endOfStandardSupport, now) <= warningDays) {
    findings.push({
      name: "support",
      severity: "warning",
      category: "version",
      code: support.phase === "standard" ? "support-ending" : "support-ended",
      where: `Kubernetes ${cluster.version}`,
      what: describeSupport(support, now),
      fix: supportAdvice(cluster.version, offered, now),
    });
  }
  return { facts: support, findings };
}
