import { describeObject } from "../../../shared/kube/object.ts";
import { viewOf } from "../../../test/stage/fleet.ts";
import { configMap } from "../../../test/support/objects.ts";
import { namespace } from "../release/names.ts";
import { declaredIn, keyOf, kinds } from "../release/objects.ts";
import type { Site, World } from "../world/world.ts";
import type { Check } from "./check.ts";

/**
 * Judged by names alone, so that an object which lost its label or its ledger entry still shows. One
 * that a rollback has kept is no orphan, as long as the status asks for a decision about it.
 */
async function orphansIn(world: World, { name, apiServer, theirs }: Site): Promise<string[]> {
  const keysOf = (release: number): string[] =>
    declaredIn(name, release, world.canary).map(({ resource, manifest }) =>
      keyOf(resource, manifest.metadata),
    );
  const wanted = new Set(keysOf(world.releases.length - 1));
  const peoples = new Set(theirs.map(({ object }) => object.metadata.uid));
  const view = await viewOf(world.stage, name);
  const kept = (view?.functions ?? [])
    .flatMap(({ lastPass }) => lastPass?.warnings ?? [])
    .filter(({ code, what }) => code === "kept" && what.includes("a rollback never deletes"))
    .map(({ where }) => where);
  const found: string[] = [];
  for (const [kind, resource] of Object.entries(kinds)) {
    if (resource === kinds.Machine && name !== world.prod.name) continue;
    for (const { metadata } of await apiServer.kube.list(resource)) {
      const key = keyOf(resource, metadata);
      if (!metadata.name.startsWith("passing-") || wanted.has(key)) continue;
      if (kept.includes(describeObject({ kind, ...metadata }))) continue;
      if (!peoples.has(metadata.uid)) found.push(`${name}: ${key} was never pruned`);
    }
  }
  return found;
}

export const noOrphan: Check = {
  name: "no orphan",
  violations: async (world) =>
    (await Promise.all(world.sites.map((site) => orphansIn(world, site)))).flat(),
  plants: [
    ({ dev }) =>
      dev.apiServer.kube.create(
        kinds.ConfigMap,
        configMap("passing-planted", {}, { metadata: { namespace } }),
      ),
  ],
};
