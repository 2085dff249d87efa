import { seeds, type Seed } from "../../../functions/seed/resources.ts";
import { isRecord, valueAt } from "../../../shared/json.ts";
import { readState } from "../../../shared/rollout/store.ts";
import { reveals } from "../../../test/stage/canary.ts";
import { fleetOf, overviewOf } from "../../../test/stage/fleet.ts";
import { dnsOf, grantsOf } from "../release/eks.ts";
import {
  namespace,
  newMinor,
  nodeNamespace,
  oldMinor,
  parameter,
  secretHomes,
} from "../release/names.ts";
import { declaredIn, keyOf, kinds } from "../release/objects.ts";
import { deployments, webOf } from "../release/shop.ts";
import { grantsIn } from "../world/eks.ts";
import { reportSeedReady } from "../world/garden.ts";
import { type EksSite, latestRelease, type Site, type World } from "../world/world.ts";
import type { Check } from "./check.ts";

function contains(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && wanted.every((each, at) => contains(live[at], each));
  }
  if (!isRecord(wanted)) return live === wanted;
  return Object.entries(wanted).every(([key, value]) => contains(valueAt(live, key), value));
}

function decoded(secret: unknown, key: string): string {
  const value = valueAt(secret, "data", key);
  return typeof value === "string" ? Buffer.from(value, "base64").toString() : "";
}

async function unlikeRelease(world: World, site: Site): Promise<string[]> {
  const { kube } = site.apiServer;
  const found: string[] = [];
  const latest = declaredIn(site.name, world.releases.length - 1, world.canary);
  for (const { resource, manifest } of latest) {
    const live = await kube.get(resource, manifest.metadata);
    const isRight =
      resource === kinds.Secret
        ? decoded(live, "password") === world.canary
        : contains(live, manifest);
    if (!isRight) found.push(`${keyOf(resource, manifest.metadata)} is not as declared`);
    if (resource === kinds.Machine && valueAt(live, "status", "phase") !== "Running") {
      found.push(`Machine ${manifest.metadata.name} is not Running`);
    }
  }
  const tier = await kube.get(kinds.ConfigMap, { namespace, name: "tier" });
  if (valueAt(tier, "data", "tier") !== parameter.value) found.push("the parameter is missing");
  for (const [name, home] of Object.entries(secretHomes)) {
    if (home === nodeNamespace && site !== world.prod) continue;
    const token = decoded(await kube.get(kinds.Secret, { namespace: home, name }), "token");
    if (token !== world.secrets.get(name)?.token) found.push(`Secret ${name} is out of date`);
  }
  return found.map((each) => `${site.name}: ${each}`);
}

/** The workload, the add-ons and the access of the latest release, and the version that it asks for. */
async function unlikeOnEks(world: World, site: EksSite): Promise<string[]> {
  const { cluster, apiServer } = site;
  const release = latestRelease(world);
  const minor = release.number === 0 ? oldMinor : newMinor;
  const web = webOf(release);
  const rolledOut = { ...web, status: { replicas: 1, updatedReplicas: 1, readyReplicas: 1 } };
  const [live, groups] = [grantsIn(site), [...cluster.nodegroups.values()]];
  const holds = {
    "the Deployment has not rolled out": contains(
      await apiServer.kube.get(deployments, web.metadata),
      rolledOut,
    ),
    "coredns is not as declared": contains(cluster.addons.get("coredns"), dnsOf(release)),
    "an add-on is not active": [...cluster.addons.values()].every(
      ({ status }) => status === "ACTIVE",
    ),
    "declared access is missing": grantsOf(release.number).every((each) => live.includes(each)),
    [`kube-proxy is not for ${minor}`]: cluster.addons
      .get("kube-proxy")
      ?.version.startsWith(`v${minor}`),
    [`not all of it runs ${minor}`]: [
      cluster,
      ...groups,
      ...groups.flatMap(({ nodes }) => nodes),
    ].every(({ version }) => version === minor),
  };
  return Object.entries(holds).flatMap(([fault, isRight]) =>
    isRight ? [] : `${site.name}: ${fault}`,
  );
}

async function unlikeExtensions({ dev, prod, secrets }: World): Promise<string[]> {
  const found: string[] = [];
  for (const [name, wanted] of Object.entries({ beating: "True", silent: "Unknown" })) {
    const seed = await dev.apiServer.kube.get<Seed>(seeds, { name });
    if (seed?.status?.conditions?.[0]?.status !== wanted)
      found.push(`Seed ${name} is not ${wanted}`);
  }
  const result = { namespace: nodeNamespace, name: "osc-result-workers" };
  const userData = decoded(await prod.apiServer.kube.get(kinds.Secret, result), "userData");
  if (!reveals(userData.replaceAll("\n", ""), secrets.get("join")?.token ?? "")) {
    found.push("the rendered user data lacks the current token");
  }
  return found;
}

async function unlikeStatus({ stage, sites }: World): Promise<string[]> {
  const { clusters } = await overviewOf(stage);
  const { rollout, upgrade } = await readState(fleetOf(stage));
  const outOfSync = sites.flatMap(({ name }) => {
    const view = clusters.find((each) => each.name === name);
    const behind = (view?.functions ?? [])
      .filter(({ state }) => state !== "in-sync")
      .map((each) => `${each.name} is ${each.state}: ${JSON.stringify(each.lastPass?.problems)}`);
    const silent = view?.liveness?.state === "alive" ? [] : ["it is not reported alive"];
    return [...silent, ...behind].map((each) => `${name}: ${each}`);
  });
  const phases = Object.entries({ rollout: rollout.phase, upgrade: upgrade?.track.rollout.phase });
  const unfinished = phases.filter(([, phase]) => phase !== "complete");
  return [...outOfSync, ...unfinished.map(([name, phase]) => `the ${name} is ${phase}`)];
}

export const convergence: Check = {
  name: "everything converges",
  violations: async (world) => [
    ...(await Promise.all(world.sites.map((site) => unlikeRelease(world, site)))).flat(),
    ...(await Promise.all(world.eksSites.map((site) => unlikeOnEks(world, site)))).flat(),
    ...(await unlikeExtensions(world)),
    ...(await unlikeStatus(world)),
  ],
  plants: [
    ({ edge }) =>
      edge.apiServer.kube.patch(
        kinds.ConfigMap,
        { namespace, name: "map-1" },
        { data: { mode: "planted" } },
      ),
    ({ dev }) => reportSeedReady(dev, "silent"),
    async ({ prod }) => prod.cluster.podIdentities.clear(),
    async ({ prod }) =>
      Object.assign(prod.cluster.nodegroups.get("main") ?? {}, { version: oldMinor }),
    ({ stage }) => stage.clock.jump(3_600_000),
  ],
};
