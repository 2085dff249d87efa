import type { Kube } from "../../kube/client.ts";
import type { LiveObject } from "../../kube/object.ts";
import { valueAt } from "../../json.ts";
import { minorOf } from "../../versions.ts";
import { counted, listed } from "../../wording.ts";
import type { Finding } from "./finding.ts";
import type { NodeGroup } from "./node-groups.ts";
import type { Upgrade } from "./subject.ts";

export type NodeManager =
  | "node-group"
  | "karpenter"
  | "auto-mode"
  | "fargate"
  | "machines"
  | "self-managed";

/** The nodes that have the same manager, group and minor version. */
export interface NodeSet {
  readonly manager: NodeManager;
  /** The name of the node group or the NodePool. */
  readonly group?: string;
  /** The kubelets' minor version. Empty if they have not reported one. */
  readonly version: string;
  readonly nodes: readonly string[];
}

/** By how many minor versions Kubernetes lets a kubelet trail the API server. */
const largestSkew = 3;

/** How each kind of node gets to a version, where trueup does not take it there. */
const handling: Readonly<
  Record<NodeManager, { readonly title: string; readonly fix: (version: string) => string }>
> = {
  "node-group": {
    title: "node group",
    fix: (version) =>
      `An update has left them behind. Update the group to ${version} again, or drain and terminate them`,
  },
  karpenter: {
    title: "Karpenter",
    fix: (version) =>
      `Karpenter replaces them as soon as the control plane runs ${version}, without a soak. If their EC2NodeClass pins an AMI, change that to one for ${version}`,
  },
  "auto-mode": {
    title: "Auto Mode",
    fix: (version) =>
      `EKS replaces them as soon as the control plane runs ${version}, without a soak. Check that the disruption budgets of pods and NodePools let it`,
  },
  fargate: {
    title: "Fargate",
    fix: (version) =>
      `Once the control plane runs ${version}, recreate their pods, as with \`kubectl rollout restart\``,
  },
  machines: {
    title: "Machines",
    fix: (version) =>
      `Once the control plane runs ${version}, add Machines with an image for it, and delete the old ones`,
  },
  "self-managed": {
    title: "self-managed",
    fix: (version) =>
      `Once the control plane runs ${version}, add nodes with a kubelet of that version, then drain and remove the old ones`,
  },
};

function managerOf({ metadata }: LiveObject): Pick<NodeSet, "manager" | "group"> {
  const { labels = {}, annotations = {} } = metadata;
  const computeType = labels["eks.amazonaws.com/compute-type"];
  const pool = labels["karpenter.sh/nodepool"] ?? labels["karpenter.sh/provisioner-name"];
  const group = labels["eks.amazonaws.com/nodegroup"];
  if (computeType === "fargate") return { manager: "fargate" };
  // Auto Mode is built on Karpenter, so its nodes have Karpenter's labels too.
  if (computeType === "auto") return { manager: "auto-mode", group: pool };
  if (pool !== undefined) return { manager: "karpenter", group: pool };
  if ("machine.openshift.io/machine" in annotations) return { manager: "machines" };
  if (group !== undefined) return { manager: "node-group", group };
  return { manager: "self-managed", group: labels["alpha.eksctl.io/nodegroup-name"] };
}

/** `groups` are the managed node groups, if they are known. Any node can be given their label. */
export async function readNodes(kube: Kube, groups?: readonly NodeGroup[]): Promise<NodeSet[]> {
  const resource = { apiVersion: "v1", plural: "nodes" };
  const { items } = await kube.scan(resource, { pageSize: 200 }, (node) => {
    const kubelet = String(valueAt(node, "status", "nodeInfo", "kubeletVersion"));
    const { manager, group } = managerOf(node);
    const isFalse = manager === "node-group" && groups?.every(({ name }) => name !== group);
    const version = /^v?(1\.\d+)/.exec(kubelet)?.[1] ?? "";
    const set = { manager: isFalse ? "self-managed" : manager, group, version } as const;
    return { set, name: node.metadata.name };
  });
  return [...Map.groupBy(items, ({ set }) => JSON.stringify(set))]
    .sort(([a], [b]) => a.localeCompare(b))
    .flatMap(([, alike]) =>
      alike.slice(0, 1).map(({ set }) => ({ ...set, nodes: alike.map(({ name }) => name) })),
    );
}

export function judgeNodes(
  upgrade: Upgrade,
  sets: readonly NodeSet[],
  groups: readonly NodeGroup[] = [],
): Finding[] {
  return [...Map.groupBy(sets, pathOf).values()].flatMap((own) => judgeGroup(upgrade, own, groups));
}

const pathOf = ({ manager, group }: NodeSet): string => (group ? `${manager}/${group}` : manager);

function judgeGroup(
  { cluster, steps }: Upgrade,
  sets: readonly NodeSet[],
  groups: readonly NodeGroup[],
): Finding[] {
  const [first] = sets;
  if (first === undefined) return [];
  const { title, fix } = handling[first.manager];
  const isManaged = first.manager === "node-group";
  const group = isManaged ? groups.find(({ name }) => name === first.group) : undefined;
  const [next = cluster.version] = steps;
  const own = minorOf(cluster.version);

  /** One finding about all the nodes whose version meets a condition, if there are any. */
  function about(
    prefix: string,
    holds: (minor: number) => boolean,
    rest: Pick<Finding, "severity" | "code" | "what" | "fix">,
  ): Finding[] {
    const matching = sets.filter(({ version }) => holds(minorOf(version)));
    const nodes = matching.flatMap((each) => each.nodes);
    if (first === undefined || nodes.length === 0) return [];
    const versions = matching.map(({ version }) => version || "an unknown version").join(" and ");
    return [
      {
        ...rest,
        name: `${prefix}/${pathOf(first)}`,
        category: isManaged ? "node-group" : "nodes",
        where: `${counted(nodes.length, "node")} at ${versions} (${[title, first.group].join(" ").trim()}: ${listed(nodes)})`,
      },
    ];
  }
  // A group that trails as a whole, or is being updated, has a finding of its own.
  const isExplained = group && (minorOf(group.version) < own || group.status === "UPDATING");
  if (isExplained) return [];
  return [
    ...about("kubelet-version", Number.isNaN, {
      severity: "unknown",
      code: "kubelet-unknown",
      what: "the kubelet has not reported its version",
      fix: "Wait for the node to join, or delete it if it is gone",
    }),
    ...about("skew", (minor) => minor > own || minor < minorOf(next) - largestSkew, {
      severity: "error",
      code: "kubelet-skew",
      what: `a kubelet may not be newer than the control plane, or more than ${largestSkew} versions behind ${next}`,
      fix: `Replace them with nodes that run ${cluster.version}`,
    }),
    ...about("kubelets", (minor) => minor < own, {
      severity: "error",
      code: "kubelet-trails",
      what: `the kubelet is behind the control plane's ${cluster.version}`,
      fix: fix(cluster.version),
    }),
    ...about("nodes", (minor) => minor === own && !isManaged && steps.length > 0, {
      severity: "warning",
      code: "nodes-not-upgraded",
      what: "trueup will not upgrade such nodes",
      fix: fix(next),
    }),
  ];
}
