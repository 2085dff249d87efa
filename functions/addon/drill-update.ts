import { randomUUID } from "node:crypto";
import { DescribeUpdateCommand, UpdateAddonCommand } from "@aws-sdk/client-eks";
import { ignoreAwsErrors } from "../../shared/aws/clients.ts";
import { canonicalJson, isRecord } from "../../shared/json.ts";
import { type Drill, type DrillStep, refusal } from "../../shared/kind/drill.ts";
import { TrueupError } from "../../shared/problem.ts";
import type { AddonTarget } from "./drill-target.ts";

/** These only report metrics. Restarting any other might touch networking, DNS, storage or credentials. */
const restartable = ["kube-state-metrics", "metrics-server", "prometheus-node-exporter"];

/**
 * It takes a value away and adds none. If EKS merges values, nothing then changes, whereas an added
 * one could never be removed again.
 */
export function updateStep(drill: Drill, target: AddonTarget): DrillStep {
  const { cluster, trials } = drill;
  const { name: addonName, unit, eks, found } = target;
  if (!restartable.includes(addonName)) {
    const what = `an update restarts the pods of ${addonName}, which the cluster may depend on`;
    const fix = `Use one of ${restartable.join(", ")}`;
    throw new TrueupError({ code: "usage", where: "--update-addon", what, fix });
  }
  const { values, version: addonVersion, serviceAccountRole } = found.spec;
  const [first, ...others] = Object.entries(isRecord(values) ? values : {});
  if (first === undefined) throw refusal(unit, "it has no `values`, so none can be taken away");
  const isAsFound = (live: typeof found): boolean =>
    canonicalJson(live.spec) === canonicalJson(found.spec);

  async function send(clientRequestToken: string): Promise<string | undefined> {
    const command = new UpdateAddonCommand({
      clusterName: cluster.name,
      addonName,
      addonVersion,
      serviceAccountRoleArn: serviceAccountRole,
      configurationValues: JSON.stringify(Object.fromEntries(others)),
      resolveConflicts: "PRESERVE",
      clientRequestToken,
    });
    const reply = await eks.call("UpdateAddon", (client, options) => client.send(command, options));
    return reply.update?.id;
  }

  async function hasEnded(updateId: string | undefined): Promise<boolean> {
    const command = new DescribeUpdateCommand({ name: cluster.name, addonName, updateId });
    const reply = await eks.call("DescribeUpdate", (client, options) =>
      client.send(command, options),
    );
    const { status = "InProgress" } = reply.update ?? {};
    if (status === "InProgress" || status === "Successful") return status === "Successful";
    throw drill.failure(`the drill's update of ${addonName} ended as ${status}`);
  }

  return {
    name: "addon-update",
    does: `update the add-on ${addonName} without its value ${first[0]}, repeat that request, and wait for the fleet to restore the value. Its pods may restart twice`,
    async run() {
      await drill.requireInSync(unit);
      if (!isAsFound(await target.read()))
        throw drill.failure(`${unit} has changed since the drill began`, "Run the drill again");
      const changedBefore = await drill.lastChangeAt(unit);
      const token = randomUUID();
      const updateId = await send(token);
      trials.expectedEvents.add("UpdateAddon");
      const repeatId = await send(token).catch(ignoreAwsErrors("ResourceInUseException"));
      trials.isTokenReplayed = repeatId === updateId;
      const fix = `See \`aws eks list-updates --name ${cluster.name} --addon-name ${addonName}\``;
      await drill.waitFor("EKS to update the add-on", () => hasEnded(repeatId ?? updateId), fix);
      trials.expectedEvents.add("EKS Addon Update Succeeded");

      // The fleet may have restored the value before the drill could look. Its history then says so.
      await drill.completePass(unit);
      trials.areValuesReplaced =
        !isAsFound(await target.read()) || (await drill.lastChangeAt(unit)) !== changedBefore;
      if (!trials.areValuesReplaced) {
        const what = "EKS kept the value that the update left out, so there was nothing to restore";
        throw drill.failure(what, "Please send us the file that --report writes");
      }
      async function isRestored(): Promise<boolean> {
        const hasActed = (await drill.lastChangeAt(unit)) !== changedBefore;
        const live = await target.read();
        return hasActed && isAsFound(live) && live.status === found.status;
      }
      await drill.waitFor("the value to be restored", isRestored);
    },
  };
}
