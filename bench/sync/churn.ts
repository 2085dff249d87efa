import { join } from "node:path";
import { systemClock as clock } from "../../shared/clock.ts";
import { connectKube } from "../../shared/kube/client.ts";
import { loadContext } from "../../shared/kube/kubeconfig.ts";
import { openTransport } from "../../shared/kube/transport.ts";
import { startKubelet } from "../../test/stage/kubelet/kubelet.ts";
import type { ControlPlane } from "../../test/support/control-plane.ts";

/** Nodes and their pods, on a control plane that has the `workloads` controllers. */
export interface Churn extends AsyncDisposable {
  /** Waits until the controllers and the scheduler have nothing more to do. */
  settle(): Promise<void>;
  /**
   * Adds a node and deletes a third of the pods, runs `meanwhile`, and settles. Resolves to how many
   * workloads got a new status by that, and rejects if none did.
   */
  stir(meanwhile?: () => Promise<unknown>): Promise<number>;
}

const pods = { apiVersion: "v1", plural: "pods" };
const workloads = ["deployments", "daemonsets"].map((plural) => ({
  apiVersion: "apps/v1",
  plural,
}));

export async function startChurn(cluster: ControlPlane): Promise<Churn> {
  // The audit log leaves out this user's requests, so they are not counted as a tool's.
  const env = { KUBECONFIG: join(cluster.folder, "controllers.kubeconfig") };
  const transport = openTransport((await loadContext(undefined, env)).endpoint);
  const { signal } = new AbortController();
  const kube = connectKube(transport, { clock, signal, manager: "kubelet" });
  const kubelet = startKubelet({ kube }, clock);
  let nodes = 0;
  const addNode = (): Promise<void> => kubelet.addNode(`node-${(nodes += 1)}`);
  while (nodes < 3) await addNode();

  async function versions(): Promise<Set<string>> {
    const lists = await Promise.all(
      workloads.map((each) => kube.list(each, { metadataOnly: true })),
    );
    return new Set(lists.flat().map(({ metadata }) => metadata.resourceVersion));
  }

  return {
    settle: () => kubelet.settle(),
    async stir(meanwhile) {
      const before = await versions();
      await addNode();
      const all = await kube.list(pods, { metadataOnly: true });
      for (const { metadata } of all.filter((_, index) => index % 3 === nodes % 3))
        await kube.delete(pods, metadata, { uid: metadata.uid });
      await meanwhile?.();
      await kubelet.settle();
      const changed = (await versions()).difference(before).size;
      if (changed === 0) throw new Error("no controller changed the status of a workload");
      return changed;
    },
    async [Symbol.asyncDispose]() {
      await kubelet.stop();
      transport.close();
    },
  };
}
