import { Cron } from "croner";
import { LRUCache } from "lru-cache";
import type { RolloutSettings } from "../config/rollout.ts";
import { matchesSelector } from "../config/selector.ts";
import {
  type Freeze,
  type MaintenanceWindow,
  splitLocalTime,
  weekdaysOf,
} from "../config/windows.ts";

type Tags = Readonly<Record<string, string>>;

/** Why a cluster may not get a release now. */
export interface Closure {
  /** `upgrade` means that it is in the middle of a step, whose end is not known. */
  readonly cause: "window" | "freeze" | "upgrade";
  /** The freeze's own reason. */
  readonly reason?: string;
  /** When it may get one, with every window and freeze taken into account. In ISO 8601. */
  readonly until: string;
}

/** The maintenance windows and freezes, as they stand at one moment. */
export interface Calendar {
  closureFor(tags: Tags): Closure | undefined;
  /** Whether the cluster may be closed at some time from now on. */
  restricts(tags: Tags): boolean;
  /** Whether the cluster is open now, and stays so for this long. */
  staysOpen(tags: Tags, ms: number): boolean;
}

interface Period {
  readonly startMs: number;
  readonly endMs: number;
}

const dayMs = 86_400_000;

export function calendarOf(
  settings: Pick<RolloutSettings, "windows" | "freezes">,
  now: Date,
): Calendar {
  const nowMs = now.getTime();
  const freezes = settings.freezes
    .map((each) => ({ ...each, ...periodOfFreeze(each) }))
    .filter(({ endMs }) => endMs > nowMs);
  const selected = <T extends { clusters: string }>(all: readonly T[], tags: Tags): T[] =>
    all.filter(({ clusters }) => matchesSelector(clusters, tags));
  // Time zone arithmetic is slow, and many clusters have the same windows.
  const closures = new Map<string, Closure | undefined>();
  const spans = new Map<string, boolean>();

  return {
    restricts: (tags) => selected([...settings.windows, ...freezes], tags).length > 0,
    staysOpen(tags, ms) {
      if (selected(freezes, tags).some(({ startMs }) => startMs < nowMs + ms)) return false;
      const windows = selected(settings.windows, tags);
      const key = JSON.stringify([windows, ms]);
      if (!spans.has(key)) spans.set(key, covers(windows, { startMs: nowMs, endMs: nowMs + ms }));
      return spans.get(key) === true;
    },
    closureFor(tags) {
      const own = { windows: selected(settings.windows, tags), freezes: selected(freezes, tags) };
      const key = JSON.stringify(own);
      if (!closures.has(key)) closures.set(key, closureAt(nowMs, own.windows, own.freezes));
      return closures.get(key);
    },
  };
}

function closureAt(
  nowMs: number,
  windows: readonly MaintenanceWindow[],
  freezes: readonly (Freeze & Period)[],
): Closure | undefined {
  const freezeAt = (atMs: number): (Freeze & Period) | undefined =>
    freezes.find(({ startMs, endMs }) => startMs <= atMs && atMs < endMs);
  const nextOpen = (atMs: number): number =>
    windows.length === 0
      ? atMs
      : Math.min(...windows.map((each) => nextPeriod(each, atMs).startMs));

  let openMs = nextOpen(nowMs);
  for (let frozen = freezeAt(openMs); frozen !== undefined; frozen = freezeAt(openMs))
    openMs = nextOpen(frozen.endMs);
  if (openMs === nowMs) return undefined;
  const current = freezeAt(nowMs) ?? freezeAt(nextOpen(nowMs));
  const until = new Date(openMs).toISOString();
  return current ? { cause: "freeze", reason: current.reason, until } : { cause: "window", until };
}

/** One window may carry on where another ends. With no window, a cluster is always open. */
function covers(windows: readonly MaintenanceWindow[], period: Period): boolean {
  for (let atMs = period.startMs; windows.length > 0 && atMs < period.endMs;) {
    const open = windows
      .map((each) => nextPeriod(each, atMs))
      .filter(({ startMs }) => startMs <= atMs);
    if (open.length === 0) return false;
    atMs = Math.max(...open.map(({ endMs }) => endMs));
  }
  return true;
}

/** The first stretch of time from `atMs` on in which the window is open. */
function nextPeriod({ days, from, to, timeZone }: MaintenanceWindow, atMs: number): Period {
  const weekdays = [...new Set(days.flatMap(weekdaysOf))].join(",");
  const opens = (afterMs: number): number => instantOf(cronAt(from, weekdays), timeZone, afterMs);
  const closes = (afterMs: number): number => instantOf(cronAt(to, "*"), timeZone, afterMs);
  // A window is open for a day at most, or for 25 hours when the clocks go back.
  let startMs = opens((Math.floor(atMs / dayMs) - 2) * dayMs);
  while (closes(startMs) <= atMs) startMs = opens(startMs);
  return { startMs: Math.max(startMs, atMs), endMs: closes(startMs) };
}

function cronAt(time: string, days: string): string {
  const [hour = 0, minute = 0] = time.split(":").map(Number);
  return `${minute} ${hour % 24} * * ${days}`;
}

const instants = new LRUCache<string, number>({ max: 1_000 });

/** When a cron pattern next matches after `afterMs`. Without that, the pattern is a local date and time. */
function instantOf(pattern: string, timezone: string, afterMs?: number): number {
  const key = JSON.stringify([pattern, timezone, afterMs]);
  let ms = instants.get(key);
  if (ms === undefined) {
    const cron = new Cron(pattern, { timezone });
    ms =
      afterMs === undefined
        ? (cron.getOnce()?.getTime() ?? Number.NaN)
        : (cron.nextRun(new Date(afterMs))?.getTime() ?? Infinity);
    instants.set(key, ms);
  }
  return ms;
}

function periodOfFreeze({ from, to, timeZone }: Freeze): Period {
  const msOf = (date: string, time = "00:00"): number => instantOf(`${date}T${time}:00`, timeZone);
  const [start, end] = [splitLocalTime(from), splitLocalTime(to)];
  const dayAfter = new Date(Date.parse(end.date) + dayMs).toISOString().slice(0, 10);
  return {
    startMs: msOf(start.date, start.time),
    endMs: end.time === undefined ? msOf(dayAfter) : msOf(end.date, end.time),
  };
}
