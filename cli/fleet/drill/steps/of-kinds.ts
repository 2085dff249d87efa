import { builtInKinds } from "../../../../functions/kinds.ts";
import { clusterId } from "../../../../shared/contracts/cluster.ts";
import { fieldManagerName } from "../../../../shared/contracts/names.ts";
import type { Drill, DrillStep } from "../../../../shared/kind/drill.ts";
import type { Kube } from "../../../../shared/kube/client.ts";
import { readRecords } from "../../history/records.ts";
import { awaitPasses } from "../../passes.ts";
import { deadlineAfter } from "../../poll.ts";
import { failure, requestPass, requireEks, type Scene, seeStatus, waitFor } from "../scene.ts";
import { findTarget } from "./target.ts";

/** The steps that the flags ask of the kinds, which each bring their own. */
export async function stepsOfKinds(
  scene: Scene,
  connect: () => Promise<Kube>,
  flags: object,
): Promise<DrillStep[]> {
  const steps: DrillStep[] = [];
  for (const kind of builtInKinds) {
    const own = await kind.drill?.();
    steps.push(...((await own?.steps?.(drillOf(scene, connect, kind.name), flags)) ?? []));
  }
  return steps;
}

function drillOf(scene: Scene, connect: () => Promise<Kube>, name: string): Drill {
  const { examination, cluster, trials, timeout } = scene;
  const { fleet, deployment } = examination;
  const id = clusterId(cluster);

  async function completePass(unit: string): Promise<boolean> {
    const { overview, awaited } = await awaitPasses(examination, {
      targets: [{ function: name, cluster: id }],
      request: await requestPass(scene, name),
      deadline: deadlineAfter(fleet, timeout),
    });
    if (awaited !== undefined)
      throw failure(scene, `waited ${timeout} in vain for a pass of ${name}`, seeStatus(scene));
    const { functions = [] } = overview.clusters.find((each) => each.id === id) ?? {};
    const { units = [] } = functions.find((each) => each.name === name)?.lastPass ?? {};
    return units.some((each) => each.name === unit && each.sync === "in-sync");
  }

  return {
    fleet,
    deployment,
    cluster,
    trials,
    requireAws(flag) {
      requireEks(scene, flag);
      return fleet.aws.at(cluster);
    },
    async findTarget(resource, namespace) {
      const manager = fieldManagerName(name);
      return findTarget(await connect(), { resource, namespace, fleet: fleet.name, manager });
    },
    requestPass: () => requestPass(scene, name),
    completePass,
    async requireInSync(unit) {
      if (await completePass(unit)) return;
      const what = `${unit} is not in sync, so the drill has left it alone`;
      throw failure(scene, what, seeStatus(scene));
    },
    async lastChangeAt(unit) {
      const filter = { limit: 1, types: ["change"], function: name, unit };
      const [record] = await readRecords(examination, [{ id }], filter);
      return record?.at;
    },
    waitFor: (awaited, hasCome, fix = seeStatus(scene)) => waitFor(scene, awaited, hasCome, fix),
    failure: (what, fix = seeStatus(scene)) => failure(scene, what, fix),
  };
}
