import type { Update } from "../../../test/stage/aws/eks/updates.ts";
import { dnsOf } from "../release/eks.ts";
import { newMinor } from "../release/names.ts";
import { eksByHand } from "../world/eks.ts";
import { termsOf } from "../world/terms.ts";
import type { EksSite, World } from "../world/world.ts";
import type { Check } from "./check.ts";

const subjectOf = ({ addonName, nodegroupName }: Update): string =>
  addonName ?? nodegroupName ?? "the control plane";

/** What each update was to lead to. An add-on keeps its values if an update names none. */
function goalsIn({ cluster }: EksSite): string[] {
  const values = new Map<string, string>();
  return cluster.updates.map((update) => {
    const subject = subjectOf(update);
    const {
      Version,
      AddonVersion,
      ConfigurationValues = values.get(subject) ?? "",
    } = update.params;
    values.set(subject, ConfigurationValues);
    return `${subject} to ${Version ?? AddonVersion} ${ConfigurationValues}`.trim();
  });
}

/**
 * From EKS's records. The upgrade calls for each of its updates once. A release calls for its own each
 * time that the cluster is assigned it, as after a rollback, but for the first, which installs.
 */
function repeatedUpdates(world: World, site: EksSite): string[] {
  const calledFor = termsOf(world, site)
    .slice(1)
    .map(({ release }) => dnsOf(release))
    .map(({ version, values }) => `coredns to ${version} ${JSON.stringify(values)}`);
  return [...Map.groupBy(goalsIn(site), (goal) => goal)].flatMap(([goal, { length }]) => {
    const allowed = goal.startsWith("coredns")
      ? calledFor.filter((each) => each === goal).length
      : 1;
    return length > allowed ? `${site.name}: ${length} updates of ${goal}, for ${allowed} due` : [];
  });
}

/**
 * From the call log, as EKS refuses most second starts and so has no record of them. Once it has taken
 * a step of the upgrade, only the same request may follow, which it knows by its token.
 */
function secondStarts({ stage, eksWrites }: World): string[] {
  const where = ({ operation }: { operation: string }): boolean =>
    /^Update\w+Version$/.test(operation);
  const firstTokens = new Map<string, string>();
  return stage.aws.calls({ service: "eks", where }).flatMap((call) => {
    const { clusterName, version, clientRequestToken: token } = call.input;
    const step = `${clusterName}: ${call.operation} to ${version}`;
    if (eksWrites.has(call) && !firstTokens.has(step)) firstTokens.set(step, token);
    return (firstTokens.get(step) ?? token) === token ? [] : `${step} was sent again as ${token}`;
  });
}

export const noUpdateTwice: Check = {
  name: "no update is started twice",
  violations: async (world) => [
    ...world.eksSites.flatMap((site) => repeatedUpdates(world, site)),
    ...secondStarts(world),
  ],
  plants: [
    ({ stage, dev }) =>
      eksByHand(stage)
        .updateClusterVersion({ name: dev.name, version: newMinor })
        .catch(() => {}),
    ({ stage, dev: { name: clusterName, cluster } }) => {
      const addonVersion = cluster.addons.get("kube-proxy")?.version;
      return eksByHand(stage).updateAddon({ clusterName, addonName: "kube-proxy", addonVersion });
    },
    ({ stage, dev: { name: clusterName, cluster } }) => {
      const addonVersion = cluster.addons.get("coredns")?.version;
      return eksByHand(stage).updateAddon({ clusterName, addonName: "coredns", addonVersion });
    },
  ],
};
