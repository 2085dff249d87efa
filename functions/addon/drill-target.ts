import { labelsOf, matchesSelector } from "../../shared/config/selector.ts";
import { clusterId } from "../../shared/contracts/cluster.ts";
import { type EksApi, eksApi } from "../../shared/eks/api.ts";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { type Drill, refusal } from "../../shared/kind/drill.ts";
import { unitsOf } from "../../shared/release/format.ts";
import { loadAssigned } from "../../shared/rollout/assignment.ts";
import { describeAddon, type LiveAddon } from "./live.ts";
import { kindName, list } from "./settings.ts";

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
export async function findAddon(drill: Drill, name: string): Promise<AddonTarget> {
  const { fleet, deployment, cluster } = drill;
  const eks = eksApi(drill.requireAws("--addon"), cluster.name, fleet.signal);
  const unit = `${list.prefix}/${name}`;
  const inWaves = { capabilities: ["goes-in-waves" as const] };
  const { index } = (await loadAssigned(fleet, deployment, inWaves, clusterId(cluster))).release;
  const declared = unitsOf(index, kindName).find(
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
