import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { workloadKinds } from "../workload.ts";
import { type FleetRig, waitFor } from "./rig.ts";

/** Starts a watcher, and waits until it watches each kind of the workload in each cluster. */
export async function startWatcher(rig: FleetRig, ownWatches: number): Promise<void> {
  const { stage } = rig;
  const wanted = ownWatches + stage.aws.eks.clusters.size * workloadKinds;
  await stage.events.fire("watch");
  await waitFor("the watches", async () => (await openWatches(rig)) >= wanted, 2_000);
}

/** Before the first watcher, these are the API server's own. */
export async function openWatches({ first }: FleetRig): Promise<number> {
  const args = ["--kubeconfig", first.apiServer.kubeconfig, "get", "--raw", "/metrics"];
  const { stdout: metrics } = await promisify(execFile)("kubectl", args, { maxBuffer: 2 ** 26 });
  return [...metrics.matchAll(/^apiserver_longrunning_requests\{.*verb="WATCH".*\} (\d+)$/gm)]
    .map(([, count]) => Number(count))
    .reduce((sum, count) => sum + count, 0);
}
