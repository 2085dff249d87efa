import { EKSClient, UntagResourceCommand } from "@aws-sdk/client-eks";
import { later } from "../../shared/clock.ts";
import { callAws, clientOf, ignoreAwsErrors } from "../../shared/aws/clients.ts";
import { type Cluster, clusterId } from "../../shared/contracts/cluster.ts";
import type { Deployment } from "../../shared/release/deployment.ts";
import { functionThat, manifestFunction, serves } from "../../shared/contracts/wiring.ts";
import { describeCluster } from "../../shared/clusters/eks.ts";
import { otherNameOf } from "../../shared/clusters/registered/twins.ts";
import type { Fleet } from "../../shared/store/fleet.ts";
import { fleetTag } from "../../shared/contracts/names.ts";
import { sendMessages } from "../../shared/aws/queue.ts";
import {
  type ClusterRecord,
  membersOf,
  newestPerArn,
  readCluster,
  readClusters,
} from "../../shared/store/table/clusters.ts";
import { readDetachStep, writeDetachStep } from "../../shared/store/table/detachments.ts";
import { addHistory } from "../../shared/store/table/history.ts";
import { readStatus } from "../../shared/store/table/statuses.ts";
import { type Problem, TrueupError } from "../../shared/problem.ts";
import { type ExitCode, exitCode, print, printJson, problemLine, progress } from "../terminal.ts";
import { leftBehind } from "./left-behind.ts";
import { type Deployed, openFleet } from "./locate.ts";
import type { FleetOptions } from "./options.ts";
import { pickCluster } from "./pick-cluster.ts";
import { deadlineAfter, pollUntilDone } from "./poll.ts";
import { whoAmI } from "./sign-in.ts";
import { requestPasses } from "./request-passes.ts";
import { clusterPoll } from "../../shared/contracts/messages.ts";
import type { DetachStep, Status } from "../../shared/contracts/status.ts";
import { kubeconfigOf } from "../../shared/config/registered.ts";

interface DetachOptions extends FleetOptions {
  readonly accessOnly?: boolean;
  readonly timeout: string;
}

interface Job extends Deployed {
  readonly deadline: Date;
}

interface StepResult {
  readonly problems: readonly Problem[];
  readonly warnings: readonly Problem[];
}

/** Long enough for two polls by `dispatch`, as EKS may show the old tags for a moment. */
const leavingTimeoutMs = 30_000;

/**
 * Removes the tag first, as it alone makes a cluster a member, and so no sweep can undo the later
 * steps. The deployed functions remove the rest. Each step is stored, so an interrupted run can be
 * repeated.
 */
export async function detach(name: string, options: DetachOptions): Promise<ExitCode> {
  const deployed = await openFleet(options);
  const { fleet, deployment } = deployed;
  const job = { ...deployed, deadline: deadlineAfter(fleet, options.timeout) };
  const records = newestPerArn(await readClusters(fleet)).filter(
    ({ left }) => left?.reason !== "deleted",
  );
  const { record } = pickCluster(
    records.map((each) => ({ ...each.cluster, record: each })),
    name,
  );
  const { cluster } = record;
  if (cluster.registered) checkTurnedOff(cluster, deployment, options);
  if (!options.accessOnly) checkNoOtherName(cluster, membersOf(records));
  const { arn: by } = await whoAmI(fleet.aws.home, fleet.signal);
  // This write comes first, so that a caller who may not operate the fleet is stopped before the
  // tag is removed.
  await addHistory(fleet, clusterId(cluster), [{ type: "detachment", by }], deployment.historyDays);

  // A cluster that the config rules out may keep its tag, which an operator has no right to remove.
  await untag(fleet, cluster).catch(
    ignoreAwsErrors(...(record.left ? ["AccessDeniedException"] : [])),
  );
  if (!record.left && cluster.account !== fleet.account) {
    progress(`trueup cannot untag a cluster in another account. ${untagAdvice(cluster)}.`);
  }
  const departed = record.left ? record : await awaitLeaving(job, cluster);
  const { problems, ...found } = await removeOwnState(job, departed, options);
  const warnings = [...found.warnings, ...leftBehind(cluster, deployment)];

  const detached = problems.length === 0;
  if (options.json) printJson({ cluster: cluster.arn, detached, by, problems, warnings });
  else {
    const shortcut =
      options.accessOnly || cluster.registered
        ? ""
        : ", or pass --access-only to remove just the access entries";
    const verdict = detached
      ? `Detached ${name}. Its workloads are untouched.`
      : `${name} has left the fleet, but is not cleared out yet. Mend the above and run this again${shortcut}.`;
    print([
      ...problems.map((problem) => problemLine("problem", problem)),
      ...warnings.map((warning) => problemLine("warning", warning)),
      verdict,
    ]);
  }
  return detached ? exitCode.inSync : exitCode.notInSync;
}

