import type { Clock } from "../../../shared/clock.ts";
import { type Problem, TrueupError } from "../../../shared/problem.ts";
import type { DrillStep } from "../../../shared/kind/drill.ts";
import { progress } from "../../terminal.ts";

export interface Outcome {
  readonly name: DrillStep["name"];
  readonly result: "passed" | "failed" | "skipped";
  readonly durationMs?: number;
  readonly problems?: readonly Problem[];
}

/** After a failure it does no more damage. */
export async function take(steps: readonly DrillStep[], clock: Clock): Promise<Outcome[]> {
  const outcomes: Outcome[] = [];
  for (const step of steps) {
    const { name } = step;
    const startedAt = clock.now();
    const elapsedMs = (): number => clock.now().getTime() - startedAt.getTime();
    progress(`Step ${outcomes.length + 1}: ${name}`);
    try {
      await step.run();
      outcomes.push({ name, result: "passed", durationMs: elapsedMs() });
    } catch (error) {
      if (!(error instanceof TrueupError)) throw error;
      outcomes.push({ name, result: "failed", durationMs: elapsedMs(), problems: error.problems });
      break;
    }
  }
  return [...outcomes, ...steps.slice(outcomes.length).map(skipped)];
}

export function skipped({ name }: DrillStep): Outcome {
  return { name, result: "skipped" };
}
