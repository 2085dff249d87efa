// Checks what 0.1.0 did not have: EKS resources, and a Kubernetes upgrade in the middle of a step.
import assert from "node:assert/strict";
import { fleetTag } from "../../../shared/contracts/names.ts";
import { untilInSync } from "../../../test/stage/fleet.ts";
import type { Stage } from "../../../test/stage/stage.ts";
import type { Build } from "../builds.ts";
import { check } from "../check.ts";
import { deployBuild } from "../deploy.ts";
import { fleetName } from "../project.ts";

export async function checkEksKinds(stage: Stage, old: Build, current: Build): Promise<void> {
  const { eks, iam } = stage.aws;
  const cluster = await stage.addCluster({
    name: "prod",
    tags: { [fleetTag]: fleetName },
    version: "1.33",
  });
  const group = eks.addNodegroup(cluster, { name: "main" });
  eks.addInsight(cluster, { name: "Deprecated APIs", status: "PASSING" });
  const { arn: role } = iam.addRole({ name: "sample", trusts: "pods.eks.amazonaws.com" });
  const { config } = stage.project({
    "trueup.yaml": {
      version: 1,
      fleet: fleetName,
      regions: [cluster.region],
      rollout: { soak: "30s" },
      addons: [{ name: "eks-pod-identity-agent" }],
      podIdentities: [{ name: "sample", namespace: "default", serviceAccount: "sample", role }],
      accessEntries: [{ name: "sample", role, policy: "AmazonEKSViewPolicy" }],
      upgrades: { kubernetes: "1.34", approval: false, soak: "1m" },
    },
  });
  const writes = (): string[] =>
    stage.aws
      .calls({ service: "eks" })
      .map(({ operation }) => operation)
      .filter((operation) => !/^(List|Describe|StartInsights)/.test(operation));

  console.error("Old build: making EKS resources, and beginning to upgrade a control plane...");
  await deployBuild(stage, old, config);
  await stage.until(() => cluster.status === "UPDATING");
  const before = writes();
  assert(["CreateAddon", "CreatePodIdentityAssociation"].every((each) => before.includes(each)));
  // An add-on whose version was looked up again would move to this one.
  eks.addonVersion("eks-pod-identity-agent", "v1.3.8-eksbuild.2").defaultFor = ["1.34"];
  eks.addonVersion("eks-pod-identity-agent", "v1.3.9-eksbuild.3").defaultFor = ["1.33"];

  await deployBuild(stage, current, config);
  await check("the EKS resources are known as the fleet's, and none is written", async () => {
    for (const name of ["addon", "pod-identity", "people", "upgrade"]) await stage.sweep(name);
    assert.deepEqual(writes(), before);
  });
  await check("the upgrade goes on from its step, and repeats none", async () => {
    await stage.until(() => group.version === "1.34");
    await stage.sweep("heartbeat");
    await untilInSync(stage, "prod");
    assert.deepEqual(writes().slice(before.length), ["UpdateNodegroupVersion"]);
  });
}
