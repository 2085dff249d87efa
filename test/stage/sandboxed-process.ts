import { type ChildProcess, fork } from "node:child_process";
import { devNull } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { fromSnapshot } from "../support/node-snapshot.ts";
import { isThrifty } from "../support/thrift.ts";
import type { StageClock } from "./clock.ts";

export interface SandboxOptions {
  readonly clock: StageClock;
  /** The whole environment: nothing of the developer's is passed on. */
  readonly env: NodeJS.ProcessEnv;
  readonly cwd?: string;
  readonly args?: readonly string[];
  readonly nodeArgs?: readonly string[];
}

export const sandboxUrl = pathToFileURL(join(import.meta.dirname, "sandbox.ts")).href;

/** These processes live for seconds, and load the same code again and again. */
const shortLived = [
  // The compile cache then holds every function, and not only the top level.
  "--no-lazy",
  // Optimizing and collecting garbage begin later, as they rarely pay for themselves.
  "--invocation-count-for-maglev=10000",
  "--invocation-count-for-turbofan=50000",
  "--min-semi-space-size=16",
  "--initial-old-space-size=128",
  "--single-threaded",
];

const running = new Set<ChildProcess>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

/** Runs a Node program under sandbox.ts, and keeps it told of the clock's jumps. */
export function forkSandboxed(program: string, options: SandboxOptions): ChildProcess {
  const { clock, env, cwd, args = [], nodeArgs = [] } = options;
  const child = fork(program, args, {
    cwd,
    env: {
      KUBECONFIG: devNull,
      NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE,
      ...env,
      STAGE_CLOCK_OFFSET_MS: String(clock.offsetMs),
    },
    execArgv: [
      ...(isThrifty() ? fromSnapshot(shortLived) : []),
      "--import",
      sandboxUrl,
      ...nodeArgs,
    ],
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  });
  const waiting: (() => void)[] = [];
  const unfollow = clock.follow(
    (offsetMs) =>
      new Promise((resolve) => {
        waiting.push(resolve);
        child.send({ offsetMs }, () => {});
      }),
  );
  running.add(child);
  child.on("message", (message: object) => "offsetMs" in message && waiting.shift()?.());
  child.on("exit", () => {
    running.delete(child);
    unfollow();
    for (const resolve of waiting) resolve();
  });
  return child;
}
