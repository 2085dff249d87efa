import { describeStep, isUpgraded, type UpgradeReport } from "../../contracts/upgrade.ts";
import type { Problem } from "../../problem.ts";
import type { Deployment } from "../../release/deployment.ts";
import type { ClusterFacts } from "../../rollout/facts.ts";
import { progressOf, type RolloutProgress } from "../../rollout/progress.ts";
import { readFacts } from "../../rollout/read-facts.ts";
import type { Upgrade } from "../../rollout/state.ts";
import { readState } from "../../rollout/store.ts";
import type { Fleet } from "../../store/fleet.ts";
import { upgradesIn } from "../settings.ts";
import { upgradeOf } from "./actions.ts";
import { factsForUpgrade, restraintOn, type Scene } from "./evidence.ts";
import { currentReport, readReports } from "./reports.ts";

export interface ClusterStanding {
  readonly id: string;
  readonly name: string;
  readonly version: string;
  /** The oldest version among its kubelets and managed node groups. */
  readonly oldestNode?: string;
  /** `upgraded` takes a report that nothing trails. A cluster that has not reported is `unknown`. */
  readonly state:
    | "upgraded"
    | "pending"
    | "upgrading"
    | "soaking"
    | "failed"
    | "skipped"
    | "going-back"
    | "unknown";
  /** What it is doing or waiting for. */
  readonly step?: string;
  /** The id of the update that is running in EKS. */
  readonly update?: string;
  readonly soaksUntil?: string;
  /** The version that its charts and add-ons are held at, if its control plane has left that. */
  readonly heldAt?: string;
  /** What stopped it, and the nodes that someone else has to replace. */
  readonly problems: readonly Problem[];
}

export interface UpgradeProgress {
  readonly kubernetes: string;
  /** The pinned releases of node images. */
  readonly images: Readonly<Record<string, string>>;
  readonly nextPatchAt?: string;
  /** The round under way, or else the last one. */
  readonly round: RolloutProgress;
  readonly clusters: readonly ClusterStanding[];
  /** The names of the fleet's other clusters, which are registered or not in `upgrades.clusters`. */
  readonly unselected: readonly string[];
  /** False if a search for clusters fails, so that some may be missing. */
  readonly isComplete: boolean;
}

/** Undefined if the function that upgrades is not deployed. */
export async function readUpgradeProgress(
  fleet: Fleet,
  deployment: Deployment,
): Promise<UpgradeProgress | undefined> {
  const state = await readState(fleet);
  const upgrade = upgradeOf(state);
  const [facts, reports] = await Promise.all([
    readFacts(fleet, deployment, state),
    readReports(fleet, deployment),
  ]);
  return reports && upgradeProgressOf(upgrade, { state, facts, reports, now: fleet.clock.now() });
}

/** As `readUpgradeProgress`, but undefined too if no upgrade is declared or has yet been stored. */
export async function readAnyUpgrade(
  fleet: Fleet,
  deployment: Deployment,
): Promise<UpgradeProgress | undefined> {
  const upgrade = upgradesIn(deployment.config) && (await readState(fleet)).upgrade;
  return upgrade && readUpgradeProgress(fleet, deployment);
}

export function upgradeProgressOf(upgrade: Upgrade, scene: Scene): UpgradeProgress {
  const { kubernetes, images, nextPatch, track } = upgrade;
  const round = progressOf(track, factsForUpgrade(upgrade, scene), scene.now);
  const soaks = new Map(
    round.waves.flatMap(({ clusters }) => clusters.map(({ id, soaksUntil }) => [id, soaksUntil])),
  );
  const clusters = scene.facts.clusters.flatMap((cluster): ClusterStanding | never[] => {
    const { id, name } = cluster;
    const reported = scene.reports.get(id);
    if (reported === undefined) return [];
    const { report } = reported;
    const own = upgrade.clusters[id];
    const { version } = report ?? reported;
    const standing = standingOf(upgrade, scene, cluster, report);
    return {
      id,
      name,
      version,
      oldestNode: report?.oldestNode,
      ...standing,
      update:
        own?.permit && report?.permit?.id === own.permit.id ? report.permit.update : undefined,
      soaksUntil: standing.state === "soaking" ? soaks.get(id) : undefined,
      heldAt: own && !own.isDone && !own.isLetGo && own.heldAt !== version ? own.heldAt : undefined,
      problems: own?.failure ?? (report?.next ? [] : (report?.left ?? [])),
    };
  });
  const unselected = scene.facts.clusters
    .filter(({ id, membership }) => membership !== "deleted" && !scene.reports.has(id))
    .map(({ name }) => name);
  const isComplete = scene.facts.search === "complete";
  return {
    kubernetes,
    images,
    nextPatchAt: nextPatch?.at,
    round,
    clusters,
    unselected,
    isComplete,
  };
}

function standingOf(
  upgrade: Upgrade,
  scene: Scene,
  cluster: ClusterFacts,
  last: UpgradeReport | undefined,
): Pick<ClusterStanding, "state" | "step"> {
  const { id } = cluster;
  const { members, skipped, phase } = upgrade.track.rollout;
  const [own, member] = [upgrade.clusters[id], members[id]];
  const running = own?.permit && describeStep(own.permit.step);
  if (own?.goingBack)
    return { state: "going-back", step: running ?? restraintOn(upgrade, scene, cluster) };
  if (running) return { state: "upgrading", step: running };
  if (own?.failure || member?.verdict === "failed") return { state: "failed", step: member?.note };
  if (own?.isPastFloor && !own.isDone)
    return { state: "skipped", step: "stopped, as the floor was lowered" };
  if (own && !own.isDone && member && !skipped.includes(id)) {
    if (phase !== "running")
      return { state: "upgrading", step: "stopped, as the upgrade has halted" };
    const isSoaking = member.verdict === "soaking" && member.note === undefined;
    return isSoaking ? { state: "soaking" } : { state: "upgrading", step: member.note };
  }
  const report = currentReport(upgrade, scene.reports, id) ?? (own?.isDone ? last : undefined);
  if (report === undefined) return { state: "unknown", step: restraintOn(upgrade, scene, cluster) };
  const isThere = isUpgraded(report, upgrade.kubernetes) && report.next === undefined;
  if (isThere && (own === undefined || own.isDone)) return { state: "upgraded" };
  const next = report.next && `next: ${describeStep(report.next)}`;
  if (skipped.includes(id)) return { state: "skipped", step: next };
  return { state: "pending", step: restraintOn(upgrade, scene, cluster) ?? next };
}
