// npm run soak [-- --seed N --minutes N]. Exits with 1 on a violation.
import { randomInt } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseArgs } from "node:util";
import { checkout, ensureBuilt } from "../../scripts/ensure-built.ts";
import { cleanUpOnAnyExit } from "../../test/stage/exit.ts";
import { startStage } from "../../test/stage/stage.ts";
import { progress } from "../report.ts";
import { kubelets } from "./actors/kubelets.ts";
import { meddler } from "./actors/meddler.ts";
import { operators } from "./actors/operators.ts";
import { timekeepers } from "./actors/time.ts";
import { noAccessOutlives } from "./checks/access.ts";
import { noBadReleasePasses } from "./checks/bad-releases.ts";
import { missedPlants } from "./checks/check.ts";
import { convergence } from "./checks/convergence.ts";
import { noWrongDelete } from "./checks/deletes.ts";
import { noHookTwice } from "./checks/hooks.ts";
import { oneInstanceEach } from "./checks/instances.ts";
import { noLeak } from "./checks/leaks.ts";
import { noLostNotice } from "./checks/notices.ts";
import { noOrphan } from "./checks/orphans.ts";
import { withinLimits } from "./checks/platform.ts";
import { noUpdateTwice } from "./checks/updates.ts";
import { keepEvidence, narrate } from "./evidence.ts";
import { disturbApiServer } from "./faults/api-server.ts";
import { disturbAws } from "./faults/aws.ts";
import { disasters } from "./faults/disasters.ts";
import { killer } from "./faults/kill.ts";
import { disturbMessages, replayer } from "./faults/messages.ts";
import { fullMinutes, gapsIn, gapsInReleases } from "./gaps.ts";
import { recover, sweepUntilRight } from "./recovery.ts";
import { perform, type Storm } from "./storm.ts";
import { describeWork } from "./summary.ts";
import { newTally } from "./tally.ts";
import { createWorld } from "./world/create.ts";
import { addLockedCluster } from "./world/sites.ts";

const checks = [
  convergence,
  noLostNotice,
  noWrongDelete,
  noOrphan,
  oneInstanceEach,
  noHookTwice,
  noUpdateTwice,
  noAccessOutlives,
  noBadReleasePasses,
  noLeak,
  withinLimits,
];
/** For how long the faults may go on beyond their minutes, until they have met enough work. */
const overtimeMs = 15 * 60_000;
const overheadMs = 20 * 60_000;

function readOptions(): { seed: number; minutes: number } {
  try {
    const { values } = parseArgs({
      options: { seed: { type: "string" }, minutes: { type: "string" } },
    });
    const seed = Number(values.seed ?? randomInt(1e6));
    const minutes = Number(values.minutes ?? fullMinutes);
    if (Number.isSafeInteger(seed) && minutes > 0 && minutes <= 120) return { seed, minutes };
  } catch (error) {
    progress(String(error));
  }
  progress("Usage: npm run soak -- [--seed WHOLE_NUMBER] [--minutes UP_TO_120]");
  return process.exit(2);
}

/** A slow machine takes longer, rather than passing on less. Resolves to what still did not happen. */
async function rage(storm: Storm, over: AbortController, minutes: number): Promise<string[]> {
  const stormMs = minutes * 60_000;
  for (const site of storm.world.sites) disturbApiServer(storm, site);
  disturbMessages(storm);
  const byService = disturbAws(storm);
  await addLockedCluster(storm.world);

  async function end(): Promise<string[]> {
    const latestMs = Date.now() + stormMs + overtimeMs;
    await sleep(stormMs);
    for (let told = ""; ; await sleep(10_000)) {
      const gaps = gapsIn(storm, byService, minutes);
      if (gaps.length === 0 || Date.now() > latestMs) return gaps;
      storm.wantsReleases = gapsInReleases(storm).length > 0;
      if (told !== gaps.join("; ")) progress(`The faults go on: ${(told = gaps.join("; "))}`);
    }
  }
  const ticker = setInterval(() => progress(`${storm.faults.total()} faults so far`), 60_000);
  const people = [meddler, ...operators, kubelets, ...timekeepers];
  const actors = [...people, killer, replayer, ...disasters(storm.world)];
  const ending = end().finally(() => over.abort());
  const [gaps] = await Promise.all([ending, ...actors.map((actor) => perform(storm, actor))]);
  clearInterval(ticker);

  const { faults, meddling, startMs } = storm;
  const seconds = Math.round((Date.now() - startMs) / 1000);
  console.log(`Seed ${storm.world.seed}: ${faults.total()} faults in ${seconds} s`);
  console.log(`Faults: ${faults.describe()}`);
  console.log(`AWS faults by service: ${byService.describe()}`);
  console.log(`Meddling: ${meddling.describe()}`);
  return gaps;
}

function report(name: string, violations: readonly string[]): void {
  console.log(`${violations.length === 0 ? "ok    " : "FAILED"} ${name}`);
  for (const each of violations.slice(0, 20)) console.log(`         ${each}`);
  if (violations.length > 0) process.exitCode = 1;
}

const { seed, minutes } = readOptions();
cleanUpOnAnyExit();
const boundMs = minutes * 60_000 + overtimeMs + overheadMs;
setTimeout(() => {
  report("the run ends in time", [`it took over ${boundMs / 60_000} minutes`]);
  process.exit();
}, boundMs);

progress(`Soaking for ${minutes} minutes with seed ${seed}`);
// A run is short of CPU time, and each kill is followed by a cold start.
const NODE_COMPILE_CACHE = join(checkout, ".stage/compile-cache");
Object.assign(process.env, { NODE_COMPILE_CACHE, GOGC: "200", GOMAXPROCS: "1" });
await ensureBuilt();
const stage = await startStage();
stage.queues.concurrency = 2;
narrate(stage);
const world = await createWorld(stage, seed);
const keepIfFailed = (code: unknown): void => {
  if (code) progress(`The evidence is in ${keepEvidence(world)}`);
};
// This goes before the stage's own listeners, which remove the audit logs.
process.prependListener("exit", keepIfFailed);
if (!(await sweepUntilRight(world))) {
  report("the fleet converges before any fault", await convergence.violations(world));
  process.exit(1);
}

progress("The fleet is in sync, and the faults begin");
const over = new AbortController();
const atFirst = { faults: newTally(), meddling: newTally(), wantsReleases: true };
const storm = { world, startMs: Date.now(), ...atFirst, signal: over.signal };
const gaps = await rage(storm, over, minutes);
for (const line of await describeWork(storm)) console.log(line);

console.log(`Recovery: ${(await recover(world)).describe()}`);
stage.queues.stop();
await stage.lambda.stop();

for (const check of checks) report(check.name, await check.violations(world));
const isWrong = process.exitCode !== undefined;
report("enough faults, of every kind, met enough work", gaps);
// Plants in a world that is wrong already would prove little, and would spoil the evidence.
if (isWrong) process.exit();
const missed: string[] = [];
for (const check of checks) {
  missed.push(...(await missedPlants(check, world)).map((each) => `${check.name}: ${each}`));
}
report("each check notices the violations planted for it", missed);
process.exit();
