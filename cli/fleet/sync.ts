import { suggest } from "../../shared/config/suggest.ts";
import { hasCapability } from "../../shared/contracts/wiring.ts";
import type { ClusterView, FunctionView } from "../../shared/status/cluster-view.ts";
import { readOverview } from "../../shared/status/overview.ts";
import { TrueupError } from "../../shared/problem.ts";
import { hasCode } from "../../shared/sync/problem-codes.ts";
import { counted } from "../../shared/wording.ts";
import { type ExitCode, exitCode, print, printJson, progress } from "../terminal.ts";
import { openFleet } from "./locate.ts";
import type { FleetOptions, WaitOptions } from "./options.ts";
import { awaitPasses, targetsIn } from "./passes.ts";
import { pickCluster } from "./pick-cluster.ts";
import { deadlineAfter } from "./poll.ts";
import { clusterJson } from "./status/json.ts";
import { clusterLines, clusterTable } from "./status/text.ts";
import { awaitRefresh, requestRefresh } from "./refresh.ts";
import { type PassTarget, requestPasses } from "./request-passes.ts";

type SyncOptions = FleetOptions & WaitOptions & { readonly function?: string };

export async function sync(name: string | undefined, options: SyncOptions): Promise<ExitCode> {
  const deployed = await openFleet(options);
  const { fleet, deployment } = deployed;
  const only = options.function;
  const known = deployment.functions.map((each) => each.name);
  if (only !== undefined && !known.includes(only)) {
    throw new TrueupError({
      code: "unknown-function",
      where: `--function ${only}`,
      what: "the fleet has no such function",
      fix: suggest(only, known),
    });
  }
  const deadline = deadlineAfter(fleet, options.timeout);
  async function look(): Promise<{ one?: ClusterView; targets: PassTarget[] }> {
    const { clusters } = await readOverview(fleet, deployment);
    const picked = name === undefined ? undefined : pickCluster(clusters, name);
    return { one: picked, targets: targetsIn(picked ? [picked] : clusters, only) };
  }

  const before = await look();
  const refresh = await requestRefresh(deployed, before.one);
  // Without waiting nothing is lost: `dispatch` starts every function in a cluster that has changed.
  const unrefreshed = options.wait ? await awaitRefresh(deployed, refresh, deadline) : undefined;
  const { one, targets } = options.wait ? await look() : before;
  if (one !== undefined && targets.length === 0) throw nothingToRun(one, only);

  const request = await requestPasses(deployed, targets);
  const asked = new Set(targets.map(({ cluster }) => cluster));
  const started = `Started ${only ?? "every function"} in ${counted(asked.size, "cluster")}.`;
  if (!options.wait) {
    if (options.json) printJson({ started: targets });
    else {
      const search = one ? "" : " Any that you have just tagged will join them.";
      print(`${started}${search} To follow them: trueup status`);
    }
    return exitCode.inSync;
  }

  progress(started);
  const withHealth = ({ functions }: ClusterView): boolean =>
    functions.some(
      (each) => hasCapability(each, "goes-in-waves") && (only ?? each.name) === each.name,
    );
  const { overview, awaited = unrefreshed } = await awaitPasses(deployed, {
    targets,
    request,
    deadline,
    isUnsettled: (cluster, functions) =>
      isUnsettled(withHealth(cluster) && cluster.health, functions),
  });
  const shown = overview.clusters.filter(({ id }) => one === undefined || id === one.id);
  const inSync =
    awaited === undefined &&
    (one === undefined ? overview.problems.length === 0 : shown.length === 1) &&
    shown.every(
      (cluster) =>
        cluster.functions.every(
          (each) => each.state === "in-sync" || (only ?? each.name) !== each.name,
        ) &&
        (!withHealth(cluster) || cluster.health === "healthy"),
    );
  if (awaited !== undefined) progress(`Gave up after ${options.timeout} on ${awaited}`);
  const now = fleet.clock.now();
  const { problems } = overview;
  if (options.json) {
    printJson({
      started: targets,
      inSync,
      timedOut: awaited !== undefined,
      clusters: shown.map(clusterJson),
      problems,
    });
  } else if (one === undefined) print(clusterTable(fleet.name, overview, now));
  else print(shown.flatMap((cluster) => clusterLines(cluster, overview, now)));
  return inSync ? exitCode.inSync : exitCode.notInSync;
}

/**
 * Whether to keep waiting. A denial enqueues `access` and so may clear, unless something else needs
 * a person anyway.
 */
function isUnsettled(
  health: ClusterView["health"] | false,
  functions: readonly FunctionView[],
): boolean {
  const has = (...states: readonly FunctionView["state"][]): boolean =>
    functions.some(({ state }) => states.includes(state));
  if (has("blocked", "failed", "unreachable", "unknown") || health === "failed") return false;
  const problems = functions.flatMap(({ lastPass }) => lastPass?.problems ?? []);
  if (problems.some((problem) => hasCode(problem, "held"))) return false;
  return has("pending", "waiting", "denied") || (health === "progressing" && !has("suspended"));
}

function nothingToRun({ name, eksStatus, functions }: ClusterView, only?: string): TrueupError {
  const isServed = only === undefined || functions.some((each) => each.name === only);
  return new TrueupError({
    code: "not-served",
    where: `cluster ${name}`,
    ...(isServed
      ? { what: `EKS says that it is ${eksStatus}`, fix: "Wait until it is ACTIVE" }
      : { what: `${only} does not serve it`, fix: "Check the cluster's tags against the config" }),
  });
}
