import { setTimeout as sleep } from "node:timers/promises";
import { seeds, shoots } from "../../../functions/seed/resources.ts";
import { renewLease } from "../../../test/stage/leases.ts";
import { createNamespace, standInCrd } from "../../../test/support/kinds.ts";
import { object } from "../../../test/support/objects.ts";
import type { Site } from "./world.ts";

export const farAhead = new Date(Date.now() + 365 * 86_400_000);

/** Two Seeds: one whose Lease never runs out, and one that has none. */
export async function plantGarden(site: Site): Promise<void> {
  const { apiServer } = site;
  const crds = { apiVersion: "apiextensions.k8s.io/v1", plural: "customresourcedefinitions" };
  await apiServer.kube.create(crds, standInCrd(shoots.apiVersion, "Shoot", "Namespaced"));
  await apiServer.kube.create(crds, standInCrd(seeds.apiVersion, "Seed", "Cluster"));
  while (!(await apiServer.kube.list(seeds).catch(() => false))) await sleep(100);
  const lease = { namespace: "gardener-system-seed-lease", name: "beating" };
  await createNamespace(apiServer, lease.namespace);
  await renewLease(apiServer.kube, lease, farAhead);
  for (const name of ["beating", "silent"]) {
    await apiServer.kube.create(seeds, object(seeds.apiVersion, "Seed", name));
    await reportSeedReady(site, name);
  }
}

export async function reportSeedReady({ apiServer }: Site, name: string): Promise<void> {
  const now = new Date().toISOString().replace(/\.\d+/, "");
  const ready = { type: "GardenletReady", status: "True", reason: "Ready", message: "Ready." };
  const conditions = [{ ...ready, lastTransitionTime: now, lastUpdateTime: now }];
  await apiServer.kube.patch(seeds, { name, subresource: "status" }, { status: { conditions } });
}
