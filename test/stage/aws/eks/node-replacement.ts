import { createHash } from "node:crypto";
import { pathOf } from "../../../../shared/kube/client.ts";
import { unlessGone } from "../../../../shared/kube/races.ts";
import { evictPods } from "../../kubelet/evictions.ts";
import { createNode } from "../../kubelet/kubelet.ts";
import type { Steps } from "./background.ts";
import type { EksCluster } from "./cluster.ts";
import type { Nodegroup } from "./node-groups.ts";
import type { InCluster } from "./request.ts";
import type { UpdateError } from "./updates.ts";

/** What a node was launched from. */
export interface Image {
  /** The minor of its kubelet. */
  readonly version: string;
  readonly releaseVersion: string;
  readonly templateVersion?: string;
}

export interface GroupNode extends Image {
  readonly name: string;
}

const nodes = { apiVersion: "v1", plural: "nodes" };
const evictionPauseMs = 60_000;
/** EKS launches at least twice as many spare nodes as there are zones, and these groups have one. */
const leastSurge = 2;

let launched = 0;

/** Its address is outside the subnet of Machines, whose Nodes may be in the same cluster. */
export function newNode(image: Image): GroupNode {
  launched += 1;
  return { ...image, name: `ip-10-1-${launched >> 8}-${launched & 255}.ec2.internal` };
}

const kubeOf = (cluster: EksCluster, group: Nodegroup) =>
  group.registersNodes ? cluster.apiServer?.kube : undefined;

export async function register(cluster: EksCluster, group: Nodegroup, node: GroupNode) {
  const kube = kubeOf(cluster, group);
  if (kube === undefined) return;
  const { name, version, releaseVersion, templateVersion } = node;
  const idOf = (text: string) => createHash("sha256").update(text).digest("hex").slice(0, 17);
  const labels = {
    ...group.labels,
    "eks.amazonaws.com/nodegroup": group.name,
    "eks.amazonaws.com/nodegroup-image":
      group.amiType === "CUSTOM" ? releaseVersion : `ami-${idOf(version + releaseVersion)}`,
    "eks.amazonaws.com/capacityType": "ON_DEMAND",
    "topology.kubernetes.io/zone": `${cluster.region}a`,
    ...(group.launchTemplate && {
      "eks.amazonaws.com/sourceLaunchTemplateId": group.launchTemplate.id,
      "eks.amazonaws.com/sourceLaunchTemplateVersion": templateVersion ?? "",
    }),
  };
  const details = { version, labels, providerId: `aws:///${cluster.region}a/i-${idOf(name)}` };
  await (cluster.kubelet?.addNode(name, undefined, details) ??
    createNode(kube, name, undefined, details));
}

/** Replaces each node that is not of this image. Returns the error, if it has to give up. */
export async function* replaceNodes(
  { eks, cluster }: InCluster,
  group: Nodegroup,
  image: Image,
  force: boolean,
): Steps<UpdateError | undefined> {
  const { size, updateConfig } = group;
  const { maxUnavailable = 1, maxUnavailablePercentage: share, updateStrategy } = updateConfig;
  const atOnce = share === undefined ? maxUnavailable : Math.ceil((size * share) / 100);
  const surge = updateStrategy === "MINIMAL" ? 0 : Math.max(atOnce, leastSurge);
  const kube = () => kubeOf(cluster, group);
  const isOld = (node: GroupNode) =>
    Object.entries(image).some(([key, value]) => Reflect.get(node, key) !== value);
  const old = () => group.nodes.filter(isOld);

  async function cordon(unschedulable: boolean) {
    const client = kube();
    if (client === undefined) return;
    for (const { name } of old()) {
      await unlessGone(client.patch(nodes, { name }, { spec: { unschedulable } }));
    }
  }

  /** Resolves to those that still have pods. */
  async function evictFrom(batch: readonly GroupNode[]): Promise<string[]> {
    const names = batch.map(({ name }) => name);
    if (group.fails === "PodEvictionFailure") return names;
    const client = kube();
    return client === undefined ? [] : evictPods(client, names, cluster.kubelet);
  }

  async function terminate(node: GroupNode) {
    const path = pathOf(nodes, node);
    await unlessGone(kube()?.send({ method: "DELETE", path }) ?? Promise.resolve());
    cluster.kubelet?.forgetNode(node.name);
    group.nodes = group.nodes.filter((each) => each !== node);
  }

  for (;;) {
    const lacking = size - (group.nodes.length - old().length);
    const count = Math.min(lacking, size + surge - group.nodes.length);
    if (count > 0 && group.fails === "NodeCreationFailure") {
      yield eks.delays.drainMs;
      await cordon(false);
      const errorMessage =
        "Couldn't proceed with upgrade process as new nodes are not joining node group";
      return { errorCode: "NodeCreationFailure", errorMessage: `${errorMessage} ${group.name}` };
    }
    yield eks.delays.nodeMs;
    for (let index = 0; index < count; index += 1) {
      const node = newNode(image);
      group.nodes.push(node);
      await register(cluster, group, node);
    }
    const batch = old().slice(0, Math.max(atOnce, 1));
    if (batch.length === 0) return undefined;
    await cordon(true);
    let held = await evictFrom(batch);
    for (
      let waitedMs = 0;
      held.length > 0 && waitedMs < eks.delays.drainMs;
      waitedMs += evictionPauseMs
    ) {
      yield evictionPauseMs;
      held = await evictFrom(batch);
    }
    if (held.length > 0 && !force) {
      await cordon(false);
      const errorMessage = `Reached max retries while trying to evict pods from nodes in node group ${group.name}`;
      return { errorCode: "PodEvictionFailure", errorMessage, resourceIds: held };
    }
    for (const node of batch) await terminate(node);
  }
}
