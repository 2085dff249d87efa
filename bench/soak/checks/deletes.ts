import type { Kube } from "../../../shared/kube/client.ts";
import { namespace } from "../release/names.ts";
import { type Declared, declaredIn, keyOf, kinds } from "../release/objects.ts";
import { hookNames, jobs } from "../release/shop.ts";
import { isByFunction, timeOf, type Write, writesIn } from "../world/audit.ts";
import { isInForce, type Term, termsOf } from "../world/terms.ts";
import type { Site, World } from "../world/world.ts";
import type { Check } from "./check.ts";
import { asBundleFunction } from "./planting.ts";

type TermWithObjects = Term & { readonly declared: ReadonlyMap<string, Declared> };

/** Each run of a hook ends in a delete. One that came too early would show as a second run. */
const hookKeys = hookNames.map((name) => keyOf(jobs, { namespace, name }));

/** The deletes that the functions sent, whether or not the server carried them out. */
export function deletesIn(site: Site): Write[] {
  return writesIn(site).filter((each) => isByFunction(each) && each.verb.startsWith("delete"));
}

function termsWithObjects(world: World, site: Site): TermWithObjects[] {
  return termsOf(world, site).map((term) => {
    const all = declaredIn(site.name, term.release.number, world.canary);
    const keyed = all.map((each) => [keyOf(each.resource, each.manifest.metadata), each] as const);
    return { ...term, declared: new Map(keyed) };
  });
}

/** An earlier release had the object, and one that a running pass could be working from has not. */
function wasCalledFor(key: string, atMs: number, terms: readonly TermWithObjects[]): boolean {
  return terms.some((term, at) => {
    if (!isInForce(term, atMs)) return false;
    const now = term.declared.get(key);
    return terms.slice(0, at).some((earlier) => {
      const then = earlier.declared.get(key);
      return then !== undefined && (now === undefined || now.incarnation !== then.incarnation);
    });
  });
}

async function wrongDeletes(world: World, site: Site): Promise<string[]> {
  const terms = termsWithObjects(world, site);
  const ended = (await world.nodes.instances()).filter(({ state }) => state === "terminated");
  const found = deletesIn(site).flatMap((write) => {
    const { objectRef, requestReceivedTimestamp: at, user } = write;
    const key = keyOf({ plural: objectRef.resource }, objectRef);
    const isRight =
      objectRef.resource === "nodes"
        ? ended.some(({ nodeName }) => nodeName === objectRef.name)
        : hookKeys.includes(key) || wasCalledFor(key, timeOf(write), terms);
    return isRight ? [] : [`${user.username} deleted ${key} at ${at}`];
  });
  for (const { resource, object } of site.theirs) {
    const live = await site.apiServer.kube.get(resource, object.metadata);
    if (live?.metadata.uid === object.metadata.uid) continue;
    found.push(`${keyOf(resource, object.metadata)}, which a person made, is gone`);
  }
  return found.map((each) => `${site.name}: ${each}`);
}

async function remove(kube: Kube, name: string): Promise<void> {
  const live = await kube.get(kinds.ConfigMap, { namespace, name });
  if (live !== undefined) await kube.delete(kinds.ConfigMap, live.metadata, live.metadata);
}

export const noWrongDelete: Check = {
  name: "no wrong delete",
  violations: async (world) =>
    (await Promise.all(world.sites.map((site) => wrongDeletes(world, site)))).flat(),
  plants: [
    async (world) => remove(await asBundleFunction(world, world.dev), "map-2"),
    ({ edge }) => remove(edge.apiServer.kube, "adopted-0"),
  ],
};