/** Only a deploy takes a registered cluster out, and the functions still need its kubeconfig then. */
function checkTurnedOff(
  { name, registered }: Cluster,
  deployment: Deployment,
  { accessOnly }: DetachOptions,
): void {
  const entry = deployment.config.registeredClusters?.find((each) => each.name === name);
  const hasObjects =
    !accessOnly && registered && kubeconfigOf(registered, manifestFunction(deployment).name);
  if (entry ? !entry.enabled : !hasObjects) return;
  throw new TrueupError({
    code: entry ? "still-enrolled" : "kubeconfig-missing",
    where: name,
    what: entry
      ? "the config still has it in the fleet, so nothing was removed"
      : "the config no longer lists it, so no function may read its kubeconfig",
    fix: "List it under `registeredClusters` with `enabled: false`, deploy, and run this again",
  });
}

/** Ledgers and RBAC are named after the fleet, so a cluster has one set whatever it is called. */
function checkNoOtherName(cluster: Cluster, members: readonly Cluster[]): void {
  const other = otherNameOf(cluster, members);
  if (other === undefined) return;
  throw new TrueupError({
    code: "still-enrolled",
    where: cluster.name,
    what: `the same cluster is in the fleet as ${other.arn}, which needs its ledgers and RBAC, so nothing was removed`,
    fix: cluster.registered
      ? `To drop only this name, remove ${cluster.name} from \`registeredClusters\` and deploy`
      : "To remove only its tag and its access entries, pass --access-only",
  });
}

/**
 * Removes the tag with the caller's own rights, as no function may decide who belongs to the fleet.
 */
async function untag({ aws, account, name, signal }: Fleet, cluster: Cluster): Promise<void> {
  if (cluster.account !== account || cluster.registered) return;
  const live = await describeCluster(aws, cluster, signal);
  // By now the tag may name another fleet, or the name another cluster.
  if (live?.tags[fleetTag] !== name || clusterId(live) !== clusterId(cluster)) return;
  progress(`Removing the tag ${fleetTag}`);
  const command = new UntagResourceCommand({ resourceArn: cluster.arn, tagKeys: [fleetTag] });
  await callAws(cluster.arn, "UntagResource", () =>
    clientOf(EKSClient, aws.at(cluster)).send(command, { abortSignal: signal }),
  );
}

/** Resolves once the fleet has seen for itself that the cluster is no member. */
async function awaitLeaving(
  { fleet, deployment, deadline }: Job,
  cluster: Cluster,
): Promise<ClusterRecord> {
  await sendMessages(fleet, deployment.dispatchQueueUrl, [{ message: clusterPoll(cluster) }]);
  const limit = new Date(
    Math.min(deadline.getTime(), later(fleet.clock, leavingTimeoutMs).getTime()),
  );
  const { record } = await pollUntilDone(fleet, limit, async () => {
    const found = await readCluster(fleet, clusterId(cluster));
    return {
      record: found,
      awaited: found?.left ? undefined : "the fleet to see that the tag has gone",
    };
  });
  if (record?.left !== undefined) return record;
  throw new TrueupError({
    code: "still-enrolled",
    where: cluster.name,
    what: "the fleet still counts it as a member, so nothing was removed",
    fix: cluster.registered ? "Run this again" : `${untagAdvice(cluster)}, then this again`,
  });
}

