import * as z from "zod";
import type { Fleet } from "../fleet.ts";
import type { ItemFormat } from "./format.ts";
import { deleteItem, itemsIfFew, keyOfItem, parseItem, putItem, queryItems } from "./items.ts";
import { type Key, partitions } from "./keys.ts";
import { bundleAsUnit, unitAsBundle } from "./stored-names.ts";

/** What a suspension applies to. */
export interface Scope {
  /** A `clusterId`. Absent for every cluster. */
  readonly cluster?: string;
  /** A unit's name. Absent for every unit, and for all else that functions write in a cluster. */
  readonly unit?: string;
}

export interface Suspension extends Scope {
  readonly reason: string;
  /** The ARN of the operator. */
  readonly by: string;
  readonly at: string;
  readonly until?: string;
}

const format: ItemFormat<Suspension> = {
  schema: z
    .looseObject({
      cluster: z.string().optional(),
      bundle: z.string().optional(),
      reason: z.string(),
      by: z.string(),
      at: z.string(),
      until: z.string().optional(),
    })
    .transform(bundleAsUnit),
  encode: unitAsBundle,
  migrations: [],
  // Otherwise functions would resume the writes that an operator stopped.
  ifDamaged: "reject",
};

const every = "*";
/** Up to this many, one query for the whole fleet's suspensions is cheaper than one for each scope. */
const few = 20;

/** The suspensions in force for one cluster, including the fleet-wide ones. */
export async function readSuspensions(fleet: Fleet, cluster: string): Promise<Suspension[]> {
  const prefixes = [every, cluster].map((scope) => `${scope}#`);
  const all = await itemsIfFew(fleet, partitions.suspensions, few);
  if (all !== undefined) {
    return all
      .filter((item) => prefixes.some((prefix) => keyOfItem(item).sk.startsWith(prefix)))
      .flatMap((item) => parseItem(fleet, format, item) ?? []);
  }
  const found = await Promise.all(
    prefixes.map((prefix) => queryItems(fleet, format, partitions.suspensions, { prefix })),
  );
  return found.flat();
}

/** Every suspension in force, including those of clusters that have left. */
export function readAllSuspensions(fleet: Fleet): Promise<Suspension[]> {
  return queryItems(fleet, format, partitions.suspensions);
}

/** Replaces the suspension of the same scope. */
export function writeSuspension(fleet: Fleet, suspension: Suspension): Promise<void> {
  const { until } = suspension;
  const expiresAt = until === undefined ? undefined : new Date(until);
  return putItem(fleet, format, keyOf(suspension), suspension, expiresAt);
}

export function deleteSuspension(fleet: Fleet, scope: Scope): Promise<void> {
  return deleteItem(fleet, format, keyOf(scope));
}

function keyOf({ cluster = every, unit = every }: Scope): Key {
  return { pk: partitions.suspensions, sk: `${cluster}#${unit}` };
}
