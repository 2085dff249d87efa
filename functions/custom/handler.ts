import { labelsOf, matchesSelector } from "../../shared/config/selector.ts";
import { isRecord } from "../../shared/json.ts";
import { unitsOf } from "../../shared/release/format.ts";
import { reconcilerHandler } from "../../shared/runtime/handler.ts";
import type { PassContext } from "../../shared/runtime/pass.ts";
import { suspensionOf } from "../../shared/runtime/overrides.ts";
import { definitionOf, kindFile, unitNameOf } from "./definition.ts";
import type { CustomKind } from "./kind.ts";
import { customReconciler, idleReconciler, unitOf } from "./reconciler.ts";

const { default: kind } = (await import(new URL(kindFile, import.meta.url).href)) as {
  default: CustomKind;
};
const definition = definitionOf(kind);

export const handler = reconcilerHandler(definition, {
  async reconciler(context) {
    const section = sectionFor(context);
    if (!isRecord(section)) return idleReconciler([]);
    const suspension = await suspensionOf(context.fleet, context.cluster, unitNameOf(kind));
    return suspension
      ? idleReconciler([unitOf(kind, "suspended")], suspension.until)
      : customReconciler(kind, section, context.cluster);
  },
});

/** Undefined if the kind goes in waves, and this cluster's release does not apply it here yet. */
function sectionFor({ config, release: { index }, cluster }: PassContext): unknown {
  if (!kind.inWaves) return config.kinds?.[kind.name];
  const [unit] = unitsOf(index, definition.name);
  const applies =
    unit && index.mode === "apply" && matchesSelector(unit.clusters, labelsOf(cluster));
  return applies ? unit.settings : undefined;
}
