import type { Cluster } from "../../shared/contracts/cluster.ts";
import type { Step } from "../../shared/contracts/upgrade.ts";
import type { Problem } from "../../shared/problem.ts";
import { minorOf } from "../../shared/versions.ts";
import type { AddOn } from "../../shared/upgrade/checks/add-ons.ts";
import { type Finding, stopsUpgrade } from "../../shared/upgrade/checks/finding.ts";
import type { NodeGroup } from "../../shared/upgrade/checks/node-groups.ts";
import { judgeNodes, type NodeSet } from "../../shared/upgrade/checks/nodes.ts";
import { imageKey, imageParameter, isNewerImage } from "./images.ts";
import { rollbacksIn } from "./rollbacks.ts";
import type { Updates } from "./updates.ts";

/** What EKS and the API server say now. Until a cluster's wave opens, the last three are empty. */
export interface Observed {
  readonly cluster: Cluster;
  readonly groups: readonly NodeGroup[];
  readonly nodes: readonly NodeSet[];
  readonly addOns: readonly AddOn[];
  readonly findings: readonly Finding[];
  readonly updates: readonly Updates[];
}

export interface Wanted {
  readonly floor: string;
  readonly floorSetAt?: string;
  readonly isPatch: boolean;
  /** The version that the cluster's charts and add-ons are held at, once its wave has opened. */
  readonly heldAt?: string;
  readonly permitted: readonly string[];
  /** The names of the findings that are waived in this cluster. */
  readonly waived: readonly string[];
  /** By `imageKey`: the pinned releases, or else the recommended ones. */
  readonly images: Readonly<Record<string, string>>;
  /** The add-ons whose version trueup chooses in this cluster. */
  readonly movable: readonly string[];
}

export interface Plan {
  readonly next?: Step;
  readonly stops: readonly Problem[];
  readonly left: readonly Problem[];
}

export const nextMinor = (version: string): string => `1.${minorOf(version) + 1}`;
export const isBelow = (a: string, b: string): boolean => minorOf(a) < minorOf(b);

export function updatesOf({ updates }: Observed, nodeGroup?: string): Updates | undefined {
  return updates.find((each) => each.nodeGroup === nodeGroup);
}

export function controlPlaneStep(observed: Observed, version: string): Step {
  return { kind: "control-plane", version, after: updatesOf(observed)?.newest?.id, minutes: 20 };
}

export function nodeGroupStep(
  observed: Observed,
  group: NodeGroup,
  version: string,
  { images }: Pick<Wanted, "images">,
): Step {
  const size = nodesOf(observed, group).flatMap(({ nodes }) => nodes).length;
  const { maxUnavailable = 1, maxUnavailablePercentage: percent } = group.updateConfig ?? {};
  const atOnce = percent ? Math.max(1, Math.floor((size * percent) / 100)) : maxUnavailable;
  return {
    kind: "node-group",
    version,
    nodeGroup: group.name,
    release: images[imageKey(group, version)],
    after: updatesOf(observed, group.name)?.newest?.id,
    minutes: 10 + 5 * Math.ceil(size / atOnce),
  };
}

export function nodesOf({ nodes }: Observed, { name }: NodeGroup): NodeSet[] {
  return nodes.filter(({ manager, group }) => manager === "node-group" && group === name);
}

/** A failed update can leave old nodes in a group that EKS already shows as updated. */
export function hasFailedUpdate(observed: Observed, { name }: NodeGroup): boolean {
  const { status } = updatesOf(observed, name)?.newest ?? {};
  return status === "Failed" || status === "Cancelled";
}

/** Nodes need not pass the floor, though their control plane may have. */
const levelOf = ({ cluster }: Observed, { floor }: Pick<Wanted, "floor">): string =>
  isBelow(cluster.version, floor) ? cluster.version : floor;

function isDue(observed: Observed, group: NodeGroup, wanted: Wanted): boolean {
  const { version } = observed.cluster;
  if (imageParameter(group, version) === undefined) return false;
  const hasFailed = hasFailedUpdate(observed, group);
  if (!wanted.isPatch) {
    const parts = [group, ...(hasFailed ? nodesOf(observed, group) : [])];
    return parts.some((each) => isBelow(each.version, levelOf(observed, wanted)));
  }
  const release = wanted.images[imageKey(group, version)];
  if (group.version !== version || release === undefined) return false;
  return isNewerImage(release, group) || (hasFailed && release === group.releaseVersion);
}

/** The nodes that are behind, and that no step will replace. */
function trailingIn(observed: Observed, wanted: Wanted): (Problem & { name: string })[] {
  const { cluster, groups, nodes } = observed;
  const version = levelOf(observed, wanted);
  const byHand = groups
    .filter((each) => isBelow(each.version, version) && !imageParameter(each, version))
    .map((each) => ({
      name: `node-group/${each.name}/image`,
      code: "node-group-trails",
      where: `node group ${each.name}`,
      what: `it runs ${each.version}, and AWS names no recommended release of its image (${each.amiType})`,
      fix: `Update it to ${cluster.version} yourself, with \`aws eks update-nodegroup-version\``,
    }));
  const kubelets = judgeNodes({ cluster: { ...cluster, version }, steps: [] }, nodes, groups);
  return [...byHand, ...kubelets.filter(isAboutTrailing)];
}

const isAboutTrailing = ({ code }: Finding): boolean =>
  ["kubelet-trails", "kubelet-unknown", "custom-node-image", "windows-node-image"].includes(code);

export const asProblem = ({ code, where, what, fix }: Problem): Problem => ({
  code,
  where,
  what,
  fix,
});

