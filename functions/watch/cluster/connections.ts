import type { Clock } from "../../../shared/clock.ts";
import { connectKube, type Kube } from "../../../shared/kube/client.ts";
import { ApiError } from "../../../shared/kube/errors.ts";
import { requestsOver } from "../../../shared/kube/requests.ts";
import type { Transport } from "../../../shared/kube/transport.ts";

/**
 * Runs `work` with a client that may use one HTTP/2 stream of a healthy connection. If that
 * connection dies, the client's requests reject.
 */
export type WithStream = <T>(work: (kube: Kube) => Promise<T>) => Promise<T>;

export interface ConnectionOptions {
  connect(): Transport;
  readonly clock: Clock;
  /** The time between health probes. Each times out after twice as long. @default 15 s */
  readonly probeMs?: number;
}

interface Connection {
  readonly kube: Kube;
  readonly answered: Promise<void>;
  streams: number;
}

/**
 * An API server allows 100 streams on one HTTP/2 connection. Node.js silently queues any more, and
 * since watches do not end, the queued ones would never start.
 */
const maxStreams = 90;

/**
 * Opens connections to a cluster on demand: one, or more if there are too many watches for one.
 * They all close when `signal` aborts.
 */
export function openConnections(options: ConnectionOptions, signal: AbortSignal): WithStream {
  const { clock, probeMs = 15_000 } = options;
  const connections = new Set<Connection>();

  function open(): Connection {
    const transport = options.connect();
    // A watcher that is short of CPU reads an answer late. If it took that for a dead connection,
    // listing again would leave it shorter still.
    const requests = requestsOver(transport, { clock, signal, timeoutMs: 2 * probeMs });
    const lost = new AbortController();

    // A dead connection looks like a watch with no events, so only a request tells them apart. The
    // probe asks for `/version`, which EKS leaves out of its audit log.
    async function probe(): Promise<void> {
      await requests.send({ method: "GET", path: "/version", attempts: 1 }).catch((error) => {
        // An error response still proves that the connection works. A 401 is treated as a failure
        // anyway, because reconnecting gets a new token.
        if (!(error instanceof ApiError) || error.status === 401) throw error;
      });
    }

    // Its watches share one client and one signal, which together take more memory than a stream.
    const kube = connectKube(transport, { clock, signal: lost.signal, manager: "" });
    const connection = { kube, answered: probe(), streams: 0 };
    async function keepProbing(): Promise<never> {
      for (await connection.answered; ; await probe()) await clock.sleep(probeMs, signal);
    }
    keepProbing().catch((error: unknown) => {
      connections.delete(connection);
      lost.abort(error);
      transport.close();
    });
    connections.add(connection);
    return connection;
  }

  return async (work) => {
    signal.throwIfAborted();
    const connection = connections.values().find(({ streams }) => streams < maxStreams) ?? open();
    connection.streams += 1;
    try {
      await connection.answered;
      return await work(connection.kube);
    } finally {
      connection.streams -= 1;
    }
  };
}
