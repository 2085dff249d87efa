import { valueAt } from "../../../shared/json.ts";
import { unlessGone } from "../../../shared/kube/races.ts";
import { renewNodes } from "../../../test/stage/leases.ts";
import { type Actor, withServersUp } from "../storm.ts";
import { farAhead } from "../world/garden.ts";
import type { World } from "../world/world.ts";

const nodes = { apiVersion: "v1", plural: "nodes" };

/** Plays the Machines' kubelets. No upgrade replaces those, so here they follow the control plane. */
export async function playKubelets(world: World): Promise<void> {
  const { apiServer, cluster } = world.prod;
  // The node group's kubelet may end a pod first.
  await unlessGone(world.nodes.playKubelets());
  const running = (await world.nodes.instances()).filter(({ state }) => state === "running");
  const kubeletVersion = `v${cluster.version}.0`;
  for (const node of await apiServer.kube.list(nodes)) {
    const { name } = node.metadata;
    const isCurrent = valueAt(node, "status", "nodeInfo", "kubeletVersion") === kubeletVersion;
    if (isCurrent || !running.some(({ nodeName }) => nodeName === name)) continue;
    await renewNodes(apiServer.kube, [name], farAhead);
    const status = { nodeInfo: { kubeletVersion } };
    await unlessGone(apiServer.kube.patch(nodes, { name, subresource: "status" }, { status }));
  }
}

export const kubelets: Actor = {
  name: "kubelets",
  everyMs: 8_000,
  act: ({ world }) => withServersUp(() => playKubelets(world)),
};
