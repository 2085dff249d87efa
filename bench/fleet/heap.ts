import { megabyte } from "../../shared/yaml/limits.ts";
import type { Stage } from "../../test/stage/stage.ts";
import { waitFor } from "./rig.ts";

/** Lets `retainedMb` ask the processes of this function that start from now on. */
export function addHeapProbe({ lambda }: Stage, name: string): void {
  const probe = import.meta.resolve("./heap-probe.ts");
  Object.assign(lambda.find(name).variables, { NODE_OPTIONS: `--expose-gc --import ${probe}` });
}

/** The heap and buffers that the process of the latest invocation holds after a full collection. */
export async function retainedMb(stage: Stage, name: string): Promise<number> {
  const pid = stage.lambda.invocations(name).at(-1)?.pid;
  if (pid === undefined) throw new Error(`${name} has not run`);
  const answers = (): number[] =>
    stage
      .logs(name)
      .filter(({ message }) => message === "memory retained")
      .map(({ heapUsed, arrayBuffers }) => heapUsed + arrayBuffers);
  const before = answers().length;
  process.kill(pid, "SIGUSR2");
  await waitFor("the heap's size", async () => answers().length > before, 100);
  return (answers().at(-1) ?? NaN) / megabyte;
}
