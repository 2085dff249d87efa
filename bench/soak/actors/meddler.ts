import { hasStatus } from "../../../shared/kube/errors.ts";
import { labelUpdate, tagChange } from "../../../test/stage/events/samples.ts";
import { configMap } from "../../../test/support/objects.ts";
import type { Dice } from "../dice.ts";
import { namespace } from "../release/names.ts";
import { kinds, passing, permanent } from "../release/objects.ts";
import { type Actor, type Storm, withServersUp } from "../storm.ts";
import { makeStaffAdministrators } from "../world/eks.ts";
import { reportSeedReady } from "../world/garden.ts";
import { renewKubeconfig } from "../world/kubeconfig.ts";
import { createByHand } from "../world/sites.ts";
import type { Site, World } from "../world/world.ts";

/** Resolves to false if there was nothing to meddle with. */
type Deed = (world: World, site: Site, dice: Dice) => Promise<boolean>;

const someMap = (dice: Dice): { namespace: string; name: string } => ({
  namespace,
  name: `map-${dice.between(0, 15)}`,
});

const deeds: Readonly<Record<string, Deed>> = {
  async "hand edit"(_, { apiServer }, dice) {
    await apiServer.kube.patch(kinds.ConfigMap, someMap(dice), { data: { mode: "mine" } });
    return true;
  },
  async "hand delete"({ canary }, { apiServer }, dice) {
    const { kube } = apiServer;
    const victim = dice.pick(permanent(0, canary));
    const live = victim && (await kube.get(victim.resource, victim.manifest.metadata));
    if (victim === undefined || live === undefined) return false;
    await kube.delete(victim.resource, live.metadata, { uid: live.metadata.uid });
    return true;
  },
  async "edited Secret"(_, { apiServer }, dice) {
    const at = { namespace, name: dice.chance(0.5) ? "database" : "inline" };
    const key = at.name === "database" ? "token" : "password";
    await apiServer.kube.patch(kinds.Secret, at, { stringData: { [key]: "guessed" } });
    return true;
  },
  async bystander(_, site) {
    const manifest = configMap(`bystander-${site.theirs.length}`, {}, { metadata: { namespace } });
    await createByHand(site, kinds.ConfigMap, manifest);
    return true;
  },
  async "copy with labels and stamp"(_, site, dice) {
    const original = await site.apiServer.kube.get(kinds.ConfigMap, someMap(dice));
    if (original === undefined) return false;
    const { labels, annotations } = original.metadata;
    const metadata = { namespace, labels, annotations };
    const copy = configMap(`copy-${site.theirs.length}`, {}, { metadata });
    await createByHand(site, kinds.ConfigMap, copy);
    return true;
  },
  /** Takes the name, labels and stamp of an object that is about to be pruned. */
  async "replacement by hand"({ releases }, site) {
    const { kube } = site.apiServer;
    const [doomed] = passing(releases.length - 1);
    const live = doomed && (await kube.get(doomed.resource, doomed.manifest.metadata));
    if (doomed === undefined || live === undefined) return false;
    const { name, uid, labels, annotations } = live.metadata;
    if (site.theirs.some(({ object }) => object.metadata.name === name)) return false;
    await kube.delete(doomed.resource, live.metadata, { uid });
    const metadata = { name, namespace, labels, annotations };
    await createByHand(site, doomed.resource, { ...doomed.manifest, metadata });
    return true;
  },
  async "rotated secret"({ stage, secrets, canary }, _, dice) {
    const secret = dice.pick([...secrets.values()]);
    if (secret === undefined) return false;
    secret.token = `${canary}-${dice.between(0, 1e9)}`;
    const input = { SecretId: secret.arn, SecretString: JSON.stringify({ token: secret.token }) };
    await stage.aws.call("secretsmanager", "PutSecretValue", input);
    await stage.events.emit(labelUpdate(secret));
    return true;
  },
  async "revived Seed"({ dev }) {
    await reportSeedReady(dev, "silent");
    return true;
  },
  async "removed access entry"({ stage }, { cluster }, dice) {
    const { role } = stage.lambda.find(dice.pick(["bundle", "secret", "heartbeat"]) ?? "");
    return cluster?.accessEntries.delete(role.arn) ?? false;
  },
  async "policy attached by hand"({ stage, eksSites }, _, dice) {
    const site = dice.pick(eksSites);
    if (site !== undefined) await makeStaffAdministrators(stage, site);
    return site !== undefined;
  },
  async "rotated kubeconfig"(world) {
    await renewKubeconfig(world);
    return true;
  },
  async "deleted pod"(_, { apiServer: { kube } }, dice) {
    const pods = { apiVersion: "v1", plural: "pods" };
    const pod = dice.pick(await kube.list(pods, { labelSelector: "app=web" }));
    if (pod !== undefined) await kube.delete(pods, pod.metadata, { uid: pod.metadata.uid });
    return pod !== undefined;
  },
  async "retagged cluster"({ stage }, { cluster }, dice) {
    if (cluster === undefined) return false;
    cluster.tags = { ...cluster.tags, team: `team-${dice.between(0, 9)}` };
    await stage.events.emit(tagChange(cluster));
    return true;
  },
};

async function meddle({ world, meddling }: Storm, dice: Dice): Promise<void> {
  const [name = "", deed] = dice.pick(Object.entries(deeds)) ?? [];
  try {
    if (await deed?.(world, dice.pick(world.sites) ?? world.dev, dice)) meddling.add(name);
  } catch (error) {
    // trueup has yet to make the object, or got there first.
    if (!hasStatus(error, 404) && !hasStatus(error, 409)) throw error;
  }
}

export const meddler: Actor = {
  name: "meddler",
  everyMs: 3_000,
  act: (...both) => withServersUp(() => meddle(...both)),
};
