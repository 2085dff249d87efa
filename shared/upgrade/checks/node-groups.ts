import {
  DescribeNodegroupCommand,
  type Nodegroup,
  paginateListNodegroups,
} from "@aws-sdk/client-eks";
import pMap from "p-map";
import { minorOf } from "../../versions.ts";
import type { Checked, Finding } from "./finding.ts";
import { type AskEks, concurrency, type Upgrade } from "./subject.ts";

/** A managed node group. */
export interface NodeGroup {
  readonly name: string;
  readonly version: string;
  readonly releaseVersion?: string;
  /** With `CUSTOM`, its launch template names the image, and EKS cannot choose a newer one. */
  readonly amiType?: string;
  readonly status: string;
  readonly launchTemplate?: { readonly id?: string; readonly version?: string };
  readonly updateConfig?: Nodegroup["updateConfig"];
}

/** The last minor version for which AWS publishes images of Amazon Linux 2. */
const lastOfAmazonLinux2 = 32;

export async function checkNodeGroups(
  upgrade: Upgrade,
  ask: AskEks,
): Promise<Checked<NodeGroup[]>> {
  const clusterName = upgrade.cluster.name;
  const pages = await ask("ListNodegroups", (client, options) =>
    Array.fromAsync(paginateListNodegroups({ client }, { clusterName }, options)),
  );
  async function checkOne(nodegroupName: string): Promise<Checked<NodeGroup>> {
    const command = new DescribeNodegroupCommand({ clusterName, nodegroupName });
    const reply = await ask("DescribeNodegroup", (eks, options) => eks.send(command, options));
    return judgeNodeGroup(upgrade, { ...reply.nodegroup, nodegroupName });
  }
  const names = pages.flatMap(({ nodegroups = [] }) => nodegroups).sort();
  const checked = await pMap(names, checkOne, { concurrency });
  return {
    facts: checked.map(({ facts }) => facts),
    findings: checked.flatMap(({ findings }) => findings),
  };
}

export function judgeNodeGroup(upgrade: Upgrade, group: Nodegroup): Checked<NodeGroup> {
  const { nodegroupName: name = "", version = "", status = "UNKNOWN" } = group;
  const { releaseVersion, amiType, updateConfig, launchTemplate: template } = group;
  const launchTemplate = template && { id: template.id, version: template.version };
  const facts = { name, version, releaseVersion, amiType, status, launchTemplate, updateConfig };
  const findings = [statusFinding(group), versionFinding(upgrade, facts)].flatMap((each) =>
    each ? { ...each, where: `node group ${name}` } : [],
  );
  return { facts, findings };
}

type Unplaced = Omit<Finding, "where"> | undefined;

function statusFinding({ nodegroupName, status, health }: Nodegroup): Unplaced {
  if (status === "ACTIVE") return undefined;
  const issues = (health?.issues ?? []).map(({ code }) => code).join(", ");
  const isBusy = status?.endsWith("ING");
  return {
    name: `node-group/${nodegroupName}/status`,
    severity: "error",
    category: isBusy ? "busy" : "node-group",
    code: isBusy ? "busy" : "node-group-unhealthy",
    what: `it is ${status}${issues && ` (${issues})`}`,
    fix: isBusy
      ? "Wait until that has ended"
      : "Mend the issues that `aws eks describe-nodegroup` lists, or its new nodes may never join",
  };
}

function versionFinding({ cluster, steps }: Upgrade, group: NodeGroup): Unplaced {
  const target = steps.at(-1) ?? cluster.version;
  const trails = minorOf(group.version) < minorOf(cluster.version);
  const behind = `it runs ${group.version}, behind the control plane's ${cluster.version}`;
  const name = `node-group/${group.name}`;
  if (group.amiType?.startsWith("AL2_") && minorOf(target) > lastOfAmazonLinux2) {
    return {
      name: `${name}/image`,
      severity: "error",
      category: "node-group",
      code: "node-image-ended",
      what: `it runs Amazon Linux 2, which has no image for Kubernetes ${target}`,
      fix: "Move its pods to a new node group with AL2023 or Bottlerocket, and delete it. No update can change its AMI type",
    };
  }
  const isCustom = group.amiType === "CUSTOM";
  if (isCustom || group.amiType?.startsWith("WINDOWS_")) {
    if (!trails && steps.length === 0) return undefined;
    const version = trails ? cluster.version : target;
    const how = isCustom
      ? `an AMI for ${version}, put it in a new version of the launch template, and update the group to that`
      : `it to ${version} with \`aws eks update-nodegroup-version\``;
    const [first, later] = isCustom ? ["Build", "build"] : ["Update", "update"];
    return {
      name: `${name}/image`,
      severity: trails ? "error" : "warning",
      category: "node-group",
      code: isCustom ? "custom-node-image" : "windows-node-image",
      what: `${trails ? `${behind}, and ` : ""}it ${isCustom ? "has a custom AMI" : "runs Windows"}, so trueup will not upgrade it`,
      fix: trails ? `${first} ${how}` : `After the control plane, ${later} ${how}`,
    };
  }
  if (!trails) return undefined;
  return {
    name,
    severity: "error",
    category: "node-group-update",
    code: "node-group-trails",
    what: behind,
    fix: `Update it with \`aws eks update-nodegroup-version --cluster-name ${cluster.name} --region ${cluster.region} --nodegroup-name ${group.name} --kubernetes-version ${cluster.version}\``,
  };
}
