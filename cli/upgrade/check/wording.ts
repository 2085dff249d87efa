import { isRegistered } from "../../../shared/config/selector.ts";
import { type Finding, isMendable, severities } from "../../../shared/upgrade/checks/finding.ts";
import type { Support } from "../../../shared/upgrade/checks/support.ts";
import type { Verdict } from "../../../shared/upgrade/readiness.ts";
import { counted } from "../../../shared/wording.ts";
import type { ClusterReadiness, Report } from "./report.ts";

export const verdictWords: Readonly<Record<Verdict, string>> = {
  "not-ready": "not ready",
  unknown: "unknown",
  ready: "ready",
  "up-to-date": "up to date",
};

export const headings = [
  "Cluster",
  "Version",
  "Target",
  "Standard support",
  "Extended support",
  "Verdict",
];

const dollars = (amount: number): string => `$${amount.toLocaleString("en-US")}`;

/** When standard support ends, and what follows. */
export function supportCells(region: string, support: Support | undefined): [string, string] {
  if (isRegistered({ region })) return ["-", "-"];
  if (support === undefined) return ["unknown", "unknown"];
  const { phase, policy, endOfStandardSupport, endOfExtendedSupport } = support;
  const standard = `${phase === "standard" ? "until" : "ended"} ${endOfStandardSupport.slice(0, 10)}`;
  const cost = `${dollars(support.extraDollarsPerMonth)} a month`;
  const end = endOfExtendedSupport.slice(0, 10);
  if (policy === "STANDARD") return [standard, "off: EKS upgrades it"];
  if (phase === "standard") return [standard, `will cost ${cost}`];
  return [standard, phase === "extended" ? `costs ${cost}, until ${end}` : `ended ${end}`];
}

/** A cluster's row under `headings`, but for its verdict. */
export function cellsOf({ label, version, target, region, support }: ClusterReadiness): string[] {
  return [label, version || "unknown", target || "-", ...supportCells(region, support)];
}

export function summaryOf({ clusters }: Report): string {
  const counts = Object.entries(verdictWords).flatMap(([verdict, word]) => {
    const { length } = clusters.filter((each) => each.verdict === verdict);
    return length > 0 ? `${length} ${word}` : [];
  });
  const paying = clusters.flatMap(({ support }) =>
    support && support.phase !== "standard" ? support.extraDollarsPerMonth : [],
  );
  const total = paying.reduce((sum, each) => sum + each, 0);
  const cost = total > 0 ? ` Extended support now costs ${dollars(total)} a month.` : "";
  return `${counted(clusters.length, "cluster")}${counts.length > 0 ? `: ${counts.join(", ")}` : ""}.${cost}`;
}

export function fixOf(finding: Finding): string {
  if (!isMendable(finding)) return finding.fix;
  const condition =
    finding.category === "add-on-update"
      ? ", but only if `addons` has it with the version `default` or `latest`"
      : "";
  return `${finding.fix}. An upgrade by trueup does this itself${condition}`;
}

export interface SharedFinding {
  readonly finding: Finding;
  /** The labels of the clusters that have it. */
  readonly clusters: readonly string[];
}

/** Each finding once, however many clusters have it. The most severe come first. */
export function sharedFindings({ clusters }: Report): SharedFinding[] {
  const all = clusters.flatMap(({ label, findings }) =>
    findings.map((finding) => ({ label, finding })),
  );
  const shared = [...Map.groupBy(all, ({ finding }) => JSON.stringify(finding)).values()].flatMap(
    (same) =>
      same
        .slice(0, 1)
        .map(({ finding }) => ({ finding, clusters: same.map(({ label }) => label) })),
  );
  return severities.flatMap((wanted) =>
    shared.filter(({ finding }) => finding.severity === wanted),
  );
}
