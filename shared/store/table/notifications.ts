import * as z from "zod";
import type { Problem } from "../../problem.ts";
import { problemSchema } from "../../stored.ts";
import type { Fleet } from "../fleet.ts";
import type { ItemFormat } from "./format.ts";
import { deleteItem, epochSeconds, getItem, putItem, queryItems, updateItem } from "./items.ts";
import { type Key, partitions } from "./keys.ts";

/** Who notifies, and about what. The table keeps only the latest notification for each source. */
export interface NotificationSource {
  readonly function: string;
  /** A `clusterId`, or `aboutFleet`. */
  readonly about: string;
}

export interface StoredNotification extends NotificationSource {
  /** Changes with each new notification, so that a delivery record can name the one that was sent. */
  readonly id: string;
  readonly at: string;
  readonly state: string;
  readonly headline: string;
  readonly problems: readonly Problem[];
  /** The code and place of each problem that has been reported since `state` last changed. */
  readonly reported: readonly string[];
  readonly announce?: boolean;
  /** It is published even if a later notification replaces it first. */
  readonly mustArrive?: boolean;
  /** The names of the clusters that a notification about the fleet concerns. */
  readonly clusters?: readonly string[];
  /** The notifications that this one has replaced, since the first that must arrive. Oldest first. */
  readonly replaced?: readonly StoredNotification[];
}

/** The `state` that says that nothing is wrong. */
export const allClear = "ok";

/** The `about` of a notification that concerns no single cluster. */
export const aboutFleet = "fleet";

/** The source of the test message that `trueup drill` asks for. */
export const testSource: NotificationSource = { function: "dispatch", about: "drill" };

export function sourceKey(source: NotificationSource): string {
  return `${source.function}#${source.about}`;
}

function keyOf(source: NotificationSource): Key {
  return { pk: partitions.notifications(source.function), sk: source.about };
}

function legacyKeyOf(source: NotificationSource): Key {
  return { pk: partitions.legacyNotifications, sk: sourceKey(source) };
}

const schema: z.ZodType<StoredNotification> = z
  .looseObject({
    function: z.string(),
    about: z.string(),
    id: z.string(),
    at: z.iso.datetime(),
    state: z.string(),
    headline: z.string(),
    problems: z.array(problemSchema),
    told: z.array(z.string()),
    news: z.boolean().optional(),
    mustArrive: z.boolean().optional(),
    clusters: z.array(z.string()).optional(),
    replaced: z.array(z.lazy(() => schema)).optional(),
  })
  .transform(({ told, news, ...rest }) => ({ ...rest, reported: told, announce: news }));

function encode({ reported, announce, replaced, ...rest }: StoredNotification): object {
  return { ...rest, told: reported, news: announce, replaced: replaced?.map(encode) };
}

const format: ItemFormat<StoredNotification> = {
  schema,
  encode,
  migrations: [],
  belongsAt: (source, { pk, sk }) =>
    [keyOf(source), legacyKeyOf(source)].some((key) => key.pk === pk && key.sk === sk),
  // One function's damaged item must not hold up the notifications of the others.
  ifDamaged: "ignore",
};

/** An all-clear is kept for a day. Any other notification is kept until it is replaced. */
export function expiryOf({ state, at }: StoredNotification): Date | undefined {
  return state === allClear ? new Date(Date.parse(at) + 86_400_000) : undefined;
}

export function readNotification(
  fleet: Fleet,
  source: NotificationSource,
): Promise<StoredNotification | undefined> {
  return getItem(fleet, format, keyOf(source));
}

export function readNotifications(
  fleet: Fleet,
  functionName: string,
): Promise<StoredNotification[]> {
  return queryItems(fleet, format, partitions.notifications(functionName));
}

export function writeNotification(fleet: Fleet, notification: StoredNotification): Promise<void> {
  return putItem(fleet, format, keyOf(notification), notification, expiryOf(notification));
}

/** What release 0.1.0 stored for this source, unless `moveLegacyNotification` has moved it. */
export function readLegacyNotification(
  fleet: Fleet,
  source: NotificationSource,
): Promise<StoredNotification | undefined> {
  return getItem(fleet, format, legacyKeyOf(source));
}

export function readLegacyNotifications(fleet: Fleet): Promise<StoredNotification[]> {
  return queryItems(fleet, format, partitions.legacyNotifications);
}

/**
 * Moves a notification of release 0.1.0 to its function's partition, unless the function has already
 * stored one there. It keeps its id, so its delivery record still says whether it was sent.
 */
export async function moveLegacyNotification(
  fleet: Fleet,
  notification: StoredNotification,
): Promise<void> {
  const expiresAt = expiryOf(notification);
  await updateItem(fleet, format, keyOf(notification), {
    data: notification,
    ...(expiresAt ? { set: "expiresAt = :expiry" } : { remove: "expiresAt" }),
    condition: "attribute_not_exists(pk) OR expiresAt <= :now",
    values: {
      ":now": epochSeconds(fleet.clock.now()),
      ...(expiresAt && { ":expiry": epochSeconds(expiresAt) }),
    },
  });
  await deleteItem(fleet, format, legacyKeyOf(notification));
}
