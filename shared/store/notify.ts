import { randomUUID } from "node:crypto";
import { sendMessages } from "../aws/queue.ts";
import type { Wiring } from "../contracts/wiring.ts";
import type { Problem } from "../problem.ts";
import type { Fleet } from "./fleet.ts";
import {
  allClear,
  type NotificationSource,
  readLegacyNotification,
  readNotification,
  type StoredNotification,
  writeNotification,
} from "./table/notifications.ts";

export interface Notification
  extends NotificationSource, Pick<StoredNotification, "mustArrive" | "clusters"> {
  /** `allClear` when nothing is wrong, and otherwise any word. A new word is sent as a change. */
  readonly state: string;
  /**
   * Follows the cluster's or the fleet's name in the subject line. A function's notifications that
   * have the same headline are sent as one message.
   */
  readonly headline: string;
  /** The most important comes first. */
  readonly problems?: readonly Problem[];
  /** Send this all-clear even if no problem was reported before it. */
  readonly announce?: boolean;
}

/** Gives the rest of a sweep time to finish, so that clusters that fail together share a message. */
const batchingDelayMs = 30_000;
const mostProblems = 3;
const longestText = 500;
const mostRemembered = 40;
const mostReplaced = 8;

/**
 * Notifies people if this differs from the last notification from the same source, so callers can
 * call it whenever they know the state. It only stores the notification. `dispatch` publishes it,
 * even if the caller is killed meanwhile.
 */
export async function notify(
  fleet: Fleet,
  { dispatchQueueUrl }: Pick<Wiring, "dispatchQueueUrl">,
  notification: Notification,
): Promise<void> {
  const before = await readPrevious(fleet, notification);
  if (!isChange(before, notification)) return;
  const { problems = [] } = notification;
  const at = fleet.clock.now().toISOString();
  const earlier = before?.state === notification.state ? before.reported : [];
  await writeNotification(fleet, {
    ...notification,
    id: randomUUID(),
    at,
    problems: problems
      .slice(0, mostProblems)
      .map((each) => ({ ...each, what: each.what.slice(0, longestText) })),
    replaced: before && replacedBy(before, at),
    reported: [...new Set([...problems.map(problemKey), ...earlier])].slice(0, mostRemembered),
  });
  await sendMessages(fleet, dispatchQueueUrl, [
    { message: { version: 1, type: "notices", causedAt: at }, delayMs: batchingDelayMs },
  ]);
}

/** Only `dispatch` knows what it has published, so those that must arrive are passed on for a day. */
function replacedBy(
  { replaced = [], ...before }: StoredNotification,
  at: string,
): StoredNotification[] | undefined {
  const recent = [...replaced, before]
    .filter((each) => Date.parse(at) - Date.parse(each.at) < 86_400_000)
    .slice(-mostReplaced);
  const first = recent.findIndex(({ mustArrive }) => mustArrive);
  return first === -1 ? undefined : recent.slice(first);
}

/**
 * Until `dispatch` has moved them, notifications of release 0.1.0 are in the legacy partition.
 * That is read first: an item that is moved between the two reads is then still found.
 */
async function readPrevious(
  fleet: Fleet,
  notification: Notification,
): Promise<StoredNotification | undefined> {
  const legacy = await readLegacyNotification(fleet, notification);
  return (await readNotification(fleet, notification)) ?? legacy;
}

function isChange(before: StoredNotification | undefined, notification: Notification): boolean {
  const { state, headline, announce, problems: [first] = [] } = notification;
  if (state !== (before?.state ?? allClear)) return true;
  if (announce && headline !== before?.headline) return true;
  // A problem with another object is a change. The same problems reworded, or fewer of them, are not.
  return state !== allClear && first !== undefined && !before?.reported.includes(problemKey(first));
}

function problemKey({ code, where }: Problem): string {
  return `${code} ${where.replace(/ and \d+ more$/, "")}`;
}
