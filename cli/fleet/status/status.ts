import { readOverview } from "../../../shared/status/overview.ts";
import { readProgress } from "../../../shared/rollout/progress.ts";
import { unitAsBundle } from "../../../shared/store/table/stored-names.ts";
import { readAnyUpgrade } from "../../../shared/upgrade/rollout/progress.ts";
import { resultOf, summaryOf } from "../../upgrade/wording.ts";
import { type ExitCode, exitCode, print, printJson } from "../../terminal.ts";
import { openFleet } from "../locate.ts";
import type { FleetOptions } from "../options.ts";
import { writePage } from "../page/write.ts";
import { pickCluster } from "../pick-cluster.ts";
import { clusterJson } from "./json.ts";
import { suspensionsOn } from "./suspensions.ts";
import { clusterLines, clusterTable, fleetHeading } from "./text.ts";
import { progressJson } from "../../rollout/json.ts";

export async function status(
  name: string | undefined,
  options: FleetOptions & { readonly html?: string },
): Promise<ExitCode> {
  const { fleet, deployment } = await openFleet(options);
  const [overview, progress, upgrade] = await Promise.all([
    readOverview(fleet, deployment),
    readProgress(fleet, deployment),
    name === undefined ? readAnyUpgrade(fleet, deployment) : undefined,
  ]);
  const rollout = name === undefined ? progress : undefined;
  const now = fleet.clock.now();
  const one = name === undefined ? undefined : pickCluster(overview.clusters, name);
  const shown =
    one === undefined
      ? overview
      : {
          ...overview,
          clusters: [one],
          problems: [],
          warnings: [],
          suspensions: suspensionsOn(one, overview.suspensions),
        };
  const deferrals = progress.deferrals.filter(({ id }) => one === undefined || id === one.id);
  const inSync =
    deferrals.length === 0 &&
    shown.problems.length === 0 &&
    shown.suspensions.length === 0 &&
    shown.clusters.every(({ state }) => state === "in-sync") &&
    // An upgrade runs for days while all is well, so only its halt counts.
    (upgrade === undefined || resultOf(upgrade) !== "halted") &&
    // Until a rollout ends, every cluster can be in sync with a release other than the deployed one.
    (rollout === undefined || rollout.phase === "complete" || rollout.phase === "rolled-back");

  const { html } = options;
  if (html !== undefined)
    await writePage(html, { fleet, deployment }, { overview: shown, rollout, upgrade, now });
  if (options.json) {
    const clusters = shown.clusters.map(clusterJson);
    printJson({
      fleet: fleet.name,
      at: now.toISOString(),
      inSync,
      ...shown,
      clusters,
      suspensions: shown.suspensions.map(unitAsBundle),
      deferrals,
      rollout: rollout && progressJson(rollout),
      upgrade: upgrade && { result: resultOf(upgrade), summary: summaryOf(upgrade) },
      html,
    });
  } else if (html !== undefined) print(`Wrote ${html}`);
  else if (one !== undefined) print(clusterLines(one, overview, now, deferrals));
  else {
    const heading = fleetHeading(fleet.name, overview, { rollout, upgrade }, now);
    print([...heading, ...clusterTable(fleet.name, overview, now, deferrals)]);
  }
  return inSync ? exitCode.inSync : exitCode.notInSync;
}
