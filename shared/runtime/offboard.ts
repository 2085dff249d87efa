import { clusterId } from "../contracts/cluster.ts";
import type { Deployment } from "../release/deployment.ts";
import type { WorkMessage } from "../contracts/messages.ts";
import type { Status } from "../contracts/status.ts";
import { outsideWaves } from "../rollout/assignment.ts";
import type { ClusterRecord } from "../store/table/clusters.ts";
import { readDetachStep } from "../store/table/detachments.ts";
import { addHistory } from "../store/table/history.ts";
import { answeredAfter, writeStatus } from "../store/table/statuses.ts";
import { runReconciler, type ReconcilerOptions } from "./pass.ts";
import type { Invocation } from "./invocation.ts";
import type { Reconciler } from "../contracts/reconciler.ts";
import { providerOf } from "../clusters/providers.ts";

const idle: Reconciler = {
  reconcile: async () => ({ kind: "converged", changes: [], problems: [], warnings: [] }),
};

/** Makes a pass on a cluster that has left the fleet. It sets no timer and notifies no one. */
export async function offboardCluster(
  options: ReconcilerOptions,
  { cause, causedAt }: WorkMessage,
  {
    deployment,
    found,
    previous: before,
  }: { readonly deployment: Deployment; readonly found: ClusterRecord; readonly previous?: Status },
  invocation: Invocation,
): Promise<void> {
  const { fleet, log } = invocation;
  const { name } = options;
  const { cluster } = found;
  const id = clusterId(cluster);
  const startedAt = fleet.clock.now().toISOString();
  // Only an operator's request detaches. By the time of a later sweep, the name may belong to a new
  // cluster, which needs its access entries.
  const step = cause === "operator" ? await readDetachStep(fleet, found) : undefined;
  const { config, commit } = deployment;
  const { assignment, release } = outsideWaves(deployment);
  const aws = providerOf(cluster).awsOf(fleet.aws, cluster);
  const result = await runReconciler(
    {
      name,
      runsWhileSuspended: true,
      reconciler: (context) => options.offboard?.(context, step) ?? idle,
    },
    { cluster, config, release, assignment, deployment, aws, fleet },
    invocation,
  );

  const { changes, problems, warnings } = result;
  const state = result.state === "converged" ? "left" : result.state;
  const checkedAt = fleet.clock.now().toISOString();
  const fields = { state, changes: changes.length, problems, warnings };
  log[problems.length + warnings.length > 0 ? "warn" : "info"]("cluster has left", fields);
  await addHistory(
    fleet,
    id,
    [{ type: "changes", function: name, cause, release: release.id, commit, changes }],
    deployment.historyDays,
  );
  await writeStatus(fleet, {
    function: name,
    cluster: id,
    state,
    since: before?.state === state ? before.since : checkedAt,
    startedAt,
    checkedAt,
    release: release.id,
    sequence: 0,
    deploySequence: deployment.sequence,
    problems,
    warnings,
    detached: step && state === "left" ? { step, leftAt: found.left?.at } : before?.detached,
    answered: answeredAfter(before, { cause, causedAt }),
  });
}
