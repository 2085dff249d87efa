import { hasStatus } from "../../shared/kube/errors.ts";
import { playKubelets } from "./actors/kubelets.ts";
import { isRolling, isUpgradeHalted, retry } from "./actors/operators.ts";
import { fireSchedules } from "./actors/time.ts";
import { undeclaredAccess } from "./checks/access.ts";
import { convergence } from "./checks/convergence.ts";
import { noOrphan } from "./checks/orphans.ts";
import { newTally, type Tally } from "./tally.ts";
import { deployNext } from "./world/deploy.ts";
import { latestRelease, type World } from "./world/world.ts";

const mostSweeps = 24;
/** Short enough for a rollout's deadline to leave room for its hooks. */
const stepMs = 10_000;
const stepsPerSweep = 12;
/** Beyond the longest time for which a queue hides the message of a killed function. */
const redeliveryMs = 31 * 60_000;

function isAnythingRolling(world: World): boolean {
  const ofUpgrade = world.assignments.at(-1)?.state.upgrade?.track.rollout.phase;
  return isRolling(world) || ofUpgrade === "running";
}

async function sweep(world: World, steps: Tally): Promise<void> {
  await fireSchedules(world);
  await world.stage.settle();
  for (let step = 0; step < stepsPerSweep; step += 1) {
    await playKubelets(world);
    await world.stage.clock.jump(stepMs);
    await world.stage.settle();
    if (!isAnythingRolling(world) && (await isRight(world))) break;
  }
  steps.add("sweeps");
}

async function isRight(world: World): Promise<boolean> {
  if (undeclaredAccess(world).length > 0) return false;
  try {
    const wrong = await Promise.all([convergence, noOrphan].map((each) => each.violations(world)));
    return wrong.flat().length === 0;
  } catch (error) {
    // A kind that trueup has yet to install.
    if (hasStatus(error, 404)) return false;
    throw error;
  }
}

/** Does what a halt asks of an operator, once: a fix for a bad release, and otherwise a retry. */
async function answerHalts(world: World, steps: Tally): Promise<void> {
  const latest = latestRelease(world);
  const phase = world.assignments.at(-1)?.state.rollout.phase;
  if (phase !== "running" && latest.flaw !== undefined) {
    await deployNext(world);
    steps.add("fixes deployed");
  } else if (phase !== "running" && phase !== "complete" && latest.retries === 0) {
    latest.retries += 1;
    await retry(world, "rollout");
    steps.add("rollout retries");
  }
  if (isUpgradeHalted(world) && steps.of("upgrade retries") === 0) {
    await retry(world, "upgrade");
    steps.add("upgrade retries");
  }
}

/** Leaves the fleet to its schedules and timers, on a clock that jumps. Nothing is repaired for it. */
export async function sweepUntilRight(world: World, steps = newTally()): Promise<boolean> {
  for (let sweeps = 0; !(await isRight(world)); sweeps += 1) {
    if (sweeps === mostSweeps) return false;
    await answerHalts(world, steps);
    await sweep(world, steps);
  }
  return true;
}

/** Resolves to the steps that it took, whether or not they were enough. */
export async function recover(world: World): Promise<Tally> {
  const steps = newTally();
  await world.stage.settle();
  if (!(await sweepUntilRight(world, steps))) return steps;
  // The oldest messages come last, to a fleet that has moved on.
  await world.stage.clock.jump(redeliveryMs);
  await sweep(world, steps);
  await sweepUntilRight(world, steps);
  return steps;
}
