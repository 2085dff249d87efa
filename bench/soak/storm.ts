import { setTimeout as sleep } from "node:timers/promises";
import { type Dice, diceFor } from "./dice.ts";
import type { Tally } from "./tally.ts";
import type { World } from "./world/world.ts";

/** The time during which things go wrong. */
export interface Storm {
  readonly world: World;
  readonly startMs: number;
  /** A fault is counted once it has hit a request, a message, a process or stored state. */
  readonly faults: Tally;
  /** What people did. */
  readonly meddling: Tally;
  /** Cleared once only the upgrade is awaited, which further releases would hold up. */
  wantsReleases: boolean;
  /** Aborted when the storm is over. */
  readonly signal: AbortSignal;
}

/** Someone who acts again and again, for as long as the storm lasts. */
export interface Actor {
  readonly name: string;
  /** The mean pause before each act. */
  readonly everyMs: number;
  act(storm: Storm, dice: Dice): Promise<void>;
}

export function countRunning({ stage: { lambda } }: World): number {
  return lambda
    .invocations()
    .filter((each) => each.outcome === "running" && !lambda.longRunning.has(each.function)).length;
}

/** With more invocations than this, the machine is behind. Actors then wait, or no rollout would end. */
const busiest = 5;

export async function perform(storm: Storm, actor: Actor): Promise<void> {
  const dice = diceFor(storm.world.seed, actor.name);
  for (;;) {
    const pauseMs = dice.between(actor.everyMs / 2, actor.everyMs * 1.5);
    await sleep(pauseMs, undefined, { signal: storm.signal }).catch(() => {});
    while (countRunning(storm.world) > busiest && !storm.signal.aborted) await sleep(250);
    if (storm.signal.aborted) return;
    await actor.act(storm, dice);
  }
}

let clusterTurn: Promise<unknown> = Promise.resolve();

/** Keeps people's own requests apart from restarts, so that the record of what they did is exact. */
export function withServersUp<T>(work: () => Promise<T>): Promise<T> {
  const turn = clusterTurn.then(work);
  clusterTurn = turn.catch(() => {});
  return turn;
}
