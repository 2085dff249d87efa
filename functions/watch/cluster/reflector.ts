import type { Clock } from "../../../shared/clock.ts";
import {
  type Kube,
  lastAppliedAnnotation,
  pathOf,
  type Resource,
} from "../../../shared/kube/client.ts";
import type { LiveObject } from "../../../shared/kube/object.ts";
import type { OpenStream } from "../../../shared/kube/requests.ts";
import type { WithStream } from "./connections.ts";
import type { Limiter } from "./limiter.ts";

/** What the watches of one cluster share. */
export interface WatchContext {
  readonly withStream: WithStream;
  readonly listLimiter: Limiter;
  readonly clock: Clock;
  /** Aborts when the cluster is no longer watched. */
  readonly signal: AbortSignal;
  /** Called when a watch is asked for. It is starting until its first report. */
  begin(scope: WatchScope): void;
  /** Called with an error when a watch fails, and without one when it runs or is stopped. */
  report(scope: WatchScope, error?: unknown): void;
}

export interface WatchScope {
  readonly resource: Resource;
  readonly namespace?: string;
  readonly labelSelector?: string;
}

/**
 * Receives a reflector's results. No method is called after it has been stopped. If a method
 * rejects, the watch counts as failed and starts again.
 */
interface EventHandler<T> {
  /** Reduces an object's metadata to the part that is kept in memory. */
  transform(object: LiveObject): T;
  /** Receives the complete list, at the start and again after every break in the watch. */
  onList(items: T[]): void | Promise<void>;
  /**
   * Receives one event. `gone` is true if the object was deleted or stopped matching the selector.
   */
  onChange(item: T, gone: boolean): void | Promise<void>;
}

interface Reflector<T> {
  readonly context: WatchContext;
  readonly scope: WatchScope;
  readonly handler: EventHandler<T>;
  isStopped: boolean;
  stream?: OpenStream;
}

interface WatchEvent {
  readonly type: string;
  readonly object: LiveObject;
}

const accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
const pageSize = 250;
const firstPauseMs = 250;
const longestPauseMs = 15_000;

/**
 * Lists and then watches, like client-go's Reflector, until the context's signal aborts or the
 * returned function is called. A watcher has thousands of these, so none has a signal of its own.
 */
export function startReflector<T>(
  context: WatchContext,
  scope: WatchScope,
  handler: EventHandler<T>,
): () => void {
  const reflector: Reflector<T> = { context, scope, handler, isStopped: false };
  context.begin(scope);
  void run(reflector);
  return () => {
    reflector.isStopped = true;
    reflector.stream?.close();
    context.report(scope);
  };
}

function isOver<T>({ isStopped, context }: Reflector<T>): boolean {
  return isStopped || context.signal.aborted;
}

/**
 * Whenever a watch ends, this lists again instead of resuming, which handles 410 Gone, an API server
 * restart and a restored etcd in the same way. It never rejects.
 */
async function run<T>(reflector: Reflector<T>): Promise<void> {
  const { context, scope } = reflector;
  const { clock, signal } = context;
  let pauseMs = firstPauseMs;
  while (!isOver(reflector)) {
    const beganMs = clock.now().getTime();
    try {
      await context.withStream(async (kube) => watch(reflector, kube, await list(reflector, kube)));
    } catch (error) {
      if (!isOver(reflector)) context.report(scope, error);
    }
    if (isOver(reflector)) return;
    if (clock.now().getTime() - beganMs > longestPauseMs) pauseMs = firstPauseMs;
    await clock.sleep(pauseMs * (0.5 + Math.random() / 2), signal).catch(() => undefined);
    pauseMs = Math.min(2 * pauseMs, longestPauseMs);
  }
}

/** Resolves to the resourceVersion of the list. */
async function list<T>(reflector: Reflector<T>, kube: Kube): Promise<string> {
  const { context, scope, handler } = reflector;
  const { resource, namespace, labelSelector } = scope;
  const options = { namespace, labelSelector, metadataOnly: true, pageSize };
  const { items, resourceVersion } = await context.listLimiter(() =>
    kube.scan(resource, options, (object) => handler.transform(object)),
  );
  if (!isOver(reflector)) await handler.onList(items);
  return resourceVersion;
}

async function watch<T>(reflector: Reflector<T>, kube: Kube, from: string): Promise<void> {
  if (isOver(reflector)) return;
  const { context, scope } = reflector;
  const { resource, namespace, labelSelector } = scope;
  // This resolves if the server sends an error such as 410 Gone, and rejects if the handler does.
  const broken = Promise.withResolvers<void>();
  let handled = Promise.resolve();
  const stream = await kube.stream(
    {
      method: "GET",
      path: pathOf(resource, { namespace }),
      query: { watch: true, resourceVersion: from, labelSelector },
      accept,
    },
    (line) => {
      const event = line as WatchEvent;
      if (event.type === "ERROR") return broken.resolve();
      handled = handled.then(() => handle(reflector, event)).catch(broken.reject);
    },
  );
  reflector.stream = stream;
  if (isOver(reflector)) stream.close();
  else context.report(scope);
  try {
    await Promise.race([stream.ended, broken.promise]);
  } finally {
    stream.close();
    // No event of this watch may be handled after the next list.
    await handled;
  }
}

function handle<T>(reflector: Reflector<T>, { type, object }: WatchEvent): void | Promise<void> {
  if (type === "BOOKMARK" || isOver(reflector)) return;
  // kubectl's last-applied annotation can contain a Secret's values, even in a metadata-only event.
  Reflect.deleteProperty(object.metadata.annotations ?? {}, lastAppliedAnnotation);
  const { handler } = reflector;
  return handler.onChange(handler.transform(object), type === "DELETED");
}
