import { median, spread } from "../report.ts";
import type { Sample } from "./rig.ts";

export function times(samples: readonly Sample[]): number[] {
  return samples.map(({ ms }) => ms);
}

/** The time, how many times as fast as the peer that is, and the API server's CPU time. */
export function cells(samples: readonly Sample[], peer: readonly Sample[]): (string | number)[] {
  return [
    spread(times(samples)),
    median(times(peer)) / median(times(samples)),
    spread(samples.map(({ serverCpuMs }) => serverCpuMs)),
  ];
}
