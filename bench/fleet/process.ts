import { readdirSync, readFileSync } from "node:fs";
import type { Invocation } from "../../test/stage/lambda/lambda.ts";

/** What Linux has counted for a process since it started. */
export interface Counters {
  readonly cpuMs: number;
  /** Read and written, which in a warm function means its sockets. */
  readonly bytes: number;
}

export function countersOf(pid: number): Counters {
  const threads = readdirSync(`/proc/${pid}/task`);
  const cpuNs = threads.map((id) => Number.parseInt(read(pid, `task/${id}/schedstat`)));
  return {
    cpuMs: cpuNs.reduce((sum, each) => sum + each) / 1e6,
    bytes: field(pid, "io", "rchar") + field(pid, "io", "wchar"),
  };
}

/** The CPU time of all its threads. It is cheaper to read than `countersOf`, in steps of 10 ms. */
export function cpuMsOf(pid: number): number {
  const [user, system] = read(pid, "stat").split(") ").at(-1)?.split(" ").slice(11) ?? [];
  return (Number(user) + Number(system)) * 10;
}

/** The most that any of the processes behind these invocations has ever held. */
export function peakRssMb(invocations: readonly Invocation[]): number {
  return Math.max(...pidsOf(invocations).map((pid) => field(pid, "status", "VmHWM"))) / 1024;
}

export function pidsOf(invocations: readonly Invocation[]): number[] {
  return [...new Set(invocations.flatMap(({ pid }) => pid ?? []))];
}

function field(pid: number, file: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(read(pid, file))?.[1]);
}

function read(pid: number, file: string): string {
  return readFileSync(`/proc/${pid}/${file}`, "utf8");
}
