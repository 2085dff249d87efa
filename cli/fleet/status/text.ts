import { fleetTag } from "../../../shared/contracts/names.ts";
import type { Overview } from "../../../shared/status/overview.ts";
import type { ClusterView, FunctionView } from "../../../shared/status/cluster-view.ts";
import type { Liveness } from "../../../shared/contracts/liveness.ts";
import { hasCapability } from "../../../shared/contracts/wiring.ts";
import { describeObject } from "../../../shared/kube/object.ts";
import { describeProblem } from "../../../shared/problem.ts";
import type { RolloutProgress } from "../../../shared/rollout/progress.ts";
import type { Deferral } from "../../../shared/rollout/waiting.ts";
import type { UpgradeProgress } from "../../../shared/upgrade/rollout/progress.ts";
import { commitSuffix, counted, shortTime } from "../../../shared/wording.ts";
import { isRegistered } from "../../../shared/config/selector.ts";
import { deferralLines, describeFailure } from "../../rollout/text.ts";
import { paint, problemLine, type Style } from "../../terminal.ts";
import { resultOf, summaryOf } from "../../upgrade/wording.ts";
import { age } from "../age.ts";
import { labeller } from "../pick-cluster.ts";
import { type Cell, table } from "../../table.ts";
import { describeSuspension, suspensionsOn } from "./suspensions.ts";
import {
  type UnitView,
  reportedUnitsOf,
  countsOf,
  rowFactsOf,
  noteOn,
  sinceOf,
} from "./summary.ts";
import { type Tone, toneOf } from "./tones.ts";

const styles: Readonly<Record<Tone, Style>> = {
  good: "green",
  paused: "cyan",
  busy: "yellow",
  unknown: "magenta",
  bad: "red",
};

const word = (text: string): Cell => ({ text, style: styles[toneOf(text)] });
const span = (at: string | undefined, now: Date): string => (at ? age(at, now) : "-");
const ago = (at: string | undefined, now: Date): string => (at ? `${age(at, now)} ago` : "never");

export function fleetHeading(
  fleet: string,
  { release }: Overview,
  { rollout, upgrade }: { readonly rollout?: RolloutProgress; readonly upgrade?: UpgradeProgress },
  now: Date,
): string[] {
  return [
    `Fleet ${fleet}: release ${release.id}${commitSuffix(release)}, deployed ${ago(release.activatedAt, now)}`,
    ...(rollout && rollout.phase !== "complete" ? [`${rollout.summary}.`] : []),
    ...causeLines(rollout),
    ...(upgrade && resultOf(upgrade) !== "upgraded" ? upgradeLines(upgrade) : []),
    "",
  ];
}

function upgradeLines(upgrade: UpgradeProgress): string[] {
  return [
    `Upgrade to ${upgrade.round.release}. ${summaryOf(upgrade)}. For details: trueup upgrade status`,
    ...causeLines(upgrade.round),
  ];
}

function causeLines(progress: RolloutProgress | undefined): string[] {
  return progress?.failures.slice(0, 1).map((each) => `Cause: ${describeFailure(each)}`) ?? [];
}

export function clusterTable(
  fleet: string,
  overview: Overview,
  now: Date,
  deferrals: readonly Deferral[] = [],
): string[] {
  const { clusters, problems, warnings, suspensions } = overview;
  const label = labeller(clusters);
  const counts = [...Map.groupBy(clusters, ({ state }) => state)].map(
    ([state, all]) => `${all.length} ${state}`,
  );
  const firstWithProblem = clusters.find(
    ({ state, health, functions }) =>
      state !== "in-sync" ||
      (health !== "healthy" && functions.some((each) => hasCapability(each, "goes-in-waves"))),
  );
  const hint = firstWithProblem ? ` For details: trueup status ${label(firstWithProblem)}` : "";
  const rows = clusters.map((cluster) => {
    const { since, checkedAt, release } = rowFactsOf(cluster);
    return [
      label(cluster),
      cluster.region,
      word(cluster.state),
      span(since, now),
      word(cluster.health),
      release?.slice(0, 8) ?? "-",
      ago(checkedAt, now),
      noteOn(cluster, suspensionsOn(cluster, suspensions)),
    ];
  });
  const heading = ["CLUSTER", "REGION", "STATE", "FOR", "HEALTH", "RELEASE", "CHECKED", "NOTE"];
  return paragraphs([
    clusters.length === 0
      ? [`No clusters. Tag one with ${fleetTag}=${fleet}.`]
      : [...table([heading, ...rows]), "", `${counts.join(", ")}.${hint}`],
    suspensions.map((each) => describeSuspension(each, clusters, now)),
    deferralLines(deferrals),
    problems.map((problem) => problemLine("problem", problem)),
    warnings.map((warning) => problemLine("warning", warning)),
  ]);
}

