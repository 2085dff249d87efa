import { deepStrictEqual, ok, strictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { overlapAfter } from "../../functions/watch/overlap.ts";
import { partitions } from "../../shared/store/table/keys.ts";
import type { Invocation } from "../../test/stage/lambda/lambda.ts";
import { type LogRecord, logsOf } from "../../test/stage/lambda/telemetry.ts";
import { figure, progress, spread, type Suite, table } from "../report.ts";
import { asYaml, workloadKinds } from "../workload.ts";
import { limitCpu, shareOfLambda } from "./cpu-share.ts";
import { manyKinds } from "./many-kinds.ts";
import { cpuMsOf, peakRssMb } from "./process.ts";
import { type FleetRig, waitFor, withFleet } from "./rig.ts";
import { editAndRepair, hintsOf, startChurn } from "./watch-load.ts";
import { openWatches } from "./watcher.ts";

const [clusters, kinds, objects] = [100, 40, 500];
const tenants = objects / 2 / workloadKinds;
const statusChangesPerSecond = 2;
/** The third runs in the process of the first, which still holds that one's garbage. */
const invocations = 3;
const steadyMs = 20_000;
const edits = 3;
const editPauseMs = 10_000;
const editIntoHandoverMs = 30_000;
/** The next watcher starts 20 to 80 s before the overlap must begin, as the schedule happens to fall. */
const handoverMs = 30_000;
const mostMemory = 0.75;

interface Watcher {
  readonly invocation: Invocation;
  readonly pid: number;
  readonly cpuBeforeMs: number;
  /** Resolves to the time at which the invocation ended. */
  readonly ended: Promise<number>;
  liftLimit(): Promise<void>;
}

export const watch: Suite = {
  name: "watch",
  run: () =>
    withFleet(async (rig) => {
      const { folder } = rig.stage.project({ "objects.yaml": asYaml(manyKinds(objects, kinds)) });
      await rig.deploy(folder, { watch: {} });
      await rig.start();
      await rig.growTo(clusters);
      rig.stage.queues.pause("bundle");
      const stopChurn = startChurn(rig, statusChangesPerSecond, tenants);
      return measure(rig).finally(stopChurn);
    }),
};

async function measure(rig: FleetRig): Promise<string[]> {
  const { stage } = rig;
  const { memoryMb } = stage.lambda.find("watch");
  const share = shareOfLambda(memoryMb);
  const ownWatches = await openWatches(rig);
  const longestLeaseGapMs = observeLeases(rig);
  let edited = 0;
  const edit = (): Promise<number[]> => editAndRepair(rig, edited++ % tenants);

  const columns: (string | number)[][] = [];
  const delays = { steady: [] as number[], handover: [] as number[] };
  let previous: Watcher | undefined;
  for (let count = 1; count <= invocations; count += 1) {
    progress(`  invocation ${count}`);
    const watcher = await takeOver(rig, share, previous);
    const beganMs = performance.now();
    const opened = untilOpen(watcher);
    if (previous !== undefined) {
      await Promise.race([opened, sleep(editIntoHandoverMs)]);
      delays.handover.push(...(await edit()));
    }
    const { seconds, cpuSeconds } = await opened;
    const overlapSeconds = previous === undefined ? "" : ((await previous.ended) - beganMs) / 1000;
    await previous?.liftLimit();

    const [fromMs, cpuFromMs] = [performance.now(), cpuMsOf(watcher.pid)];
    await sleep(steadyMs);
    const used = (cpuMsOf(watcher.pid) - cpuFromMs) / (performance.now() - fromMs);
    // One more in each cluster is on its ledgers.
    strictEqual((await openWatches(rig)) - ownWatches, clusters * (kinds + 1));
    for (let at = 0; count === 1 && at < edits; at += 1) {
      delays.steady.push(...(await edit()));
      await sleep(editPauseMs);
    }
    const peakMb = peakRssMb([watcher.invocation]);
    const longestGap = longestLeaseGapMs(watcher) / 1000;
    const usedPart = `${figure((100 * used) / share)}%`;
    columns.push([seconds, cpuSeconds, overlapSeconds, usedPart, longestGap, peakMb]);
    progress(
      `    ${columns.at(-1)?.join(", ")}; hints after ${spread(Object.values(delays).flat())}`,
    );
    previous = watcher;
  }
  await previous?.liftLimit();

  checkLogs(rig);
  const peakMb = peakRssMb(stage.lambda.invocations("watch"));
  ok(peakMb <= mostMemory * memoryMb, `watch took ${figure(peakMb)} MB of its ${memoryMb}`);
  const rows = [
    `Seconds until all ${figure(clusters * (kinds + 1))} watches are open`,
    "CPU seconds until then",
    "Seconds for which the previous watcher stays",
    "Part of its CPU share that status changes then take",
    "Most seconds between two renewals of its 45 s lease",
    `Peak of its process so far, MB of ${memoryMb}`,
  ];
  return [
    ...table(
      ["Invocation", "First", "Second, in a new process", "Third, in the first one's process"],
      rows.map((name, row) => [name, ...columns.map((column) => column[row] ?? "")]),
    ),
    ...table(
      [`An edit in all ${clusters} clusters at once`, "Hints", "From the edit to a cluster's hint"],
      [
        ["With one watcher", delays.steady.length, spread(delays.steady)],
        ["During a handover", delays.handover.length, spread(delays.handover)],
      ],
    ),
  ];
}

/** Moves the clock to where the previous watcher lets its lease expire, and starts the next. */
async function takeOver({ stage }: FleetRig, share: number, previous?: Watcher): Promise<Watcher> {
  const { lambda, clock } = stage;
  if (previous !== undefined) {
    const { timeoutMs } = lambda.find("watch");
    const overlapMs = overlapAfter(logged(previous, "watches open")?.durationMs);
    const endMs = previous.invocation.startedAt.getTime() + timeoutMs;
    const expiresMs = endMs - overlapMs - handoverMs;
    await clock.jump(expiresMs - clock.now().getTime());
  }
  const warm = lambda.invocations("watch").at(-2)?.pid;
  const cpuBeforeMs = warm === undefined ? 0 : cpuMsOf(warm);
  const ended = lambda.invoke("watch", { version: 1 }).then(() => performance.now());
  const invocation = lambda.invocations("watch").at(-1);
  const pid = invocation?.pid;
  ok(invocation !== undefined && pid !== undefined);
  return { invocation, pid, cpuBeforeMs, ended, liftLimit: limitCpu({ pid, share }) };
}

function logged({ invocation }: Watcher, wanted: string): LogRecord | undefined {
  return logsOf([invocation]).find(({ message }) => message === wanted);
}

async function untilOpen(watcher: Watcher): Promise<{ seconds: number; cpuSeconds: number }> {
  const fromMs = performance.now();
  async function isOpen(): Promise<boolean> {
    strictEqual(watcher.invocation.outcome, "running", watcher.invocation.logs.join("\n"));
    return logged(watcher, "watches open") !== undefined;
  }
  await waitFor("the watches", isOpen, 500);
  const cpuSeconds = (cpuMsOf(watcher.pid) - watcher.cpuBeforeMs) / 1000;
  return { seconds: (performance.now() - fromMs) / 1000, cpuSeconds };
}

/** Returns the way to get a watcher's longest time between two writes of its lease, in real time. */
function observeLeases({ stage }: FleetRig): (watcher: Watcher) => number {
  const writes: { readonly atMs: number; readonly holder: string }[] = [];
  stage.aws.observe(({ operation, input }) => {
    if (operation !== "UpdateItem" || input.Key.pk.S !== partitions.shardLeases) return;
    writes.push({ atMs: performance.now(), holder: input.ExpressionAttributeValues[":me"].S });
  });
  return (watcher) => {
    strictEqual(logged(watcher, "shard lease lost"), undefined);
    const times = writes.filter(({ holder }) => holder === writes.at(-1)?.holder);
    return Math.max(
      ...times.map(({ atMs }, at) => (times[at + 1]?.atMs ?? performance.now()) - atMs),
    );
  };
}

/** Nothing may have failed, and only the edited objects may have caused a pass. */
function checkLogs(rig: FleetRig): void {
  const complaints = rig.stage.logs("watch").filter(({ level }) => level !== "INFO");
  deepStrictEqual(complaints.slice(0, 5), []);
  const named: string[] = hintsOf(rig).flatMap((hint) => hint.objects);
  deepStrictEqual([...new Set(named.filter((key) => !key.startsWith("ConfigMap/team-")))], []);
}
