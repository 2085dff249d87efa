import type { RolloutSettings } from "../config/rollout.ts";
import { labelsOf } from "../config/selector.ts";
import { type Cluster, clusterId } from "../contracts/cluster.ts";
import type { Problem } from "../problem.ts";
import type { Build } from "../release/build.ts";
import type { Deployment } from "../release/deployment.ts";
import { contentOf, loadRelease } from "../release/store.ts";
import type { Fleet } from "../store/fleet.ts";
import { listed } from "../wording.ts";
import { abandonedBy, abandonedWarning } from "./abandoned.ts";
import { calendarOf } from "./calendar.ts";
import { appliedBy } from "./changes.ts";
import type { ClusterFacts, Facts } from "./facts.ts";
import { recordDeploy } from "./lifecycle.ts";
import { progressOf, type RolloutProgress } from "./progress.ts";
import { readFacts } from "./read-facts.ts";
import { readState } from "./store.ts";

/** How the rollout would stand just after a deploy. */
export interface Forecast extends RolloutProgress {
  /** False if the deploy has the same release as the last one, whose rollout then stays as it is. */
  readonly isNew: boolean;
  /** The release whose rollout the deploy would end. */
  readonly supersedes?: string;
}

/** Takes a deploy's own step on a copy of the state. Nothing is stored. */
export async function forecastDeploy(
  { config, index, functions = [] }: Build,
  fleet: Fleet,
  deployment: Deployment,
): Promise<Forecast> {
  const [before, { stackValues }] = await Promise.all([
    readState(fleet),
    loadRelease(fleet, deployment.release),
  ]);
  const id = contentOf({ index, stackValues });
  const now = fleet.clock.now();
  const state = recordDeploy(before, { release: id, content: id, settings: config.rollout }, now);
  const facts = await readFacts(fleet, { ...deployment, config }, state, {
    id,
    index,
    stackValues,
  });
  const isNew = state.rollout.tag !== before.rollout.tag;
  const supersedes =
    isNew && before.rollout.phase === "running" ? before.rollout.release : undefined;
  const progress = progressOf(state, facts, now);
  const abandoned = await abandonedBy(fleet, deployment, before, functions);
  const warnings = [
    ...progress.warnings,
    ...liftedClosures(before.latest.settings, config.rollout, facts, now),
    ...abandoned.map(abandonedWarning),
  ];
  return { ...progress, warnings, isNew, supersedes };
}

/** Windows and freezes change with the deploy, so deploying an older commit can end one unnoticed. */
function liftedClosures(
  deployed: RolloutSettings,
  planned: RolloutSettings,
  facts: Facts,
  now: Date,
): Problem[] {
  const [before, after] = [calendarOf(deployed, now), calendarOf(planned, now)];
  const opened = facts.clusters
    .filter(({ membership }) => membership === "serving")
    .filter(({ tags }) => before.closureFor(tags) && !after.closureFor(tags));
  if (opened.length === 0) return [];
  return [
    {
      code: "window-lifted",
      where: listed(opened.map(({ name }) => name)),
      what: "the deploy lifts a maintenance window or freeze that holds releases back now",
      fix: "If you do not mean that, restore `rollout.windows` and `rollout.freezes` from the deployed commit",
    },
  ];
}

/** For a fleet that is not deployed yet. Its first release changes all that it applies. */
export function forecastFirstDeploy(
  { config, index }: Build,
  clusters: readonly Cluster[],
  now: Date,
): Forecast {
  const latest = { release: index.id, content: index.id, settings: config.rollout };
  const applied = appliedBy({ id: index.id, index, stackValues: {} });
  const factsOf = (cluster: Cluster): ClusterFacts => {
    const applies = [...applied(cluster, Object.keys(index.payloads)).keys()];
    const [name, tags] = [cluster.name, labelsOf(cluster)];
    const reporters = { status: "", liveness: "" };
    const id = clusterId(cluster);
    return { id, name, tags, membership: "serving", applies, changes: applies, reporters };
  };
  const facts: Facts = { clusters: clusters.map(factsOf), search: "complete" };
  return { ...progressOf(recordDeploy(undefined, latest, now), facts, now), isNew: true };
}
