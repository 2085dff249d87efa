import { stoppedReleases } from "./checks/bad-releases.ts";
import { deletesIn } from "./checks/deletes.ts";
import { hookRunsIn, hookSeriesIn } from "./checks/hooks.ts";
import { allInstances } from "./checks/instances.ts";
import type { Storm } from "./storm.ts";
import { newTally } from "./tally.ts";
import { timeOf } from "./world/audit.ts";

function tallied(kinds: readonly string[]): string {
  const tally = newTally();
  for (const kind of kinds) tally.add(kind);
  return tally.describe();
}

/** How much happened under faults, for the checks to judge. */
export async function describeWork({ world, startMs }: Storm): Promise<string[]> {
  const { stage, sites, eksSites, releases, assignments, grantChanges } = world;
  const stopped = stoppedReleases(world);
  const outcomes = releases.slice(1).map((release) => {
    const last = assignments.findLast(({ state }) => state.rollout.release === release.id);
    const { phase = "running" } = last?.state.rollout ?? {};
    const outcome = stopped.includes(release)
      ? "stopped"
      : phase === "running"
        ? "superseded or under way"
        : phase;
    return `${release.flaw ?? "good"} (${outcome})`;
  });
  const updates = eksSites.flatMap(({ cluster }) =>
    cluster.updates.map(({ addonName, nodegroupName }) =>
      addonName ? "add-on" : nodegroupName ? "node group" : "control plane",
    ),
  );
  const hookRuns = sites.flatMap(hookRunsIn);
  const repeats = hookRuns.length - sites.flatMap(hookSeriesIn).length;
  const changes = grantChanges.filter(({ atMs, by }) => atMs > startMs && by !== undefined);
  const others = [
    `${hookRuns.filter(({ atMs }) => atMs > startMs).length} hook runs (${repeats} repeats)`,
    `${sites.flatMap(deletesIn).filter((each) => timeOf(each) > startMs).length} deletes`,
    `${sites.flatMap(({ theirs }) => theirs).length} objects made by hand`,
    `${(await allInstances(world)).length} instances`,
  ];
  return [
    `Invocations: ${tallied(stage.lambda.invocations().map((each) => each.function))}`,
    `Releases: ${tallied(outcomes)}`,
    `Updates: ${tallied(updates)}`,
    `Access: ${tallied(changes.map(({ change }) => change))}`,
    `Also: ${others.join(", ")}`,
  ];
}
