import { readProgress } from "../../../shared/rollout/progress.ts";
import { readOverview } from "../../../shared/status/overview.ts";
import { readAnyUpgrade } from "../../../shared/upgrade/rollout/progress.ts";
import { openFleet } from "../../fleet/locate.ts";
import type { FleetOptions } from "../../fleet/options.ts";
import { writePage } from "../../fleet/page/write.ts";
import { labeller, pickCluster } from "../../fleet/pick-cluster.ts";
import { type ExitCode, exitCode, print, printJson, progress } from "../../terminal.ts";
import { reportMarkdown } from "./markdown.ts";
import { checkClusters } from "./report.ts";
import { reportText } from "./text.ts";

interface CheckOptions extends FleetOptions {
  readonly to?: string;
  readonly markdown?: boolean;
  readonly html?: string;
}

export async function checkUpgrade(
  name: string | undefined,
  options: CheckOptions,
): Promise<ExitCode> {
  const deployed = await openFleet(options);
  const { fleet, deployment } = deployed;
  const overview = await readOverview(fleet, deployment);
  const label = labeller(overview.clusters);
  const chosen = name === undefined ? overview.clusters : [pickCluster(overview.clusters, name)];
  const labelled = chosen.map((cluster) => ({ ...cluster, label: label(cluster) }));
  const clusters = await checkClusters(deployed, labelled, options.to);
  const problems = name === undefined ? overview.problems : [];
  const now = fleet.clock.now();
  const report = { fleet: fleet.name, now, clusters, problems };
  const verdicts = new Set(clusters.map(({ verdict }) => verdict));
  const isComplete = problems.length === 0 && !verdicts.has("unknown");
  const ready = isComplete && !verdicts.has("not-ready");

  const { html } = options;
  if (html !== undefined) {
    const rollout = await readProgress(fleet, deployment);
    const upgrade = await readAnyUpgrade(fleet, deployment);
    await writePage(html, deployed, { overview, rollout, upgrade, now, readiness: report });
    progress(`Wrote ${html}`);
  }
  if (options.json) {
    const listed = clusters.map(({ label: _label, ...cluster }) => cluster);
    printJson({ fleet: fleet.name, at: now.toISOString(), ready, clusters: listed, problems });
  } else print(options.markdown ? reportMarkdown(report) : reportText(report));
  if (ready) return exitCode.inSync;
  // As with a plan, a script must not take a report with a gap in it for a whole one.
  return isComplete ? exitCode.notInSync : exitCode.couldNotRun;
}
