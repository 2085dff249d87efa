import { stoppedReleases } from "./checks/bad-releases.ts";
import { deletesIn } from "./checks/deletes.ts";
import { hookRunsIn } from "./checks/hooks.ts";
import { apiServerFaults } from "./faults/api-server.ts";
import { awsFaults } from "./faults/aws.ts";
import { disasterFaults } from "./faults/disasters.ts";
import { messageFaults } from "./faults/messages.ts";
import { grantNames, guests, workers } from "./release/eks.ts";
import { newMinor } from "./release/names.ts";
import { hookNames, jobs } from "./release/shop.ts";
import type { Storm } from "./storm.ts";
import type { Tally } from "./tally.ts";
import { timeOf } from "./world/audit.ts";
import { type EksSite, reconcilers } from "./world/world.ts";

const faultsPerMinute = 100;
/** A shorter run cannot be expected to meet the rarest faults, or to get a cluster wholly upgraded. */
export const fullMinutes = 10;

/** By what to say if it has not happened. */
type Needs = Readonly<Record<string, boolean>>;

const unmet = (needs: Needs): string[] => Object.keys(needs).filter((need) => !needs[need]);

function ofEksSite({ world, startMs }: Storm, site: EksSite): string[] {
  const ran = hookRunsIn(site).flatMap(({ hook, atMs }) => (atMs > startMs ? hook : []));
  const wasTaken = (grants: readonly string[]): boolean =>
    world.grantChanges.some(
      ({ cluster, grant, change }) =>
        cluster === site.name && change === "taken" && grants.includes(grant),
    );
  return unmet({
    "a hook has not run": hookNames.every((hook) => ran.includes(hook)),
    "no add-on was updated": site.cluster.updates.some(({ addonName }) => addonName !== undefined),
    "no access entry was withdrawn": wasTaken(guests.map(grantNames.entry)),
    "no pod identity was withdrawn": wasTaken(workers.map(grantNames.identity)),
  }).map((gap) => `${gap} in ${site.name}`);
}

/** What only a release can bring about. */
export function gapsInReleases(storm: Storm): string[] {
  const { world, startMs } = storm;
  const unpruned = world.sites.filter((site) =>
    deletesIn(site).every(
      (each) => timeOf(each) < startMs || each.objectRef.resource === jobs.plural,
    ),
  );
  return [
    ...unmet({
      "no bad release was stopped": stoppedReleases(world).length > 0,
    }),
    ...unpruned.map(({ name }) => `nothing was pruned in ${name}`),
    ...world.eksSites.flatMap((site) => ofEksSite(storm, site)),
  ];
}

function ofFullRun({ world, faults }: Storm, byService: Tally): string[] {
  const { aws, lambda } = world.stage;
  const kinds = [apiServerFaults, awsFaults, messageFaults, disasterFaults, "function killed"];
  const called = aws.calls().filter(({ caller }) => caller.origin !== undefined);
  const services = [...new Set(called.map(({ service }) => service))];
  const functions = [...reconcilers, "dispatch", "rollout", "watch"];
  const groups = world.eksSites.flatMap(({ cluster }) => [...cluster.nodegroups.values()]);
  return [
    ...unmet({ "no node group was upgraded": groups.some(({ version }) => version === newMinor) }),
    ...kinds.flat().flatMap((kind) => (faults.of(kind) > 0 ? [] : `never hit: ${kind}`)),
    ...services.flatMap((name) => (byService.of(name) > 0 ? [] : `${name} never failed`)),
    ...functions.flatMap((name) =>
      lambda.invocations(name).length > 0 ? [] : `${name} never ran`,
    ),
  ];
}

/** What has yet to happen under faults for the checks to have something to judge. */
export function gapsIn(storm: Storm, byService: Tally, minutes: number): string[] {
  const ofLength = minutes < fullMinutes ? [] : ofFullRun(storm, byService);
  const ofAnyRun = unmet({
    "too few faults hit": storm.faults.total() >= minutes * faultsPerMinute,
    "no control plane was upgraded": storm.world.dev.cluster.version === newMinor,
  });
  return [...gapsInReleases(storm), ...ofAnyRun, ...ofLength];
}
