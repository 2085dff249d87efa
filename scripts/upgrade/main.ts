// `npm run test:upgrade`: deploys a released commit on the local stage, stops in the middle of a
// rollout, deploys the checkout over it, and checks that the fleet carries on.
import { join } from "node:path";
import { parseArgs } from "node:util";
import { checkout } from "../ensure-built.ts";
import { cleanUpOnAnyExit } from "../../test/stage/exit.ts";
import { type Stage, startStage } from "../../test/stage/stage.ts";
import { buildBaseline } from "./baseline.ts";
import { type Build, buildCheckout, buildCommit } from "./builds.ts";
import { checkCorrection } from "./checks/corrected.ts";
import { checkEksKinds } from "./checks/eks-kinds.ts";
import { checkNoFaults } from "./checks/faults.ts";
import {
  checkAfterUpgrade,
  checkBeforeActivation,
  checkBeforeUpgrade,
} from "./checks/preserved.ts";
import { checkLaterDeploys, checkOperatorRequests, checkRolloutGoesOn } from "./checks/working.ts";
import { cliOf } from "./cli.ts";
import { pauseBeforeActivation } from "./deploy.ts";
import { startFleet, type TestFleet } from "./fleet.ts";
import { revisions } from "./project.ts";

/** Release 0.1.0. */
const releasedCommit = "094e7f0";

async function upgrade(fleet: TestFleet, old: Build, current: Build): Promise<void> {
  const before = await buildBaseline(fleet, old);
  const cli = cliOf(fleet.stage, current);
  await checkBeforeUpgrade(cli, before);

  console.error("Deploying the checkout with the same config...");
  const stack = await pauseBeforeActivation(
    fleet.stage,
    () => fleet.deploy(current, revisions.inFlight),
    () => checkBeforeActivation(fleet, cli, before),
  );
  await checkAfterUpgrade(fleet, cli, before, stack);
  await checkOperatorRequests(fleet, cli, before);
  await checkRolloutGoesOn(fleet, cli, before);
  await checkLaterDeploys(fleet, cli, before, current);
  await fleet.stage.settle();
  await checkNoFaults(fleet.stage);
}

async function main(): Promise<void> {
  const { values } = parseArgs({ options: { from: { type: "string", default: releasedCommit } } });
  const old = buildCommit(values.from);
  const current = await buildCheckout();
  console.error(`Upgrading a fleet from ${values.from} to the checkout, on the local stage.`);
  // Only that release gave a chart the names of variables in place of their values.
  await onNewStage(async (stage) =>
    values.from === releasedCommit
      ? checkCorrection(await startFleet(stage), old, current)
      : checkEksKinds(stage, old, current),
  );
  await onNewStage(async (stage) => upgrade(await startFleet(stage), old, current));
}

async function onNewStage(use: (stage: Stage) => Promise<void>): Promise<void> {
  const stage = await startStage();
  await use(stage).finally(() => stage.stop());
}

// As in vitest.config.ts, these save CPU time in the Go servers and in each cold start.
Object.assign(process.env, {
  GOGC: "200",
  GOMAXPROCS: "1",
  NODE_COMPILE_CACHE: join(checkout, ".stage/compile-cache"),
});
cleanUpOnAnyExit();
try {
  await main();
} catch (error) {
  console.error(error instanceof Error ? error.message : error);
  console.error(
    "The upgrade test did not run to its end. Usage: npm run test:upgrade [-- --from COMMIT]",
  );
  process.exitCode = 1;
}
process.exit();