function untagAdvice({ account, region, arn }: Cluster): string {
  return `In account ${account}, run \`aws eks untag-resource --region ${region} --resource-arn ${arn} --tag-keys ${fleetTag}\``;
}

async function removeOwnState(
  job: Job,
  record: ClusterRecord,
  { accessOnly }: DetachOptions,
): Promise<StepResult> {
  const { fleet, deployment } = job;
  const { cluster, left } = record;
  if (left?.reason === "deleted") return { problems: [], warnings: [] };

  const cleaner = manifestFunction(deployment);
  if (
    !accessOnly &&
    serves(cleaner, cluster) &&
    (await readDetachStep(fleet, record)) !== "access"
  ) {
    // A pass that is still running could write a ledger again, and holds its lease until it ends.
    await runPasses(job, cluster, writersIn(deployment, cluster));
    progress("Removing the ledgers and the built-in RBAC");
    await writeDetachStep(fleet, record, "objects");
    const objects = await runStep(job, record, "objects", cleaner.name);
    if (objects.problems.length > 0) return objects;
  }

  await writeDetachStep(fleet, record, "access");
  const access = functionThat(deployment, "grants-access");
  if (access === undefined || !serves(access, cluster)) return { problems: [], warnings: [] };
  progress("Removing the access entries");
  return runStep(job, record, "access", access.name);
}

/**
 * A pass without problems does not prove that the step was taken: if the cluster has rejoined the
 * fleet, it was an ordinary pass. So the function's status must name the step.
 */
async function runStep(
  job: Job,
  { cluster, left }: ClusterRecord,
  step: DetachStep,
  functionName: string,
): Promise<StepResult> {
  const [status] = await runPasses(job, cluster, [functionName]);
  const { problems = [], warnings = [], detached } = status ?? {};
  const current = await readCluster(job.fleet, clusterId(cluster));
  if (current?.left?.at !== left?.at) throw rejoined(cluster);
  const isDone = detached?.step === step && detached.leftAt === left?.at;
  if (isDone || problems.length > 0) return { problems, warnings };
  const unconfirmed = {
    code: "step-not-confirmed",
    where: cluster.name,
    what: `${functionName} made a pass, but did not confirm that it removed the ${step}`,
    fix: "Deploy the same release of trueup as this command, and run it again",
  };
  return { problems: [unconfirmed], warnings };
}

function rejoined(cluster: Cluster): TrueupError {
  return new TrueupError({
    code: "still-enrolled",
    where: cluster.name,
    what: "it rejoined the fleet while it was being detached",
    fix: `Make sure that nothing puts the tag ${fleetTag} back, then run this again`,
  });
}

function writersIn({ functions }: Deployment, cluster: Cluster): string[] {
  return functions
    .filter((each) => each.clusterAccess === "group" && serves(each, cluster))
    .map(({ name }) => name);
}

async function runPasses(
  job: Job,
  cluster: Cluster,
  names: readonly string[],
): Promise<(Status | undefined)[]> {
  const { fleet, deadline } = job;
  const id = clusterId(cluster);
  const request = await requestPasses(
    job,
    names.map((name) => ({ function: name, cluster: id })),
  );
  const { awaited, statuses } = await pollUntilDone(fleet, deadline, async () => {
    const read = await Promise.all(names.map((name) => readStatus(fleet, name, id)));
    const open = names.filter((_, index) => !read[index]?.answered?.includes(request));
    return { statuses: read, awaited: open.length > 0 ? open.join(", ") : undefined };
  });
  if (awaited !== undefined) throw outOfTime(cluster, awaited);
  return statuses;
}

function outOfTime({ name }: Cluster, awaited: string): TrueupError {
  return new TrueupError({
    code: "timeout",
    where: name,
    what: `time ran out while waiting for ${awaited}`,
    fix: "Run this again: it goes on from where it stopped",
  });
}
