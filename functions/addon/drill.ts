import { TagResourceCommand } from "@aws-sdk/client-eks";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { type Drill, type DrillStep, targetName } from "../../shared/kind/drill.ts";
import { type AddonTarget, findAddon } from "./drill-target.ts";
import { updateStep } from "./drill-update.ts";

export async function steps(
  drill: Drill,
  { addon, updateAddon }: { readonly addon?: string; readonly updateAddon?: boolean },
): Promise<DrillStep[]> {
  if (addon === undefined) return [];
  const target = await findAddon(drill, addon);
  return [tagStep(drill, target), ...(updateAddon ? [updateStep(drill, target)] : [])];
}

/** A tag does not reach the cluster, so this is harmless to any add-on. */
function tagStep(drill: Drill, target: AddonTarget): DrillStep {
  const { name, unit, eks, found } = target;
  return {
    name: "addon",
    does: `change the tag ${ownerTags.unit} of the add-on ${name}, ask for a pass, and wait for the tag to be put right`,
    async run() {
      await drill.requireInSync(unit);
      const repairedBefore = await drill.lastChangeAt(unit);
      const input = { resourceArn: found.arn, tags: { [ownerTags.unit]: targetName } };
      await eks.call("TagResource", (client, options) =>
        client.send(new TagResourceCommand(input), options),
      );
      drill.trials.expectedEvents.add("TagResource");
      await drill.requestPass();
      // The tag alone would prove nothing, as EKS may still be showing it from before the change.
      const isRepaired = async (): Promise<boolean> =>
        (await drill.lastChangeAt(unit)) !== repairedBefore &&
        (await target.read()).tags[ownerTags.unit] === unit;
      await drill.waitFor("the tag to be put right", isRepaired);
    },
  };
}
