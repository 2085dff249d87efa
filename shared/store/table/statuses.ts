import { later } from "../../clock.ts";
import type { WorkMessage } from "../../contracts/messages.ts";
import type { Status } from "../../contracts/status.ts";
import type { Problem } from "../../problem.ts";
import type { Fleet } from "../fleet.ts";
import { type Address, getItem, putItem, queryItems } from "./items.ts";
import { partitions } from "./keys.ts";
import { statusFormat } from "./status-format.ts";

/** Longer than the gap between two runs of any schedule, so that a live status never expires. */
const keptMs = 400 * 86_400_000;
/** DynamoDB bills each KB of every write, so the details in a status are cut to this size. */
const largestDetailBytes = 64_000;
/** It refuses an item of 400 KB. This leaves room for the groups of some 40,000 problems. */
const largestGroupBytes = 300_000;

interface Limits {
  /** The most entries in a list. */
  readonly list: number;
  /** The most characters in a text. */
  readonly text: number;
}

/** These are tried in turn until the details fit. */
const limits: readonly Limits[] = [
  { list: 20, text: 2_000 },
  { list: 5, text: 2_000 },
  { list: 1, text: 2_000 },
  { list: 1, text: 200 },
];

export function statusAddress(functionName: string, cluster: string): Address<Status> {
  return { format: statusFormat, key: { pk: partitions.statuses(functionName), sk: cluster } };
}

export function readStatus(
  fleet: Fleet,
  functionName: string,
  cluster: string,
): Promise<Status | undefined> {
  return getItem(fleet, statusFormat, statusAddress(functionName, cluster).key);
}

/** One function's statuses, including those of clusters that have left. One request for each MB. */
export function readStatuses(
  fleet: Fleet,
  functionName: string,
  idPrefix?: string,
): Promise<Status[]> {
  return queryItems(fleet, statusFormat, partitions.statuses(functionName), { prefix: idPrefix });
}

/** The `answered` of the status that follows `before`, after a pass for this message. */
export function answeredAfter(
  before: Status | undefined,
  { cause, causedAt }: Pick<WorkMessage, "cause" | "causedAt">,
): Status["answered"] {
  if (cause !== "operator") return before?.answered;
  return [causedAt, ...(before?.answered ?? [])].slice(0, 4);
}

/** Only the holder of the lease may call this. */
export function writeStatus(fleet: Fleet, status: Status): Promise<void> {
  let stored = status;
  for (const each of limits) {
    stored = shortened(status, each);
    if (bytesOf(withoutGroups(stored)) <= largestDetailBytes) break;
  }
  if (bytesOf(stored.units?.map(({ problemGroups }) => problemGroups)) > largestGroupBytes)
    stored = withoutGroups(stored);
  const { key } = statusAddress(status.function, status.cluster);
  return putItem(fleet, statusFormat, key, stored, later(fleet.clock, keptMs));
}

const bytesOf = (value: unknown = null): number => Buffer.byteLength(JSON.stringify(value));

/** A rollout does not pass a cluster whose status has omitted problems and has no groups. */
function withoutGroups(status: Status): Status {
  return { ...status, units: status.units?.map((unit) => ({ ...unit, problemGroups: undefined })) };
}

function shortened(status: Status, { list, text }: Limits): Status {
  const cut = (all: readonly Problem[]): Problem[] =>
    all.slice(0, list).map((each) => ({ ...each, what: each.what.slice(0, text) }));
  const [problems, warnings] = [cut(status.problems), cut(status.warnings)];
  const omitted =
    status.problems.length + status.warnings.length - problems.length - warnings.length;
  return {
    ...status,
    problems,
    warnings,
    omitted: omitted || undefined,
    units: status.units?.map((unit) => ({
      ...unit,
      objectProblems: unit.objectProblems
        .slice(0, list)
        .map((each) => ({ ...each, cause: each.cause.slice(0, text) })),
      omitted: (unit.omitted ?? 0) + Math.max(0, unit.objectProblems.length - list) || undefined,
      restarts: unit.restarts?.slice(0, list),
      consents: unit.consents.slice(0, list),
    })),
  };
}
