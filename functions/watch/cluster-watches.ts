import pMap from "p-map";
import type { Cluster } from "../../shared/contracts/cluster.ts";
import { workFor } from "../../shared/contracts/messages.ts";
import { sendMessages } from "../../shared/aws/queue.ts";
import { readCluster } from "../../shared/store/table/clusters.ts";
import { canonicalJson } from "../../shared/json.ts";
import type { Invocation } from "../../shared/runtime/invocation.ts";
import type { Log } from "../../shared/contracts/reconciler.ts";
import { providerOf } from "../../shared/clusters/providers.ts";
import { watch as definition } from "./definition.ts";
import { type ClusterWatch, watchCluster } from "./cluster/cluster.ts";
import { fleetListLimiter } from "./cluster/limiter.ts";
import { reportExpiry } from "./expiry.ts";
import type { Recipient, Shard } from "./shards.ts";

/** The clusters that one watcher is currently watching. */
interface ClusterWatches {
  /**
   * Starts and stops watches to match the shard. A cluster's watch keeps running if its recipients
   * have not changed.
   */
  update(shard: Shard): Promise<void>;
  /** True while a watch of any cluster has neither opened nor failed yet. */
  isStarting(): boolean;
  /** How many clusters have a watch that is failing. */
  unwatched(): number;
  close(): void;
}

export function createClusterWatches({ fleet, log }: Invocation): ClusterWatches {
  const { clock } = fleet;
  const listLimiter = fleetListLimiter();
  const open = new Map<string, ClusterWatch>();

  function start(id: string, cluster: Cluster, recipients: readonly Recipient[]): ClusterWatch {
    const ownLog = logAbout(id, log);
    return watchCluster({
      fleet: fleet.name,
      connect: () =>
        providerOf(cluster).open(fleet, cluster, definition.name, (warnings) =>
          reportExpiry(fleet, ownLog, id, warnings),
        ),
      clock,
      log: ownLog,
      listLimiter,
      listeners: recipients.map(({ name, interest, queueUrl }) => ({
        name,
        interest,
        enqueue: (cause) =>
          sendMessages(fleet, queueUrl, [{ message: workFor(name, id, cause, clock.now()) }]),
      })),
    });
  }

  return {
    async update(shard) {
      const desired = new Map(
        shard.clusters.map(({ id, recipients: names }) => {
          const recipients = shard.recipients.filter(({ name }) => names.includes(name));
          return [canonicalJson([id, recipients]), { id, recipients }];
        }),
      );
      for (const [key, watch] of open) {
        if (desired.has(key)) continue;
        watch.stop();
        open.delete(key);
      }
      await pMap(
        [...desired].filter(([key]) => !open.has(key)),
        async ([key, { id, recipients }]) => {
          const record = await readCluster(fleet, id);
          if (record !== undefined) open.set(key, start(id, record.cluster, recipients));
        },
        // Without `stopOnError: false`, a watch could start after this call has rejected, and would
        // then outlive `close`.
        { concurrency: 8, stopOnError: false },
      ).catch((error: unknown) => {
        throw error instanceof AggregateError ? error.errors[0] : error;
      });
    },
    isStarting: () => open.values().some((watch) => watch.isStarting()),
    unwatched: () => [...open.values()].filter((watch) => watch.isFailing()).length,
    close: () => open.forEach((watch) => watch.stop()),
  };
}

function logAbout(cluster: string, log: Log): Log {
  return {
    info: (message, fields) => log.info(message, { cluster, ...fields }),
    warn: (message, fields) => log.warn(message, { cluster, ...fields }),
  };
}