export const waivable = (finding: Problem & { name: string }): Problem => ({
  ...asProblem(finding),
  fix: `${finding.fix}. Or waive \`${finding.name}\` in \`upgrades.waivers\``,
});

/** The add-ons that have to be updated before the control plane. */
export function outdatedAddOns({ addOns }: Observed, { waived }: Pick<Wanted, "waived">): AddOn[] {
  return addOns.filter(
    ({ name, update }) => update?.when === "before" && !waived.includes(`add-on/${name}`),
  );
}

/** The one step that comes next, and what forbids it. It follows from the present state alone. */
export function planUpgrade(observed: Observed, wanted: Wanted): Plan {
  const { floor, floorSetAt, isPatch, waived } = wanted;
  const plan = planStep(observed, wanted);
  if (isPatch || plan.next === undefined) return plan;
  const rollbacks = rollbacksIn(observed.updates, observed.cluster.version, floor, floorSetAt)
    .filter(({ name }) => !waived.includes(name))
    .map(waivable);
  return { ...plan, stops: [...rollbacks, ...plan.stops] };
}

function planStep(observed: Observed, wanted: Wanted): Plan {
  const { version } = observed.cluster;
  const { floor, isPatch, heldAt = version, waived } = wanted;
  const goesOn = !isPatch && isBelow(version, floor);
  // A waiver lets the control plane go ahead of a kubelet. It cannot make the cluster upgraded.
  const left = (isPatch ? [] : trailingIn(observed, wanted))
    .filter(({ name }) => !(goesOn && waived.includes(name)))
    .map(goesOn ? waivable : asProblem);
  if (!isPatch && isBelow(heldAt, version))
    return { next: { kind: "follow", version, minutes: 10 }, stops: [], left };

  const group = observed.groups.find((each) => isDue(observed, each, wanted));
  const ofGroup = group ? missingImages([group], version, wanted) : [];
  const next = group && nodeGroupStep(observed, group, version, wanted);
  if (!goesOn) {
    const stops = group ? [...ofGroup, ...obstaclesToReplacing(observed, [group], wanted)] : [];
    return { next, stops, left };
  }
  const target = nextMinor(version);
  const stops = [...ofGroup, ...gate(observed, target, wanted)];
  if (next !== undefined || left.length > 0) return { next, stops, left };
  return outdatedAddOns(observed, wanted).length > 0
    ? { next: { kind: "add-ons", version: target, minutes: 10 }, stops, left }
    : { next: controlPlaneStep(observed, target), stops, left };
}

function unwaived({ findings }: Observed, { waived }: Pick<Wanted, "waived">): Finding[] {
  return findings.filter(
    (each) =>
      stopsUpgrade(each) &&
      each.category !== "busy" &&
      !isAboutTrailing(each) &&
      !waived.includes(each.name),
  );
}

export function obstaclesToReplacing(
  observed: Observed,
  groups: readonly NodeGroup[],
  wanted: Wanted,
): Problem[] {
  return unwaived(observed, wanted)
    .filter(({ category, name }) =>
      groups.some((group) => category === "drain" || name === `node-group/${group.name}/status`),
    )
    .map(waivable);
}

export function missingImages(
  groups: readonly NodeGroup[],
  version: string,
  { images }: Wanted,
): Problem[] {
  return groups.flatMap((group) => {
    const parameter = imageParameter(group, version);
    if (parameter === undefined || imageKey(group, version) in images) return [];
    return {
      code: "no-node-image",
      where: `node group ${group.name}`,
      what: `AWS recommends no image of the type ${group.amiType} for ${version}`,
      fix: `Wait until SSM has ${parameter}, or replace the group with one of another type`,
    };
  });
}

/** All that must hold before anything is done towards the next version. */
function gate(observed: Observed, target: string, wanted: Wanted): Problem[] {
  const { cluster, addOns, groups } = observed;
  const notPermitted = {
    code: "version-not-permitted",
    where: `Kubernetes ${target}`,
    what: `it is the next version for ${cluster.name}, and the config permits only ${wanted.permitted.join(" and ")}`,
    fix: `Set \`upgrades.from\` to "${cluster.version}", and deploy`,
  };
  const immovable = addOns
    .filter(({ name, update }) => update && !wanted.movable.includes(name))
    .map(({ name, version, update }) => ({
      name: `add-on/${name}`,
      code: "add-on-outdated",
      where: `add-on ${name}`,
      what: `Kubernetes ${target} cannot run its version ${version}, and trueup does not choose its version`,
      fix: `Update it to ${update?.version} where it is declared, or list it in \`addons\` with the version \`default\``,
    }));
  return [
    ...(wanted.permitted.includes(target) ? [] : [notPermitted]),
    ...unwaived(observed, wanted).map(waivable),
    ...immovable.filter(({ name }) => !wanted.waived.includes(name)).map(waivable),
    ...missingImages(groups, target, wanted),
  ];
}

/** An update that has yet to end, or whose result EKS has yet to show. */
export function busyIn(observed: Observed): string | undefined {
  const { cluster, groups, updates, findings } = observed;
  for (const { nodeGroup, newest, running } of updates) {
    const { version } = groups.find(({ name }) => name === nodeGroup) ?? cluster;
    const isLate = newest?.status === "Successful" && isBelow(version, newest.version ?? version);
    const update = running ?? (isLate ? newest : undefined);
    const target = nodeGroup ? `node group ${nodeGroup}` : "the control plane";
    if (update !== undefined) return `the ${update.type} ${update.id} of ${target}`;
  }
  const busy = findings.find(({ category }) => category === "busy");
  return busy && `a change to ${busy.where}`;
}
