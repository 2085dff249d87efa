import { describeObject } from "../../kube/object.ts";
import { worstHealth } from "../../health/status.ts";
import type { SyncProblem } from "../problems.ts";
import type { AppliedBundle } from "./apply.ts";
import { type BundleContext, isUndoing } from "./context.ts";
import { isNotApplied } from "./results.ts";

/** The problem of waiting for the first of these dependencies that `unready` has a reason for. */
export function awaitedUnit(
  dependsOn: readonly string[],
  unready: ReadonlyMap<string, string> | undefined,
): SyncProblem | undefined {
  const [what] = dependsOn.flatMap((name) => unready?.get(name) ?? []);
  if (what === undefined) return undefined;
  return {
    state: "waiting",
    code: "dependency-not-ready",
    what,
    fix: "Wait, or look at its status",
  };
}

/**
 * Why a bundle's changes must wait for a unit in its `dependsOn`. A dependency that does not go
 * to this cluster is ignored, and a rollback waits for no bundle. An observed bundle changes nothing,
 * and waiting would only hide how it differs.
 */
export function dependencyProblem(
  { sync, bundle }: BundleContext,
  applied: readonly AppliedBundle[],
): SyncProblem | undefined {
  if (bundle.settings.mode === "observe") return undefined;
  const ofOtherKind = awaitedUnit(bundle.settings.dependsOn, sync.request.unreadyUnits);
  if (ofOtherKind !== undefined || isUndoing(sync)) return ofOtherKind;
  for (const { name } of sync.request.bundles) {
    if (!bundle.settings.dependsOn.includes(name)) continue;
    const dependency = applied.find(({ context }) => context.bundle.name === name);
    if (dependency === undefined) {
      const what = `bundle ${name} is still being applied`;
      return {
        state: "waiting",
        code: "dependency-not-ready",
        what,
        fix: "Wait for the next pass",
      };
    }
    const { context, results: byKey } = dependency;
    const results = context.desiredObjects.flatMap(({ key }) => byKey.get(key) ?? []);
    // A plan shows the end state, so it assumes that the objects it would change become healthy.
    const judged = results.filter(({ state }) => !sync.request.dryRun || state === "unchanged");
    const behind = context.dryRun && judged.some(({ state }) => state !== "unchanged");
    const inSync = context.problems.length === 0 && !results.some(isNotApplied) && !behind;
    if (inSync && worstHealth(judged.map((each) => each.health)) === "healthy") continue;
    const culprit = results.find(
      (each) => isNotApplied(each) || (each.health?.state ?? "healthy") !== "healthy",
    );
    return {
      state: "waiting",
      code: "dependency-not-ready",
      what: `bundle ${name} is not ${inSync ? "healthy" : "in sync"}`,
      fix: `Wait, or look at ${culprit ? describeObject(culprit.object) : "its status"}`,
    };
  }
  return undefined;
}
