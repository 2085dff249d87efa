import type { ServedKind } from "../../../shared/kube/discovery.ts";
import { kindKey } from "../../../shared/kube/group-kind.ts";
import { secrets } from "../../../shared/sync/kinds.ts";
import {
  ledgerLabel,
  ledgerName,
  readLedgers,
  type StoredLedger,
} from "../../../shared/sync/ledger/store.ts";
import { groupKindOf } from "../../../shared/sync/observe/catalog.ts";
import { managedLabel } from "../../../shared/manifest/annotations.ts";
import { isExpected, summaryOf, trackDrift } from "./drift.ts";
import { startReflector, type WatchContext } from "./reflector.ts";
import type { Enqueuer } from "./enqueuer.ts";

/** Identifies the function whose objects are watched. */
interface ManagedBy {
  readonly fleet: string;
  readonly manager: string;
  readonly ledgerNamespace: string;
}

/**
 * Watches one function's ledgers, and every kind that they list. The ledgers record everything that
 * a release has applied to the cluster, so the watcher never has to read a release.
 */
export function watchManaged(
  context: WatchContext,
  managedBy: ManagedBy,
  enqueuer: Enqueuer,
): void {
  const { fleet, manager, ledgerNamespace: namespace } = managedBy;
  const labelSelector = `${managedLabel}=${manager}`;
  const drift = trackDrift(enqueuer);
  const kinds = new Map<string, () => void>();
  let versionsRead = new Set<string>();
  let ledgersInUse: readonly string[] = [];

  /** Returns the way to stop. */
  function watchKind(resource: ServedKind, takeOver: readonly string[]): () => void {
    const { group, kind } = groupKindOf(resource);
    const key = kindKey({ group, kind });
    const stop = startReflector(
      context,
      { resource, labelSelector },
      {
        transform({ metadata }) {
          const identity = { group, kind, namespace: metadata.namespace, name: metadata.name };
          return summaryOf(identity, metadata, { manager, takeOver, now: context.clock.now() });
        },
        onList: (items) => drift.onList(key, items),
        onChange: (item, gone) => drift.onChange(key, item, gone),
      },
    );
    return () => {
      stop();
      drift.forget(key);
    };
  }

  function watchKindsOf(ledgers: readonly StoredLedger[]): void {
    const newestFirst = ledgers
      .toSorted((a, b) => b.sequence - a.sequence)
      .flatMap(({ contents }) => contents ?? []);
    // Observed hashes depend on `takeOver`. It is part of each watch's key, so that a change to it
    // lists every kind again.
    const takeOver = newestFirst[0]?.takeOver ?? [];
    const served = newestFirst.flatMap((contents) => contents.kinds);
    const desired = new Map<string, ServedKind>();
    for (const [resource] of Map.groupBy(served, (each) => kindKey(groupKindOf(each))).values()) {
      if (resource) desired.set(JSON.stringify([resource, takeOver]), resource);
    }
    for (const [key, stop] of kinds) {
      if (desired.has(key)) continue;
      stop();
      kinds.delete(key);
    }
    for (const [key, resource] of desired) {
      if (!kinds.has(key)) kinds.set(key, watchKind(resource, takeOver));
    }
  }

  /**
   * Enqueues a pass when a ledger in use is deleted or damaged. Until that pass rebuilds the
   * ledger, the watcher cannot know which objects to expect.
   */
  function enqueueForLostLedgers(ledgers: readonly StoredLedger[]): void {
    const readable = ledgers.filter(({ contents }) => contents !== undefined);
    const names = new Set(readable.map(({ owner }) => ledgerName(owner)));
    for (const name of ledgersInUse) if (!names.has(name)) enqueuer.add(`ledger ${name}`, "event");
    ledgersInUse = readable
      .filter(({ contents }) => contents?.entries.some(isExpected))
      .map(({ owner }) => ledgerName(owner));
  }

  async function read(): Promise<void> {
    const all = await context.withStream((kube) => readLedgers({ ...kube, manager }, namespace));
    versionsRead = new Set(
      all.flatMap(({ head, parts }) => [head, ...parts].map((pin) => pin.resourceVersion)),
    );
    const ours = all.filter(({ owner }) => owner.fleet === fleet);
    enqueueForLostLedgers(ours);
    watchKindsOf(ours);
    drift.setExpected(ours.flatMap(({ contents }) => contents?.entries ?? []));
  }

  startReflector(
    context,
    {
      resource: secrets,
      namespace,
      labelSelector: `${ledgerLabel}=${manager}`,
    },
    {
      transform: ({ metadata }) => metadata.resourceVersion,
      onList: () => enqueuer.pauseDuring(read()),
      onChange: (version) => (versionsRead.has(version) ? undefined : enqueuer.pauseDuring(read())),
    },
  );
}
