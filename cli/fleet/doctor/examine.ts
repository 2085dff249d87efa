import { builtInKinds } from "../../../functions/kinds.ts";
import type { FleetSettings } from "../../../shared/config/schema.ts";
import {
  functionThat,
  type Wiring,
  serves,
  manifestFunction,
} from "../../../shared/contracts/wiring.ts";
import { type Check, failed, hasFailed, passed, skipped } from "../../../shared/doctor/check.ts";
import { checkStatus, probeCluster } from "../../../shared/doctor/probe.ts";
import { AwsError } from "../../../shared/aws/clients.ts";
import { type Cluster, clusterId } from "../../../shared/contracts/cluster.ts";
import { describeCluster } from "../../../shared/clusters/eks.ts";
import { fleetTag } from "../../../shared/contracts/names.ts";
import type { Deployment } from "../../../shared/release/deployment.ts";
import type { ClusterView, FunctionView } from "../../../shared/status/cluster-view.ts";
import { type Overview, readOverview } from "../../../shared/status/overview.ts";
import { readMembers } from "../../../shared/store/table/clusters.ts";
import {
  readNotifications,
  type StoredNotification,
} from "../../../shared/store/table/notifications.ts";
import type { Problem } from "../../../shared/problem.ts";
import { isRegistered } from "../../../shared/config/selector.ts";
import { checkExpiry, checkListed } from "./registered.ts";
import { ask } from "../ask.ts";
import type { Deployed } from "../locate.ts";
import { type ClusterAddress, checkMemberRole, checkPins, checkTag } from "./enrolment.ts";

/** What is known before any one cluster is looked at. */
export interface Examination extends Deployed {
  readonly config: FleetSettings;
  readonly overview: Overview;
  /** The fleet's members, as `dispatch` last saw them. */
  readonly members: readonly Cluster[];
  /** The latest notifications of the function that watches, about the clusters that it serves. */
  readonly ofWatcher: readonly StoredNotification[];
  /** Probe from this machine as the caller, and not from the fleet as `bundle`. */
  readonly direct: boolean;
}

export async function prepareExamination(
  deployed: Deployed,
  direct: boolean,
): Promise<Examination> {
  const { fleet, deployment } = deployed;
  const { watch } = deployment;
  const [overview, members, notifications] = await Promise.all([
    readOverview(fleet, deployment),
    readMembers(fleet),
    watch ? readNotifications(fleet, watch.name) : [],
  ]);
  const watched = new Set(members.filter((each) => watch && serves(watch, each)).map(clusterId));
  const ofWatcher = notifications.filter(({ about }) => watched.has(about));
  return { ...deployed, config: deployment.config, overview, members, ofWatcher, direct };
}

const enrolled = passed("enrolled", "dispatch has found it");

/** Follows the chain from the config to the cluster's ledgers, as far as it holds. */
export async function examine(examination: Examination, at: ClusterAddress): Promise<Check[]> {
  const { fleet, deployment, config, overview, members } = examination;
  const isHere = (each: Omit<ClusterAddress, "partition">): boolean =>
    each.account === at.account && each.region === at.region && each.name === at.name;
  const view = overview.clusters.find(isHere);
  const place = `${at.account}/${at.region}`;
  const searchProblems = overview.problems.filter(({ where }) =>
    [place, `${place}/${at.name}`].includes(where),
  );
  const reported = view?.functions.flatMap(({ lastPass }) => lastPass?.problems ?? []) ?? [];

  if (isRegistered(at)) {
    const listed = checkListed(config, at.name);
    const cluster = members.find(isHere);
    if (hasFailed([listed])) return [listed];
    if (!cluster || !view) return [listed, notEnrolled(at, searchProblems)];
    const expiry = checkExpiry(view, examination.ofWatcher);
    const found = [listed, enrolled, ...(await probe(examination, cluster)), ...expiry];
    return hasFailed(found) ? found : [...found, ...checkPasses(deployment, view)];
  }

  const checks = [checkPins(config, fleet, at)];
  if (at.account !== fleet.account && !hasFailed(checks)) {
    checks.push(checkMemberRole(fleet.name, at, [...searchProblems, ...reported]));
  }
  if (hasFailed(checks)) return checks;

  const { check, cluster } = await lookUp(examination, at, members.find(isHere), searchProblems);
  checks.push(check);
  if (cluster === undefined) return checks;
  checks.push(checkTag(fleet.name, cluster), checkStatus(cluster));
  const ofKinds = await Promise.all(builtInKinds.flatMap((kind) => kind.doctor?.() ?? []));
  checks.push(...ofKinds.flatMap((kind) => kind.checkEligibility(deployment, cluster)));
  if (hasFailed(checks)) return checks;

  if (view?.id !== clusterId(cluster)) return [...checks, notEnrolled(at, searchProblems)];
  checks.push(enrolled);
  // The network does not depend on the entries, so both are told in one go.
  const [entries, probes] = await Promise.all([
    Promise.all(ofKinds.map((kind) => kind.checkMember(deployment, cluster, fleet))),
    probe(examination, cluster),
  ]);
  checks.push(...entries.flat(), ...probes);
  return hasFailed(checks) ? checks : [...checks, ...checkPasses(deployment, view)];
}

