import { deepStrictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { type LogRecord, logsOf } from "../../test/stage/lambda/telemetry.ts";
import { type FleetRig, waitFor } from "./rig.ts";

const configMaps = { apiVersion: "v1", plural: "configmaps" };
const deployments = { apiVersion: "apps/v1", plural: "deployments" };

/** Changes the status of that many Deployments a second. Returns the way to stop. */
export function startChurn(rig: FleetRig, perSecond: number, tenants: number): () => Promise<void> {
  const stopped = new AbortController();
  async function churn(): Promise<void> {
    const startMs = performance.now();
    for (let write = 1; !stopped.signal.aborted; write += 1) {
      const address = { namespace: `team-${write % tenants}`, name: "web", subresource: "status" };
      const status = { collisionCount: write };
      await rig.first.apiServer.kube.patch(deployments, address, { status });
      await sleep(Math.max(0, startMs + (write * 1000) / perSecond - performance.now()));
    }
  }
  const running = churn();
  return () => (stopped.abort(), running);
}

/**
 * Edits a tenant's ConfigMap, which all clusters share, and resolves to the milliseconds until SQS
 * had taken each cluster's hint. The queue of `bundle` must be paused, or the first cluster's repair
 * would spare the others their hints. One pass then repairs the object for all.
 */
export async function editAndRepair(rig: FleetRig, tenant: number): Promise<number[]> {
  const { stage, first } = rig;
  const address = { namespace: `team-${tenant}`, name: "web" };
  const before = hintsOf(rig).length;
  const editedMs = stage.clock.now().getTime();
  await first.apiServer.kube.patch(configMaps, address, { data: { level: "debug" } });
  const delays = new Map<string, number>();
  async function areAllHinted(): Promise<boolean> {
    for (const { cluster, objects, timestamp } of hintsOf(rig).slice(before)) {
      if (delays.has(cluster) || !objects.includes(`ConfigMap/team-${tenant}/web`)) continue;
      delays.set(cluster, Date.parse(timestamp) - editedMs);
    }
    return delays.size === stage.aws.eks.clusters.size;
  }
  await waitFor("a hint for each cluster", areAllHinted, 500);

  const sent = stage.aws.calls({ service: "sqs", operation: "SendMessageBatch" });
  const hint = sent.findLast(({ caller }) => caller.origin?.function === "watch");
  const pass = await stage.lambda.invoke("bundle", {
    Records: [{ body: hint?.input.Entries[0].MessageBody }],
  });
  const finished = logsOf([pass]).filter(({ message }) => message === "pass finished");
  deepStrictEqual(
    finished.map(({ changes }) => changes),
    [1],
  );
  return [...delays.values()];
}

/** The watchers' `pass enqueued` lines, oldest first. */
export function hintsOf({ stage }: FleetRig): LogRecord[] {
  return stage
    .logs("watch")
    .filter(({ message }) => message === "pass enqueued")
    .toSorted((a, b) => Date.parse(a.timestamp) - Date.parse(b.timestamp));
}
