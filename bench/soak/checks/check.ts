import type { World } from "../world/world.ts";

export interface Check {
  readonly name: string;
  violations(world: World): Promise<string[]>;
  /** Does what the check forbids, once for each way that it has of noticing. */
  readonly plants: readonly ((world: World) => Promise<unknown>)[];
}

/** A check that misses a planted violation proves nothing. Spoils the world for any further use. */
export async function missedPlants(check: Check, world: World): Promise<string[]> {
  const missed: string[] = [];
  for (const [index, plant] of check.plants.entries()) {
    const before = await check.violations(world);
    await plant(world);
    const after = await check.violations(world);
    if (after.every((each) => before.includes(each))) {
      missed.push(`the check missed planted violation ${index + 1}`);
    }
  }
  return missed;
}
