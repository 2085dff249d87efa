import { DescribeInsightCommand, type Insight, paginateListInsights } from "@aws-sdk/client-eks";
import pMap from "p-map";
import { minorOf } from "../../versions.ts";
import { listed, shortTime } from "../../wording.ts";
import type { AddOn } from "./add-ons.ts";
import type { Finding, Severity } from "./finding.ts";
import { type AskEks, concurrency, type Upgrade } from "./subject.ts";

/** EKS refreshes insights once a day, so one of this age has missed a refresh. */
const staleAfterMs = 2 * 86_400_000;
const severities: Readonly<Record<string, Severity>> = { ERROR: "error", WARNING: "warning" };

const isPassing = ({ insightStatus }: Insight): boolean => insightStatus?.status === "PASSING";

/** EKS's insights into the versions that lie ahead, with the details of those that do not pass. */
export async function readInsights({ cluster, steps }: Upgrade, ask: AskEks): Promise<Insight[]> {
  if (steps.length === 0) return [];
  const clusterName = cluster.name;
  const filter = { categories: ["UPGRADE_READINESS" as const] };
  const pages = await ask("ListInsights", (client, options) =>
    Array.fromAsync(paginateListInsights({ client }, { clusterName, filter }, options)),
  );
  const relevant = pages
    .flatMap(({ insights = [] }) => insights)
    .filter(({ kubernetesVersion: of }) => !of || steps.includes(`1.${minorOf(of)}`));
  async function detailed(summary: Insight): Promise<Insight> {
    if (isPassing(summary)) return summary;
    const command = new DescribeInsightCommand({ clusterName, id: summary.id });
    const { insight } = await ask("DescribeInsight", (eks, options) => eks.send(command, options));
    return { ...summary, ...insight };
  }
  return pMap(relevant, detailed, { concurrency });
}

/** `installed` are the add-ons, with the updates that another check has found them to need. */
export function judgeInsights(
  upgrade: Upgrade,
  insights: readonly Insight[],
  installed: readonly AddOn[],
  now: Date,
): Finding[] {
  const { name, region } = upgrade.cluster;
  const refresh = `aws eks start-insights-refresh --cluster-name ${name} --region ${region}`;
  return [
    ...insights.flatMap((each) => (isPassing(each) ? [] : findingOf(each, installed, refresh))),
    ...gapsIn(upgrade, insights, refresh, now),
  ];
}

function findingOf(insight: Insight, installed: readonly AddOn[], refresh: string): Finding {
  const { name = insight.id ?? "", insightStatus, recommendation, resources = [] } = insight;
  const { deprecationDetails = [], addonCompatibilityDetails: addOns = [] } =
    insight.categorySpecificSummary ?? {};
  const status = insightStatus?.status ?? "UNKNOWN";
  const affected = resources
    .filter((each) => each.insightStatus?.status !== "PASSING")
    .flatMap(({ kubernetesResourceUri, arn }) => kubernetesResourceUri ?? arn ?? []);
  const callers = deprecationDetails.flatMap(({ usage, clientStats = [] }) =>
    clientStats.map(({ userAgent, lastRequestTime: at }) =>
      [`${userAgent} calls ${usage}`, at && `(last at ${shortTime(at.toISOString())})`].join(" "),
    ),
  );
  const unfit = addOns.flatMap(({ name: listedName, compatibleVersions }) => {
    const addOn = installed.find((each) => each.name === listedName);
    return addOn && compatibleVersions?.includes(addOn.version) ? [] : [addOn];
  });
  const isMended = unfit.length > 0 && unfit.every((each) => each?.update !== undefined);
  return {
    name: `insight/${(name.toLowerCase().match(/[a-z\d.]+/g) ?? []).join("-")}`,
    severity: severities[status] ?? "unknown",
    category: isMended ? "add-on-update" : "insight",
    code: "insight-not-passing",
    where: `EKS insight "${name}"`,
    what: sentences(
      `its status is ${status}`,
      insightStatus?.reason,
      callers.length > 0 ? listed(callers) : affected.length > 0 && `It names ${listed(affected)}`,
    ),
    fix: sentences(
      recommendation ?? "Read the insight in the EKS console",
      `Then run \`${refresh}\``,
      callers.length > 0 && "EKS goes on counting a call for 30 days after it was made",
    ),
  };
}

function sentences(...parts: readonly (string | false | undefined)[]): string {
  return parts.flatMap((part) => (part ? part.trim().replace(/\.$/, "") : [])).join(". ");
}

/** Insights that are absent or old say nothing, even if none of them fails. */
function gapsIn(
  { steps: [next, later] }: Upgrade,
  insights: readonly Insight[],
  refresh: string,
  now: Date,
): Finding[] {
  const gap = (
    name: string,
    what: string,
    fix = `Run \`${refresh}\`, and check again`,
  ): Finding => ({
    name: `insights/${name}`,
    severity: "unknown",
    category: "insight",
    code: `insights-${name}`,
    where: "EKS insights",
    what,
    fix,
  });
  if (next === undefined) return [];
  const gaps: Finding[] = [];
  if (
    !insights.some(({ kubernetesVersion = next }) => minorOf(kubernetesVersion) === minorOf(next))
  )
    gaps.push(gap("missing", `EKS has none yet about the upgrade to ${next}`));
  const isFresh = ({ lastRefreshTime }: Insight): boolean =>
    now.getTime() - (lastRefreshTime?.getTime() ?? 0) < staleAfterMs;
  if (!insights.every(isFresh))
    gaps.push(gap("stale", "some have not been refreshed for two days"));
  if (later !== undefined) {
    const what = `EKS judges one version ahead, so it has not judged the upgrade to ${later}`;
    gaps.push(gap("ahead", what, `Check again once the cluster runs ${next}`));
  }
  return gaps;
}
