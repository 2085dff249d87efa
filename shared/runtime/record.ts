import { clusterId } from "../contracts/cluster.ts";
import type { WorkMessage } from "../contracts/messages.ts";
import { condense } from "../rollout/problem-groups.ts";
import { addHistory } from "../store/table/history.ts";
import type { HistoryEvent } from "../store/table/history-format.ts";
import { answeredAfter, writeStatus } from "../store/table/statuses.ts";
import { type Status, unconvergedSince } from "../contracts/status.ts";
import type { PassResult, PassContext } from "./pass.ts";
import type { Invocation } from "./invocation.ts";

/** Writes a finished pass to the log, the metrics, the history and the status. */
export async function recordPass(
  { function: name, cause, causedAt }: WorkMessage,
  { cluster, release, assignment, deployment, previous: before }: PassContext,
  result: PassResult & { readonly startedAt: Date },
  invocation: Invocation,
): Promise<Status> {
  const { fleet, log } = invocation;
  const { state, changes, problems, warnings, units, requests, startedAt } = result;
  const now = fleet.clock.now();
  log[state === "converged" || state === "suspended" ? "info" : "warn"]("pass finished", {
    state,
    requests,
    changes: changes.length,
    durationMs: now.getTime() - startedAt.getTime(),
    ...(problems.length > 0 && { problems: problems.slice(0, 5) }),
  });
  if (changes.length > 0) invocation.measure("Changes", changes.length);

  const id = clusterId(cluster);
  const { commit } = release.index;
  const events: HistoryEvent[] = [
    { type: "changes", function: name, cause, release: release.id, commit, changes },
  ];
  if (before?.state !== state) {
    events.push({ type: "state", function: name, from: before?.state, to: state });
  }
  await addHistory(fleet, id, events, deployment.historyDays);
  const status: Status = {
    function: name,
    cluster: id,
    state,
    since: before?.state === state ? before.since : now.toISOString(),
    unconvergedSince: unconvergedSince(before, state, now),
    startedAt: startedAt.toISOString(),
    checkedAt: now.toISOString(),
    release: release.id,
    sequence: assignment.sequence,
    deploySequence: assignment.deploySequence,
    problems,
    warnings,
    units: units && condense(units, before, startedAt.toISOString()),
    conditions: result.conditions ?? before?.conditions,
    memo: result.memo ?? before?.memo,
    seen: result.seen,
    answered: answeredAfter(before, { cause, causedAt }),
  };
  await writeStatus(fleet, status);
  return status;
}
