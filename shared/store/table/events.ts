import * as z from "zod";
import { later } from "../../clock.ts";
import type { Fleet } from "../fleet.ts";
import type { ItemFormat } from "./format.ts";
import { putItem, queryItems } from "./items.ts";
import { partitions } from "./keys.ts";

/** The latest event of one type about one EKS cluster. `trueup drill` tells by these what AWS sends. */
export interface EventRecord {
  readonly account: string;
  readonly region: string;
  /** The name of the call that CloudTrail recorded, or else the event's `detail-type`. */
  readonly type: string;
  /** Absent if `dispatch` found no cluster's name in it. */
  readonly cluster?: string;
  /** The names of its fields, as dotted paths. */
  readonly keys: readonly string[];
  readonly at: string;
}

const format: ItemFormat<EventRecord> = {
  schema: z.looseObject({
    account: z.string(),
    region: z.string(),
    type: z.string(),
    cluster: z.string().optional(),
    keys: z.array(z.string()),
    at: z.string(),
  }),
  migrations: [],
  ifDamaged: "ignore",
};

const keptMs = 30 * 86_400_000;

export function readEventRecords(fleet: Fleet): Promise<EventRecord[]> {
  return queryItems(fleet, format, partitions.events);
}

export function writeEventRecord(fleet: Fleet, record: EventRecord): Promise<void> {
  const { account, region, cluster = "", type } = record;
  const key = { pk: partitions.events, sk: `${account}/${region}/${cluster}/${type}` };
  return putItem(fleet, format, key, record, later(fleet.clock, keptMs));
}
