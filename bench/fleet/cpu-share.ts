/**
 * Holds a process to a share of one CPU, by stopping it whenever it has used more than it has
 * earned. A cgroup would do the same, but needs root. This file is also the worker that does it, as
 * the main thread is often busy for longer than a step.
 */
import { isMainThread, Worker, workerData } from "node:worker_threads";
import { cpuMsOf } from "./process.ts";

interface Limit {
  readonly pid: number;
  readonly share: number;
}

const stepMs = 10;
/** An idle process can save up no more than its share of this time. */
const periodMs = 100;

/** Lambda gives a function a whole CPU at 1,769 MB, and less in proportion. */
export const shareOfLambda = (memoryMb: number): number => memoryMb / 1769;

/** Returns the way to lift the limit. Call it before the process ends. */
export function limitCpu(limit: Limit): () => Promise<void> {
  const worker = new Worker(import.meta.filename, { workerData: limit });
  // The worker fails if the process dies, which its invocation reports.
  worker.on("error", () => {}).unref();
  return async () => {
    const wasRunning = worker.threadId !== -1;
    await worker.terminate();
    if (wasRunning) process.kill(limit.pid, "SIGCONT");
  };
}

function enforce({ pid, share }: Limit): void {
  let [atMs, usedMs, creditMs, isStopped] = [performance.now(), cpuMsOf(pid), 0, false];
  setInterval(() => {
    const [nowMs, totalMs] = [performance.now(), cpuMsOf(pid)];
    creditMs = Math.min(creditMs + share * (nowMs - atMs) - (totalMs - usedMs), share * periodMs);
    [atMs, usedMs] = [nowMs, totalMs];
    if (isStopped === creditMs < 0) return;
    isStopped = !isStopped;
    process.kill(pid, isStopped ? "SIGSTOP" : "SIGCONT");
  }, stepMs);
}

if (!isMainThread) enforce(workerData as Limit);
