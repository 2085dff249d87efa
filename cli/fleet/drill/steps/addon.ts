import { TagResourceCommand } from "@aws-sdk/client-eks";
import { addon } from "../../../../functions/addon/definition.ts";
import { describeAddon, type LiveAddon } from "../../../../functions/addon/live.ts";
import { list } from "../../../../functions/addon/settings.ts";
import { labelsOf, matchesSelector } from "../../../../shared/config/selector.ts";
import { clusterId } from "../../../../shared/contracts/cluster.ts";
import type { EksApi } from "../../../../shared/eks/api.ts";
import { ownerTags } from "../../../../shared/eks/ownership.ts";
import { unitsOf } from "../../../../shared/release/format.ts";
import { loadAssigned } from "../../../../shared/rollout/assignment.ts";
import { readRecords } from "../../history/records.ts";
import {
  refusal,
  requestPass,
  requireEks,
  requireInSync,
  type Scene,
  seeStatus,
  type Step,
  waitFor,
} from "../scene.ts";
import { targetName } from "./target.ts";

/** An add-on that the fleet keeps up in the drill's cluster. */
export interface AddonTarget {
  readonly name: string;
  readonly unit: string;
  readonly eks: EksApi;
  /** As it was before the drill. */
  readonly found: LiveAddon;
  read(): Promise<LiveAddon>;
}

/** Refuses an add-on that this fleet would not mend. */
export async function findAddon(scene: Scene, name: string): Promise<AddonTarget> {
  const { examination, cluster } = scene;
  const { fleet, deployment } = examination;
  const eks = requireEks(scene, "--addon");
  const unit = `${list.prefix}/${name}`;
  const { index } = (await loadAssigned(fleet, deployment, addon, clusterId(cluster))).release;
  const declared = unitsOf(index, addon.name).find(
    (each) => each.name === unit && matchesSelector(each.clusters, labelsOf(cluster)),
  );
  if (declared === undefined) throw refusal(unit, "the cluster's release does not declare it");
  if ((declared.mode ?? index.mode) === "observe")
    throw refusal(unit, "the fleet only observes it");
  async function read(): Promise<LiveAddon> {
    const live = await describeAddon({ eks, cluster }, name);
    if (live?.tags[ownerTags.fleet] === fleet.name) return live;
    throw refusal(unit, `the fleet ${fleet.name} has neither installed nor adopted it`);
  }
  return { name, unit, eks, found: await read(), read };
}

/** A tag does not reach the cluster, so this is harmless to any add-on. */
export function addonStep(scene: Scene, target: AddonTarget): Step {
  const { name, unit, eks, found } = target;
  return {
    name: "addon",
    does: `change the tag ${ownerTags.unit} of the add-on ${name}, ask for a pass, and wait for the tag to be put right`,
    async run() {
      await requireInSync(scene, addon.name, unit);
      const repairedBefore = await lastChangeAt(scene, unit);
      const input = { resourceArn: found.arn, tags: { [ownerTags.unit]: targetName } };
      await eks.call("TagResource", (client, options) =>
        client.send(new TagResourceCommand(input), options),
      );
      scene.trials.expectedEvents.add("TagResource");
      await requestPass(scene, addon.name);
      // The tag alone would prove nothing, as EKS may still be showing it from before the change.
      const isRepaired = async (): Promise<boolean> =>
        (await lastChangeAt(scene, unit)) !== repairedBefore &&
        (await target.read()).tags[ownerTags.unit] === unit;
      await waitFor(scene, "the tag to be put right", isRepaired, seeStatus(scene));
    },
  };
}

/** When the fleet last changed the add-on, by its own clock. */
export async function lastChangeAt(
  { examination, cluster }: Scene,
  unit: string,
): Promise<string | undefined> {
  const filter = { limit: 1, types: ["change"], function: addon.name, unit };
  const [record] = await readRecords(examination, [{ id: clusterId(cluster) }], filter);
  return record?.at;
}
