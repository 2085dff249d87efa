import type { Interest } from "../../../shared/contracts/wiring.ts";
import { fieldManagerName } from "../../../shared/contracts/names.ts";
import { failureOf } from "../../../shared/runtime/failure.ts";
import type { Log } from "../../../shared/contracts/reconciler.ts";
import { type ConnectionOptions, openConnections } from "./connections.ts";
import type { WatchContext, WatchScope } from "./reflector.ts";
import { clusterListLimiter, type Limiter } from "./limiter.ts";
import { type EnqueueCause, type Enqueuer, createEnqueuer } from "./enqueuer.ts";
import { watchManaged } from "./managed.ts";
import { watchCustomResources } from "./custom-resources.ts";

/** A function that serves the cluster, and so wants a pass when its objects change. */
interface Listener {
  readonly name: string;
  readonly interest: Interest;
  /** Sends the function a message that asks for a pass on this cluster. */
  enqueue(cause: EnqueueCause): Promise<void>;
}

interface ClusterWatchOptions extends ConnectionOptions {
  readonly fleet: string;
  readonly listeners: readonly Listener[];
  readonly log: Log;
  /** Limits concurrent list requests across all clusters of the watcher. */
  readonly listLimiter: Limiter;
}

export interface ClusterWatch {
  /** True while at least one watch has neither opened nor failed yet. */
  isStarting(): boolean;
  /** True if at least one watch is failing, so that some changes would be missed right now. */
  isFailing(): boolean;
  stop(): void;
}

const maxLoggedObjects = 5;

/** Watches one cluster until it is stopped, and retries after any error. It never writes. */
export function watchCluster(options: ClusterWatchOptions): ClusterWatch {
  const { fleet, clock, log } = options;
  const stopped = new AbortController();
  const { signal } = stopped;
  const starting = new Set<WatchScope>();
  const failing = new Map<WatchScope, string>();
  const clusterLimiter = clusterListLimiter();

  const context: WatchContext = {
    clock,
    signal,
    withStream: openConnections(options, signal),
    listLimiter: (work) => clusterLimiter(() => options.listLimiter(work)),
    begin: (scope) => void starting.add(scope),
    report(scope, error) {
      starting.delete(scope);
      if (signal.aborted) return;
      if (error === undefined) {
        if (failing.delete(scope) && failing.size === 0) log.info("watching again");
        return;
      }
      const { problems } = failureOf(error);
      const code = problems[0]?.code ?? "";
      // Each error code is logged once per outage, rather than for every kind and every retry.
      if (![...failing.values()].includes(code)) log.warn("watch failed", { problems });
      failing.set(scope, code);
    },
  };

  function enqueuerFor(listener: Listener): Enqueuer {
    const { name } = listener;
    async function send(cause: EnqueueCause, objects: readonly string[]): Promise<boolean> {
      try {
        await listener.enqueue(cause);
      } catch (error) {
        log.warn("pass not enqueued", { function: name, problems: failureOf(error).problems });
        return false;
      }
      const some = objects.slice(0, maxLoggedObjects);
      log.info("pass enqueued", { function: name, cause, count: objects.length, objects: some });
      return true;
    }
    return createEnqueuer({ clock, signal, send });
  }

  for (const listener of options.listeners) {
    const { interest, name } = listener;
    const [manager, enqueuer] = [fieldManagerName(name), enqueuerFor(listener)];
    if ("resource" in interest) watchCustomResources(context, { ...interest, manager }, enqueuer);
    else watchManaged(context, { ...interest, fleet, manager }, enqueuer);
  }
  return {
    isStarting: () => starting.size > 0,
    isFailing: () => failing.size > 0,
    stop: () => stopped.abort(),
  };
}
