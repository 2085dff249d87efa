import { join } from "node:path";
import { fleetTag } from "../../../shared/contracts/names.ts";
import type { Resource } from "../../../shared/kube/client.ts";
import type { KubeObject } from "../../../shared/kube/object.ts";
import type { Stage } from "../../../test/stage/stage.ts";
import { type ControlPlane, startControlPlane } from "../../../test/support/control-plane.ts";
import { createNamespace } from "../../../test/support/kinds.ts";
import { fleetName, member, namespace, newMinor, oldMinor } from "../release/names.ts";
import { auditPolicy } from "./audit.ts";
import { startProxy } from "./proxy.ts";
import type { EksSite, Site, World } from "./world.ts";

function auditArgs(stage: Stage): string[] {
  const { folder } = stage.project({ "audit.json": auditPolicy });
  return [`--audit-policy-file=${join(folder, "audit.json")}`];
}

async function siteOf(name: string, apiServer: ControlPlane): Promise<Site> {
  const proxy = await startProxy(apiServer);
  // The functions are now sent to the proxy. The administrator's client keeps the direct way.
  Object.assign(apiServer, { server: proxy.url });
  await createNamespace(apiServer, namespace);
  return { name, apiServer, proxy, theirs: [], lostLedgers: [] };
}

/** It has the real controllers and scheduler, and a managed node group of one node. */
export async function startEksSite(stage: Stage, name: string): Promise<EksSite> {
  const cluster = await stage.addCluster({
    name,
    tags: { [fleetTag]: fleetName, env: name },
    version: oldMinor,
    controllers: "workloads",
    nodegroups: [{ name: "main", size: 1 }],
    apiServerArgs: auditArgs(stage),
  });
  const insight = { name: "Cluster health", kubernetesVersion: newMinor };
  stage.aws.eks.addInsight(cluster, { ...insight, status: "PASSING" });
  return { ...(await siteOf(name, cluster.apiServer)), cluster };
}

export async function startRegisteredSite(stage: Stage, name: string): Promise<Site> {
  return siteOf(name, await startControlPlane({ apiServerArgs: auditArgs(stage) }));
}

export const lockedName = "locked";

/** A cluster in the member account that trueup cannot enter: work for STS, and news for SNS. */
export async function addLockedCluster({ stage, dev }: World): Promise<void> {
  await stage.addCluster({
    ...member,
    name: lockedName,
    tags: { [fleetTag]: fleetName },
    authenticationMode: "CONFIG_MAP",
    apiServer: dev.cluster.apiServer,
  });
}

export async function createByHand(
  { apiServer, theirs }: Site,
  resource: Resource,
  manifest: KubeObject,
): Promise<void> {
  theirs.push({ resource, object: await apiServer.kube.create(resource, manifest) });
}
