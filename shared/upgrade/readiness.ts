import type { AwsSettings } from "../aws/clients.ts";
import type { Clock } from "../clock.ts";
import { describeCluster } from "../clusters/eks.ts";
import { type Cluster, clusterId } from "../contracts/cluster.ts";
import type { Kube } from "../kube/client.ts";
import { kubernetesVersionOf } from "../kube/discovery.ts";
import { type Problem, TrueupError } from "../problem.ts";
import { minorOf } from "../versions.ts";
import { type AddOn, checkAddOns } from "./checks/add-ons.ts";
import { checkApis, type Declared } from "./checks/apis.ts";
import { checkDrain } from "./checks/drain.ts";
import { type Category, type Finding, severities } from "./checks/finding.ts";
import { judgeInsights, readInsights } from "./checks/insights.ts";
import { checkNodeGroups, type NodeGroup } from "./checks/node-groups.ts";
import { judgeNodes, type NodeSet, readNodes } from "./checks/nodes.ts";
import { eksAsker, stepsBetween } from "./checks/subject.ts";
import { checkSupport, readOfferedVersions, type Support } from "./checks/support.ts";

export interface ReadinessRequest extends Declared {
  /** As it was recorded. Its version and status are read afresh. */
  readonly cluster: Cluster;
  /**
   * A minor version, such as `1.34`. It is a floor: for a cluster that runs it or a later one, the
   * checks say what still trails the control plane, and what would block a drain.
   * @default the next minor version, if EKS offers one
   */
  readonly target?: string;
  /** For the cluster's account and region, with the rights of `readinessGrants`. */
  readonly aws: AwsSettings;
  /** With the rights of `readinessRules`. */
  readonly kube: Kube;
  readonly clock: Clock;
  readonly signal: AbortSignal;
}

/**
 * A fact that could not be read is absent, and then a finding of severity `unknown` says why. A
 * registered cluster has no `support`, and no add-ons or node groups.
 */
export interface Readiness {
  readonly version: string;
  readonly target: string;
  readonly support?: Support;
  readonly addOns?: readonly AddOn[];
  readonly nodeGroups?: readonly NodeGroup[];
  readonly nodes?: readonly NodeSet[];
  /** The most severe come first. */
  readonly findings: readonly Finding[];
}

/** Checks whether a cluster can be upgraded. It only reads, and a read that fails is a finding. */
export async function checkReadiness(request: ReadinessRequest): Promise<Readiness> {
  const { aws, kube, clock, signal, cluster: recorded } = request;
  const failures: Finding[] = [];
  async function attempt<T>(
    name: string,
    category: Category,
    check: () => T | Promise<T>,
  ): Promise<T | undefined> {
    try {
      return await check();
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      failures.push(...error.problems.map((each) => unchecked(name, category, each)));
      return undefined;
    }
  }
  const inEks: typeof attempt = async (...args) =>
    recorded.registered ? undefined : attempt(...args);
  const ask = eksAsker(recorded.name, aws, signal);

  const [cluster = recorded, offered] = await Promise.all([
    attempt("cluster", "version", () => readAfresh(request)),
    inEks("support", "version", () => readOfferedVersions(ask)),
  ]);
  const { version } = cluster;
  const isNewest = offered?.at(-1)?.version === version;
  const target = request.target ?? (isNewest || !version ? version : `1.${minorOf(version) + 1}`);
  // A registered cluster that has never answered has no version to start from.
  if (!version) return { version, target, findings: failures };
  const upgrade = { cluster, steps: stepsBetween(version, target) };

  const groups = recorded.registered
    ? { facts: [], findings: [] }
    : await attempt("node-groups", "node-group", () => checkNodeGroups(upgrade, ask));
  const [support, addOns, insights, nodes, apis, drain] = await Promise.all([
    offered && attempt("support", "version", () => checkSupport(upgrade, offered, clock.now())),
    inEks("add-ons", "add-on", () => checkAddOns(upgrade, ask)),
    inEks("insights", "insight", () => readInsights(upgrade, ask)),
    attempt("nodes", "nodes", () => readNodes(kube, groups?.facts)),
    attempt("apis", "api", () => checkApis(upgrade, request)),
    attempt("drain", "drain", () => checkDrain(kube)),
  ]);
  const findings = [
    statusFindings(cluster),
    support?.findings,
    insights && judgeInsights(upgrade, insights, addOns?.facts ?? [], clock.now()),
    addOns?.findings,
    groups?.findings,
    nodes && judgeNodes(upgrade, nodes, groups?.facts),
    apis,
    drain,
    failures.sort((a, b) => a.name.localeCompare(b.name)),
  ].flatMap((each) => each ?? []);
  return {
    version,
    target,
    support: support?.facts,
    addOns: recorded.registered ? [] : addOns?.facts,
    nodeGroups: groups?.facts,
    nodes,
    findings: severities.flatMap((wanted) => findings.filter((each) => each.severity === wanted)),
  };
}

/** The finding that a check could not be made. */
export function unchecked(check: string, category: Category, problem: Problem): Finding {
  return { ...problem, name: `unchecked/${check}`, severity: "unknown", category };
}

async function readAfresh({ cluster, aws, kube, signal }: ReadinessRequest): Promise<Cluster> {
  if (cluster.registered) return { ...cluster, version: await kubernetesVersionOf(kube) };
  const fresh = await describeCluster({ home: aws, at: () => aws }, cluster, signal);
  if (fresh !== undefined && clusterId(fresh) === clusterId(cluster)) return fresh;
  throw new TrueupError({
    code: "cluster-not-found",
    where: cluster.name,
    what: "it has been deleted",
    fix: "Check again after the fleet's next sweep",
  });
}

function statusFindings({ name, status }: Cluster): Finding[] {
  if (status === "ACTIVE") return [];
  const what = `it is ${status}, and EKS upgrades only a cluster that is ACTIVE`;
  const about = { name: "cluster/status", where: `cluster ${name}`, code: "busy" };
  return [{ ...about, severity: "error", category: "busy", what, fix: "Wait until it is" }];
}

/** `up-to-date` means that the control plane is at the target, and that nothing trails it. */
export type Verdict = "not-ready" | "unknown" | "ready" | "up-to-date";

export function verdictOf({ version, target, findings }: Readiness): Verdict {
  const hasArrived = minorOf(version) >= minorOf(target);
  // Where no node is left to replace, a strict budget is in nobody's way.
  const errors = findings.filter(({ severity }) => severity === "error");
  if (errors.some(({ category }) => !hasArrived || category !== "drain")) return "not-ready";
  if (findings.some(({ severity }) => severity === "unknown")) return "unknown";
  return hasArrived ? "up-to-date" : "ready";
}
