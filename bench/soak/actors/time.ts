import { type Actor, countRunning, withServersUp } from "../storm.ts";
import { reconcilers, type World } from "../world/world.ts";

const scheduled = [...reconcilers, "rollout"];
const skipMs = 2_000;

export async function fireSchedules({ stage }: World): Promise<void> {
  for (const name of scheduled) await stage.events.fire(name);
}

/** The sweeps take turns, which spreads the work. */
function sweeper(): Actor {
  let turn = 0;
  return {
    name: "schedules",
    everyMs: 3_000,
    async act({ world }) {
      await world.stage.events.fire(scheduled[turn++ % scheduled.length] ?? "");
    },
  };
}

/** Rollouts are mostly waiting. The clock jumps only between passes, so no lease ends early. */
const idleSkipper: Actor = {
  name: "idle time",
  everyMs: 300,
  act: ({ world }) =>
    withServersUp(async () => {
      if (countRunning(world) === 0) await world.stage.clock.jump(skipMs);
    }),
};

export const timekeepers: readonly Actor[] = [
  sweeper(),
  idleSkipper,
  { name: "watchers", everyMs: 30_000, act: ({ world }) => world.stage.events.fire("watch") },
];
