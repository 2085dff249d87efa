import { TrueupError } from "../../../../shared/problem.ts";
import type { DrillStep } from "../../../../shared/kind/drill.ts";
import { examine } from "../../doctor/examine.ts";
import { problemsIn } from "../../doctor/results.ts";
import type { Scene } from "../scene.ts";

export function reachStep({ examination, cluster, trials }: Scene): DrillStep {
  return {
    name: "reach",
    does: "run the checks of `trueup doctor` from the deployed functions",
    async run() {
      const checks = await examine(examination, cluster);
      trials.hasSignedIn = checks.some(
        ({ name, result }) => name === "sign-in" && result === "passed",
      );
      const problems = problemsIn(checks);
      if (problems.length > 0) throw new TrueupError(problems);
    },
  };
}
