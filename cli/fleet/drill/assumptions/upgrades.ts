import { DescribeNodegroupCommand } from "@aws-sdk/client-eks";
import { isLater } from "../../../../shared/versions.ts";
import { eksFor } from "../scene.ts";
import {
  type ChangeRecord,
  confirmed,
  contradicted,
  countProblems,
  type Facts,
  type Finding,
  notChecked,
  say,
} from "./finding.ts";

// An upgrade cannot be undone, so these go only by what the fleet has done already.

/** The updates that EKS has accepted from the fleet, newest first. */
function updatesOf({ changes }: Facts, kind: string): ChangeRecord[] {
  return changes.filter(
    ({ object }) => object.group === "eks.amazonaws.com" && object.kind === kind,
  );
}

export async function launchTemplateNeedsNoRights(facts: Facts): Promise<Finding> {
  const refused = /EKS refused its update.*(\bec2:[A-Z]|iam:PassRole|not authorized to launch)/;
  if (countProblems(facts, refused) > 0)
    return contradicted(say`EKS refused a node group's update for want of such a right.`);
  const updates = updatesOf(facts, "Nodegroup");
  if (updates.length === 0) return notChecked(say`The fleet has updated no node group here.`);
  const eks = eksFor(facts.scene);
  if (eks === undefined) return notChecked(say`You cannot describe another account's node groups.`);
  for (const [nodegroupName, own] of Map.groupBy(updates, ({ object }) => object.name)) {
    const input = { clusterName: facts.scene.cluster.name, nodegroupName };
    const reply = await eks.find("DescribeNodegroup", (client, options) =>
      client.send(new DescribeNodegroupCommand(input), options),
    );
    const { launchTemplate, createdAt } = reply?.nodegroup ?? {};
    // A group has a template from its creation or never, but its name may have been used before.
    if (launchTemplate && own.some(({ at }) => createdAt && createdAt < new Date(at)))
      return confirmed(say`EKS accepted the fleet's update of a node group that has one.`);
  }
  return notChecked(say`No node group that the fleet has updated here has a launch template.`);
}

export function controlPlaneGoesBack(facts: Facts): Finding {
  const [last, before] = updatesOf(facts, "Cluster").map(
    ({ reason }) => /\d+\.\d+/.exec(reason)?.[0],
  );
  return before !== undefined && last === facts.scene.cluster.version && isLater(before, last)
    ? confirmed(say`The fleet has taken this control plane back, and it runs the older version.`)
    : notChecked(say`The history does not show that this control plane has gone back.`);
}
