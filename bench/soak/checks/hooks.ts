import { jobOf, jobs, marks, shopBundle } from "../release/shop.ts";
import { timeOf, writesIn } from "../world/audit.ts";
import { isInForce, termsOf } from "../world/terms.ts";
import { passTimeoutMs, type Site, type World } from "../world/world.ts";
import type { Check } from "./check.ts";
import { untilAudited } from "./planting.ts";

interface HookRun {
  readonly hook: string;
  readonly release: number;
  readonly atMs: number;
}

/** From the audit log: each Job that the server created. */
export function hookRunsIn(site: Site): HookRun[] {
  return writesIn(site).flatMap((write) => {
    if (write.objectRef.resource !== "jobs" || write.responseStatus?.code !== 201) return [];
    const { annotations = {} } = write.responseObject?.metadata ?? {};
    const release = Number(annotations[marks.release]);
    return { hook: annotations[marks.hook] ?? "", release, atMs: timeOf(write) };
  });
}

/** The runs of each hook for each release, in their order. */
export function hookSeriesIn(site: Site): HookRun[][] {
  return [...Map.groupBy(hookRunsIn(site), ({ hook, release }) => `${hook} ${release}`).values()];
}

/**
 * A hook may run once more for each retry of its release. The ledger is the only record that it has
 * run, so it may also run once more for each loss of that ledger between its first run and its last.
 */
function repeatsIn(world: World, site: Site): string[] {
  const terms = termsOf(world, site);
  return hookSeriesIn(site).flatMap((runs) => {
    const [first, last] = [runs[0], runs.at(-1)];
    if (first === undefined || last === undefined) return [];
    const { hook, release } = first;
    const losses = site.lostLedgers.filter(
      ({ name, atMs }) =>
        name.endsWith(`.${shopBundle}`) &&
        first.atMs - passTimeoutMs <= atMs &&
        atMs <= last.atMs &&
        terms.some((term) => term.release.number === release && isInForce(term, atMs)),
    );
    if (runs.length <= 1 + (world.releases[release]?.retries ?? 0) + losses.length) return [];
    const times = runs.map(({ atMs }) => new Date(atMs).toISOString()).join(" and ");
    return `${site.name}: ${hook} of release ${release} ran at ${times}`;
  });
}

export const noHookTwice: Check = {
  name: "no hook runs twice",
  violations: async (world) => world.sites.flatMap((site) => repeatsIn(world, site)),
  plants: [
    async ({ dev, releases }) => {
      for (const name of ["first", "second"]) {
        await dev.apiServer.kube.create(jobs, jobOf({ number: releases.length }, "migrate", name));
        await untilAudited(dev, name);
      }
    },
  ],
};
