import { LRUCache } from "lru-cache";
import { kindKey } from "../../../shared/kube/group-kind.ts";
import type { Identity, ObjectMeta } from "../../../shared/kube/object.ts";
import { keyOf } from "../../../shared/sync/kinds.ts";
import type { Entry } from "../../../shared/sync/ledger/format.ts";
import { holdOn } from "../../../shared/sync/observe/hold.ts";
import { observedHashOf, type ObserveOptions } from "../../../shared/sync/observe/observed.ts";
import { findStamp } from "../../../shared/sync/stamp.ts";
import type { Enqueuer } from "./enqueuer.ts";

/** What a watcher takes from a live object. */
interface Summary {
  readonly key: string;
  readonly observedHash: string;
  /** The nonce from the object's stamp, which changes each time that trueup writes the object. */
  readonly nonce?: string;
  readonly held: boolean;
}

/**
 * The only data that a watcher keeps about a managed object. It is changed in place, because a
 * watcher has tens of thousands and little memory for their garbage.
 */
interface Tracked {
  /** The observed hash in the ledger. Undefined if no ledger expects the object. */
  expectedHash: string | undefined;
  /** Undefined if the object does not exist, or its kind has not been listed yet. */
  observedHash: string | undefined;
  nonce: string | undefined;
  held: boolean;
}

interface TrackedKind {
  isListed: boolean;
  readonly objects: Map<string, Tracked>;
}

/** Compares one function's ledgers with its live objects, whenever either side changes. */
interface DriftTracker {
  setExpected(entries: readonly Entry[]): void;
  onList(kind: string, items: readonly Summary[]): void;
  onChange(kind: string, item: Summary, gone: boolean): void;
  /** Drops what is known of the live objects of a kind that is no longer watched. */
  forget(kind: string): void;
}

/**
 * How long to wait before acting on a difference that a running pass may have caused. A ledger
 * update can arrive before the watch events of the writes that it records, and a repair can begin
 * with a patch that does not change the nonce.
 */
const passGraceMs = 1_000;
/** The expected hash of an object that no pass has yet found to match its manifest. */
const unverified = "";

/** Most objects have the same name in every cluster, so all clusters share one copy of each key. */
const sharedKeys = new LRUCache<string, string>({ max: 5_000, memoMethod: (key) => key });

export function summaryOf(
  identity: Identity,
  metadata: ObjectMeta,
  options: ObserveOptions,
): Summary {
  return {
    key: keyOf(identity),
    observedHash: observedHashOf(identity, metadata, options),
    nonce: findStamp(metadata, identity).stamp?.nonce,
    held: holdOn(metadata, options.now) !== undefined,
  };
}

/**
 * True if the ledger entry's object should exist right now. It is false for an object that a pass
 * is about to delete or recreate, or has never managed to create.
 */
export function isExpected({ uid, unwanted, intent }: Entry): boolean {
  return uid !== undefined && !unwanted && !intent;
}

function hasDrifted({ isListed }: TrackedKind, object: Tracked): boolean {
  const { expectedHash, observedHash, held } = object;
  return expectedHash !== undefined && isListed && !held && observedHash !== expectedHash;
}

/**
 * Like `hasDrifted`, for when there is no watch event to show that the object changed. An
 * unverified object never matches its expected hash, so here it counts only if it is missing.
 */
function isReportable(kind: TrackedKind, object: Tracked): boolean {
  const isUnverified = object.expectedHash === unverified && object.observedHash !== undefined;
  return !isUnverified && hasDrifted(kind, object);
}

/** Changes an object's record, and keeps the record only while the object exists or is expected. */
function update({ objects }: TrackedKind, key: string, change: (object: Tracked) => void): void {
  const known = objects.get(key);
  const object = known ?? {
    expectedHash: undefined,
    observedHash: undefined,
    nonce: undefined,
    held: false,
  };
  change(object);
  if (object.expectedHash === undefined && object.observedHash === undefined) objects.delete(key);
  else if (known === undefined) objects.set(sharedKeys.memo(key), object);
}

/** Leaves equal strings in place, and lets an object that is in sync share the ledger's hash. */
function setLive(object: Tracked, live: Summary | undefined): void {
  const { expectedHash } = object;
  object.observedHash = live?.observedHash === expectedHash ? expectedHash : live?.observedHash;
  if (object.nonce !== live?.nonce) object.nonce = live?.nonce;
  object.held = live?.held ?? false;
}

/**
 * Enqueues a pass when an object starts to differ from its ledger entry. An object that stays
 * different in the same way does not enqueue another.
 */
export function trackDrift(enqueuer: Pick<Enqueuer, "add" | "cancel">): DriftTracker {
  const kinds = new Map<string, TrackedKind>();

  function kindNamed(name: string): TrackedKind {
    const kind = kinds.get(name) ?? { isListed: false, objects: new Map() };
    kinds.set(name, kind);
    return kind;
  }

  function handleChange(kind: TrackedKind, key: string, object: Tracked, live?: Summary): void {
    const { observedHash, held } = object;
    setLive(object, live);
    if (observedHash === object.observedHash && held === object.held) return;
    if (!hasDrifted(kind, object)) return enqueuer.cancel(key);
    const wasInSync = observedHash === object.expectedHash;
    enqueuer.add(key, "event", wasInSync ? undefined : passGraceMs);
  }

  function expect(kind: TrackedKind, key: string, object: Tracked, hash?: string): void {
    const before = object.expectedHash;
    if (hash !== before) object.expectedHash = hash;
    if (before !== undefined && !hasDrifted(kind, object)) enqueuer.cancel(key);
    if (hash !== before && isReportable(kind, object)) enqueuer.add(key, "event", passGraceMs);
  }

  return {
    setExpected(entries) {
      const byKind = Map.groupBy(entries.filter(isExpected), kindKey);
      for (const name of new Set([...kinds.keys(), ...byKind.keys()])) {
        const kind = kindNamed(name);
        const hashes = new Map(byKind.get(name)?.map((it) => [keyOf(it), it.mark ?? unverified]));
        for (const key of new Set([...kind.objects.keys(), ...hashes.keys()])) {
          update(kind, key, (object) => expect(kind, key, object, hashes.get(key)));
        }
      }
    },
    onList(name, items) {
      const kind = kindNamed(name);
      const wasListed = kind.isListed;
      kind.isListed = true;
      const live = new Map(items.map((item) => [item.key, item]));
      for (const key of new Set([...kind.objects.keys(), ...live.keys()])) {
        update(kind, key, (object) => {
          if (wasListed) return handleChange(kind, key, object, live.get(key));
          setLive(object, live.get(key));
          if (isReportable(kind, object)) enqueuer.add(key, "sweep");
        });
      }
    },
    onChange(name, item, gone) {
      const [kind, { key, nonce }] = [kindNamed(name), item];
      update(kind, key, (object) => {
        if (gone || nonce === undefined || nonce === object.nonce) {
          return handleChange(kind, key, object, gone ? undefined : item);
        }
        // A new nonce means that trueup wrote the object. The ledger gets the new hash when that
        // pass ends, so the mismatch until then is not drift.
        setLive(object, item);
        enqueuer.cancel(key);
      });
    },
    forget(name) {
      const kind = kindNamed(name);
      kind.isListed = false;
      for (const key of kind.objects.keys()) {
        update(kind, key, (object) => setLive(object, undefined));
      }
    },
  };
}
