import * as z from "zod";
import { parseStored } from "../stored.ts";

/** The longest message delay that SQS allows. */
export const longestDelayMs = 900_000;

const workMessage = z.object({
  version: z.literal(1),
  function: z.string().min(1),
  /** A `clusterId`. */
  cluster: z.string().min(1),
  cause: z.enum(["sweep", "release", "cluster", "event", "unauthorized", "operator", "timer"]),
  /** When the cause arose. A pass that started after this has already seen it. */
  causedAt: z.iso.datetime(),
  /** Set on a timer message, which is dropped unless the lease still holds this id. */
  wakeId: z.string().optional(),
  /** How often the message was sent again because the lease was taken. */
  hops: z.int().min(0).default(0),
});

/**
 * Asks one function for one pass on one cluster. The message carries no state, so it may be lost or
 * repeated.
 */
export type WorkMessage = z.output<typeof workMessage>;
export type Cause = WorkMessage["cause"];

/** An id under which `dispatch` stores its answer, once it has read the clusters from EKS afresh. */
const request = z.string().max(100).optional();

export const dispatchMessage = z.discriminatedUnion("type", [
  z.object({
    version: z.literal(1),
    type: z.literal("sweep"),
    function: z.string().min(1),
    request,
  }),
  z.object({ version: z.literal(1), type: z.literal("release") }),
  z.object({ version: z.literal(1), type: z.literal("census") }),
  z.object({ version: z.literal(1), type: z.literal("support") }),
  z.object({ version: z.literal(1), type: z.literal("notices"), causedAt: z.iso.datetime() }),
  /** Asks for a test notification, which people can recognise by its code. */
  z.object({ version: z.literal(1), type: z.literal("drill"), code: z.hex().max(16) }),
  /** Asks `dispatch` to describe one cluster, which need not be known yet. */
  z.object({
    version: z.literal(1),
    type: z.literal("cluster"),
    account: z.string(),
    region: z.string(),
    name: z.string().min(1),
    /** How many polls of this cluster came before this one. */
    looks: z.int().min(0),
    /** Set on a repeated poll, which is dropped unless the lease still holds this id. */
    wakeId: z.string().optional(),
    request,
  }),
]);

export type DispatchMessage = z.output<typeof dispatchMessage>;

export function workFor(name: string, cluster: string, cause: Cause, now: Date): WorkMessage {
  return { version: 1, function: name, cluster, cause, causedAt: now.toISOString(), hops: 0 };
}

export type ClusterPoll = Extract<DispatchMessage, { type: "cluster" }>;

/** The message that starts `dispatch` polling one cluster. */
export function clusterPoll({
  account,
  region,
  name,
}: Pick<ClusterPoll, "account" | "region" | "name">): ClusterPoll {
  return { version: 1, type: "cluster", account, region, name, looks: 0 };
}

export function parseWorkMessage(body: string): WorkMessage {
  return parseStored("queue message", workMessage, body);
}

export function parseDispatchMessage(body: string): DispatchMessage {
  return parseStored("queue message", dispatchMessage, body);
}
