import { setTimeout as sleep } from "node:timers/promises";
import type { Dice } from "../dice.ts";
import { fleetName } from "../release/names.ts";
import { type Actor, type Storm, withServersUp } from "../storm.ts";
import { deployNext } from "../world/deploy.ts";
import type { World } from "../world/world.ts";

export const isRolling = ({ assignments }: World): boolean =>
  assignments.at(-1)?.state.rollout.phase === "running";

export const isUpgradeHalted = ({ assignments }: World): boolean =>
  assignments.at(-1)?.state.upgrade?.track.rollout.phase === "halted";

export async function retry({ stage }: World, what: "rollout" | "upgrade"): Promise<void> {
  const { code, stderr } = await stage.cli([what, "retry", "--fleet", fleetName]);
  if (code !== 0) throw new Error(`trueup ${what} retry exited with ${code}: ${stderr}`);
}

/**
 * Mostly waits for the rollout, as a pipeline does: releases that are all superseded reach no cluster.
 * It always does for the first bad release and the first good one, which even a short run needs.
 */
async function deploy({ world, signal, wantsReleases }: Storm, dice: Dice): Promise<void> {
  if (!wantsReleases) return;
  await withServersUp(() => deployNext(world));
  const isHasty = world.releases.length > 3 && dice.chance(0.25);
  const untilMs = isHasty ? Date.now() + dice.between(0, 30_000) : Infinity;
  while (isRolling(world) && !signal.aborted && Date.now() < untilMs) await sleep(1_000);
}

export const operators: readonly Actor[] = [
  { name: "deployer", everyMs: 10_000, act: deploy },
  {
    name: "on call",
    everyMs: 20_000,
    async act({ world, meddling }) {
      if (!isUpgradeHalted(world)) return;
      await retry(world, "upgrade");
      meddling.add("retried upgrade");
    },
  },
];