async function probe(
  { fleet, deployment, direct }: Examination,
  cluster: Cluster,
): Promise<Check[]> {
  const prober = manifestFunction(deployment);
  if (!serves(prober, cluster))
    return [skipped("sign-in", `${prober.name} does not serve it, so only its passes can tell`)];
  return direct
    ? probeCluster(cluster, { ...fleet, fleet: fleet.name, functionName: prober.name })
    : ask(fleet, deployment, { question: "doctor", cluster: clusterId(cluster) });
}

/** Asks EKS as the caller. Where that cannot be done, what the fleet last saw has to serve. */
async function lookUp(
  { fleet }: Examination,
  at: ClusterAddress,
  recorded: Cluster | undefined,
  [searchProblem]: readonly Problem[],
): Promise<{ readonly check: Check; readonly cluster?: Cluster }> {
  const missing = (what: string, fix: string): Check =>
    failed("eks", { code: "cluster-not-found", where: at.name, what, fix });
  let obstacle = "it is in another account";
  if (at.account === fleet.account) {
    try {
      const cluster = await describeCluster(fleet.aws, at, fleet.signal);
      if (cluster !== undefined) return { check: passed("eks", cluster.arn), cluster };
      const fix = "Check the name; for a cluster elsewhere, pass its ARN";
      return { check: missing(`EKS has no such cluster in ${at.region}`, fix) };
    } catch (error) {
      if (!(error instanceof AwsError)) throw error;
      obstacle = `you could not describe it (${error.awsCode})`;
    }
  }
  if (recorded !== undefined) {
    return { check: skipped("eks", `${obstacle}: going by the last search`), cluster: recorded };
  }
  if (searchProblem !== undefined) return { check: failed("eks", searchProblem) };
  const fix = `Check that it exists and has the tag ${fleetTag}=${fleet.name}`;
  return { check: missing(`the fleet's last search did not find it, and ${obstacle}`, fix) };
}

function notEnrolled({ name }: ClusterAddress, [searchProblem]: readonly Problem[]): Check {
  return failed(
    "enrolled",
    searchProblem ?? {
      code: "not-enrolled",
      where: name,
      what: "the fleet has not looked for clusters since this one became eligible",
      fix: "Run `trueup sync`, or wait for the next sweep",
    },
  );
}

/** The probe speaks only for `bundle`, and only for now. Each function's last pass tells the rest. */
function checkPasses(deployment: Deployment, { name, functions }: ClusterView): Check[] {
  const faults = functions
    .filter((each) => isOutOfTouch(deployment, each))
    .map(({ name: own, state, lastPass }) => {
      const problem = state === "stale" ? undefined : lastPass?.problems[0];
      return failed(
        "passes",
        problem
          ? { ...problem, where: `last pass of ${own}: ${problem.where}` }
          : {
              code: "no-recent-pass",
              where: `${name}: ${own}`,
              what: `its status is ${state}`,
              fix: `Run \`trueup sync ${name} --wait\`; if no pass follows, check that function's schedule, queue and log`,
            },
      );
    });
  return faults.length > 0 ? faults : [passed("passes", "every function's last pass got through")];
}

/** What blocks other functions is about the cluster's objects, which `trueup status` explains. */
export function isOutOfTouch(
  wiring: Pick<Wiring, "functions">,
  { name, state, lastPass }: FunctionView,
): boolean {
  if (lastPass === undefined) return true;
  const connecting = [
    functionThat(wiring, "grants-access"),
    functionThat(wiring, "reports-liveness"),
  ];
  if (connecting.some((each) => each?.name === name)) return state !== "in-sync";
  return ["stale", "failed", "denied", "unreachable", "unknown"].includes(state);
}