export function clusterLines(
  cluster: ClusterView,
  overview: Overview,
  now: Date,
  deferrals: readonly Deferral[] = [],
): string[] {
  const { arn, version, eksStatus, liveness, functions } = cluster;
  const units = functions.flatMap(reportedUnitsOf);
  const functionRows = functions.map((each) => [
    each.name,
    word(each.state),
    span(sinceOf(each, liveness), now),
    each.lastPass?.release.slice(0, 8) ?? "-",
    ago(each.lastPass?.checkedAt, now),
  ]);
  return paragraphs([
    [
      `${arn}: Kubernetes ${version || "unknown"}${isRegistered(cluster) ? "" : `, ${eksStatus}`}`,
      ...(liveness ? [heartbeatLine(liveness, now)] : []),
      ...deferralLines(deferrals),
      ...suspensionsOn(cluster, overview.suspensions).map((each) =>
        describeSuspension(each, overview.clusters, now),
      ),
    ],
    table([["FUNCTION", "STATE", "FOR", "RELEASE", "CHECKED"], ...functionRows]),
    ...functions.map(unitTable),
    functions.flatMap(conditionLines),
    functions.flatMap(problemLines),
    units.flatMap(healthLines),
    units.some(({ sync }) => sync === "drifted") ? ["To see what differs: trueup plan"] : [],
  ]);
}

function heartbeatLine({ state, cause, since, heardAt, nodes }: Liveness, now: Date): string {
  const facts = [
    `${state}${since ? ` for ${age(since, now)}` : ""}${cause ? ` (${cause})` : ""}`,
    `last heard ${ago(heardAt, now)}`,
    ...(nodes?.total ? [`${nodes.total - nodes.silent} of ${nodes.total} nodes report`] : []),
  ];
  return `Heartbeat: ${facts.join(", ")}`;
}

/** One function's units, under the function's name. */
function unitTable(owner: FunctionView): string[] {
  const units = reportedUnitsOf(owner);
  if (units.length === 0) return [];
  const hasVersions = units.some(({ version }) => version !== undefined);
  return table([
    [owner.name.toUpperCase(), "SYNC", "HEALTH", ...(hasVersions ? ["VERSION"] : []), "OBJECTS"],
    ...units.map((each) => [
      each.name,
      word(each.sync),
      word(each.health),
      ...(hasVersions ? [each.version ?? "-"] : []),
      countsOf(each),
    ]),
  ]);
}

/** Liveness has its own line. The conditions of a stale or unknown function are left out. */
function conditionLines(owner: FunctionView): string[] {
  const { name, state, lastPass } = owner;
  if (hasCapability(owner, "reports-liveness") || state === "stale" || state === "unknown")
    return [];
  return (lastPass?.conditions ?? []).map(
    ({ type, status, reason }) => `${name}: ${type} is ${status}${reason ? ` (${reason})` : ""}`,
  );
}

function problemLines({ name, lastPass }: FunctionView): string[] {
  const { problems = [], warnings = [], omitted } = lastPass ?? {};
  return [
    ...problems.map((each) => `${paint("red", `${name}:`)} ${describeProblem(each)}`),
    ...warnings.map((each) => `${paint("yellow", `${name}, warning:`)} ${describeProblem(each)}`),
    ...(omitted ? [`${name}: and ${omitted} more`] : []),
  ];
}

/** Lists unhealthy objects only. Those that are out of sync or on hold are in `problemLines`. */
function healthLines({ name, objectProblems, omitted, restarts = [] }: UnitView): string[] {
  return [
    ...objectProblems
      .filter(({ state }) => state === "progressing" || state === "failed")
      .map(({ object, state, cause }) => `${describeObject(object)} is ${state}: ${cause}`),
    ...(omitted ? [`and ${counted(omitted, "older problem")}`] : []),
    ...restarts.map(
      ({ object, at, cause }) =>
        `${describeObject(object)} restarted at ${shortTime(at)}: ${cause}`,
    ),
  ].map((line) => `${name}: ${line}`);
}

function paragraphs(all: readonly (readonly string[])[]): string[] {
  return all
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index > 0 ? ["", ...lines] : lines));
}
