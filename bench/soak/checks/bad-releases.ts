import { readState } from "../../../shared/rollout/store.ts";
import { fleetOf } from "../../../test/stage/fleet.ts";
import { dnsOf } from "../release/eks.ts";
import { firstWave } from "../release/names.ts";
import { adopted, kinds } from "../release/objects.ts";
import { jobOf, jobs, marks } from "../release/shop.ts";
import { isByFunction, writesIn } from "../world/audit.ts";
import { eksByHand } from "../world/eks.ts";
import { termsOf } from "../world/terms.ts";
import type { Shipped, Site, World } from "../world/world.ts";
import type { Check } from "./check.ts";
import { asBundleFunction, untilAudited } from "./planting.ts";

const badIn = ({ releases }: World): Shipped[] => releases.filter(({ flaw }) => flaw !== undefined);

/** By bad release: what a cluster's audit log and EKS's updates show of it. */
function tracesIn(world: World, site: Site): [Shipped, string[]][] {
  const writes = writesIn(site);
  return badIn(world).map((release) => {
    const { name } = adopted(release.number).manifest.metadata;
    const ofObjects = writes.filter((each) =>
      each.objectRef.name === name
        ? isByFunction(each)
        : each.responseObject?.metadata.annotations?.[marks.release] === String(release.number),
    );
    const values = JSON.stringify(dnsOf(release).values);
    const updates = site.cluster?.updates.filter(
      (each) => each.params.ConfigurationValues === values,
    );
    const traces = [
      ...ofObjects.map(({ objectRef }) => `${objectRef.resource}/${objectRef.name} was written`),
      ...(updates ?? []).map(({ addonName }) => `the add-on ${addonName} was updated`),
    ];
    return [release, [...new Set(traces)]];
  });
}

/** The bad releases that reached the first wave, and that trueup then halted. */
export function stoppedReleases(world: World): Shipped[] {
  const isHalted = ({ id }: Shipped): boolean =>
    world.assignments.some(
      ({ state }) => state.rollout.release === id && state.rollout.phase === "undone",
    );
  return tracesIn(world, world.dev).flatMap(([release, traces]) =>
    traces.length > 0 && isHalted(release) ? release : [],
  );
}

async function violations(world: World): Promise<string[]> {
  const title = ({ number, flaw }: Shipped): string => `release ${number} (${flaw})`;
  const later = world.sites.filter(({ name }) => !firstWave.includes(name));
  const inClusters = later.flatMap((site) => [
    ...tracesIn(world, site).flatMap(([release, traces]) =>
      traces.map((trace) => `${title(release)} reached ${site.name}: ${trace}`),
    ),
    ...termsOf(world, site).flatMap(({ release }) =>
      release.flaw === undefined ? [] : `${title(release)} was assigned to ${site.name}`,
    ),
  ]);
  const madeGood = badIn(world).filter(({ id }) =>
    world.assignments.some(({ state }) => state.good.release === id),
  );
  return [...inClusters, ...madeGood.map((each) => `${title(each)} became the good release`)];
}

/** One that no cluster has had, so that each plant leaves a new trace whatever the run did. */
function newBadRelease({ releases }: World): Shipped {
  const number = releases.length;
  const release: Shipped = { number, flaw: "missing image", id: `planted-${number}`, retries: 0 };
  releases.push(release);
  return release;
}

export const noBadReleasePasses: Check = {
  name: "no bad release passes its first wave",
  violations,
  plants: [
    async (world) => {
      const kube = await asBundleFunction(world, world.prod);
      await kube.apply(kinds.ConfigMap, adopted(newBadRelease(world).number).manifest);
    },
    async (world) => {
      await world.prod.apiServer.kube.create(jobs, jobOf(newBadRelease(world), "migrate", "bad"));
      await untilAudited(world.prod, "bad");
    },
    (world) =>
      eksByHand(world.stage).updateAddon({
        clusterName: world.prod.name,
        addonName: "coredns",
        configurationValues: JSON.stringify(dnsOf(newBadRelease(world)).values),
      }),
    async (world) => {
      const state = await readState(fleetOf(world.stage));
      const good = { ...state.good, release: newBadRelease(world).id };
      world.assignments.push({ atMs: Date.now(), state: { ...state, good }, grants: {} });
    },
  ],
};
