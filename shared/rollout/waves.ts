import { matchesSelector } from "../config/selector.ts";
import { describeUnit } from "../contracts/unit.ts";
import { awaitAbsent } from "./absence.ts";
import { windowsOf, wouldApply } from "./deferrals.ts";
import { baselineOf, isHealthy } from "./evidence.ts";
import {
  type ClusterFacts,
  type Facts,
  hasReportedSince,
  reportTimeoutMs,
  type PassRequest,
} from "./facts.ts";
import { completeRollout, haltRollout } from "./lifecycle.ts";
import {
  isProgressing,
  type Member,
  placementOf,
  type Rollout,
  type RolloutState,
  type Wave,
  withEvent,
  withRollout,
} from "./state.ts";
import { commandOf } from "./subject.ts";
import type { Closure } from "./calendar.ts";
import { counted, listed, shortTime } from "../wording.ts";

export interface WaveStep {
  readonly state: RolloutState;
  readonly passRequests?: readonly PassRequest[];
}

/** The clusters that the release changes and that no wave has reached. */
export function unreached({ members }: Rollout, { clusters }: Facts): ClusterFacts[] {
  return clusters.filter(
    (each) => each.membership === "serving" && each.changes.length > 0 && !(each.id in members),
  );
}

/** The clusters of `open` that match a wave, and how many of them the wave may still take. */
export function candidatesFor(
  rollout: Rollout,
  wave: Wave,
  open: readonly ClusterFacts[],
): { candidates: ClusterFacts[]; room: number } {
  const pool = open.filter(({ tags }) => matchesSelector(wave.clusters, tags));
  const taken = Object.values(rollout.members).filter((each) => rollout.waves[each.wave] === wave);
  const size =
    wave.count ?? Math.ceil(((pool.length + taken.length) * (wave.percent ?? 100)) / 100);
  return { candidates: pool, room: Math.min(size - taken.length, pool.length) };
}

/** Opens the next wave that has clusters, or ends the rollout. Every member must be settled. */
export function advance(from: RolloutState, facts: Facts, now: Date): WaveStep {
  const dueAt = from.rollout.dueAt ?? now.toISOString();
  const state = withRollout(from, { dueAt });
  const { rollout } = state;
  const wave = rollout.waves[rollout.next];
  if (wave === undefined) return finish(state, facts, dueAt, now);

  const onward = (): WaveStep =>
    advance(withRollout(state, { next: rollout.next + 1 }), facts, now);
  const { candidates: pool, room } = candidatesFor(rollout, wave, unreached(rollout, facts));
  if (
    wave.needsApproval &&
    wave.approvedBy === undefined &&
    (room > 0 || mayGuardOthers(rollout, wave, facts))
  ) {
    return { state: awaitApproval(state, wave, room, facts, now) };
  }
  const mayWait = now.getTime() < Date.parse(dueAt) + reportTimeoutMs;
  // A failing search may hide the wave's clusters, so they get as long to appear as to report.
  if (mayWait && facts.search !== "complete" && matchesNoCluster(wave.clusters, facts))
    return { state: withRollout(state, { waitsFor: "reports" }) };
  if (room <= 0) return onward();

  const windows = windowsOf(state, now);
  const unpinned = pool.filter(({ id }) => state.pins?.[id] === undefined);
  const open = unpinned.filter((each) => windows.closureFor(each) === undefined);
  // No wave waits for the window of a cluster that is down or suspended. It catches up later.
  const openings = unpinned
    .filter((each) => each.status === undefined || wouldApply(each))
    .flatMap((each) => windows.closureFor(each) ?? [])
    .sort((a, b) => a.until.localeCompare(b.until));
  const [closure] = openings;
  if (closure !== undefined && !open.some(wouldApply))
    return { state: awaitWindow(state, wave, closure, now) };

  // Each cluster must report first, because that report becomes its baseline.
  const unreported = open.filter((each) => !hasBaseline(state, each, dueAt, now));
  if (unreported.length > 0 && mayWait) {
    const passRequests = unreported.map(({ id }) => ({ cluster: id, after: dueAt }));
    return { state: withRollout(state, { waitsFor: "reports" }), passRequests };
  }
  const available = rankClusters(
    state,
    open.filter((each) => isAvailable(state, each, dueAt)),
  );
  if (available.length === 0) {
    if (closure !== undefined) return { state: awaitWindow(state, wave, closure, now) };
    return mustGoFirst(rollout, pool, facts) ? { state: awaitAbsent(state, pool, now) } : onward();
  }
  // The first wave needs no canaries, as the user has chosen it to go first.
  const canaries = rollout.next === 0 ? [] : pickCanaries(rollout, available);
  const chosen = (canaries.length > 0 ? canaries : available).slice(0, room);
  if (chosen.some(({ id }) => wave.approvedFor?.includes(id) === false)) {
    const unapproved = { ...wave, approvedBy: undefined, approvedFor: undefined };
    const waves = rollout.waves.with(rollout.next, unapproved);
    return { state: awaitApproval(withRollout(state, { waves }), wave, room, facts, now) };
  }
  const isWhole = chosen.length === Math.min(room, available.length + openings.length);
  return { state: openWave(state, wave, chosen, isWhole, now) };
}

/** An upgrade cannot be undone, so other clusters do not overtake a wave that has tried it nowhere. */
function mustGoFirst(rollout: Rollout, pool: readonly ClusterFacts[], facts: Facts): boolean {
  return (
    rollout.isUpgrade === true &&
    Object.values(rollout.members).every(({ wave }) => wave !== rollout.next) &&
    unreached(rollout, facts).length > pool.length
  );
}

/** Whether a selector matches no cluster of the fleet, as when it or a tag has a typing mistake. */
export function matchesNoCluster(selector: string, { clusters }: Facts): boolean {
  return !clusters.some(
    ({ membership, tags }) => membership === "serving" && matchesSelector(selector, tags),
  );
}

/**
 * A wave that matches no cluster still waits for its approval. The clusters that it is meant for may
 * have another tag than its selector says, or be hidden by a failing search, and a later wave would
 * give them the release unapproved.
 */
function mayGuardOthers(rollout: Rollout, wave: Wave, facts: Facts): boolean {
  const hasMore = facts.search !== "complete" || unreached(rollout, facts).length > 0;
  return hasMore && matchesNoCluster(wave.clusters, facts);
}

function awaitApproval(
  state: RolloutState,
  wave: Wave,
  room: number,
  { search }: Facts,
  now: Date,
): RolloutState {
  const waiting = withRollout(state, { waitsFor: "approval", dueAt: undefined });
  if (state.events.at(-1)?.kind === "awaits-approval" || state.rollout.waitsFor === "approval") {
    return waiting;
  }
  const empty =
    search === "complete"
      ? "its selector matches no cluster"
      : "no cluster found, but a search fails";
  const text = `wave ${wave.name} (${room > 0 ? counted(room, "cluster") : empty}) awaits ${commandOf(state.rollout, "approve")}`;
  return withEvent(waiting, now, { kind: "awaits-approval", text });
}

export function describeClosure({
  cause,
  until,
}: {
  readonly cause?: string;
  readonly until?: string;
}): string {
  if (cause === "upgrade") return "a step of the upgrade to end";
  return `a maintenance window${until ? `, which opens at ${shortTime(until)}` : ""}`;
}

function awaitWindow(state: RolloutState, wave: Wave, closure: Closure, now: Date): RolloutState {
  const waiting = withRollout(state, { waitsFor: "window", dueAt: undefined });
  const text = `wave ${wave.name} waits for ${describeClosure(closure)}`;
  return state.events.some((each) => each.text === text && each.at >= state.rollout.startedAt)
    ? waiting
    : withEvent(waiting, now, { kind: "awaits-window", text });
}

/**
 * A new cluster's first passes fail until its access entry works, so a failure counts as a report
 * only after this time.
 */
const settlingMs = 60_000;

function hasBaseline(state: RolloutState, facts: ClusterFacts, dueAt: string, now: Date): boolean {
  const { status, heartbeat } = facts;
  if (status === undefined || !hasReportedSince(facts, Date.parse(dueAt))) return false;
  if (status.units === undefined) return now.getTime() - Date.parse(status.since) >= settlingMs;
  // A silent baseline excuses every unhealthy workload, so a silence that may pass must not become one.
  if (typeof heartbeat === "object" && heartbeat.doubt !== undefined) return false;
  return placementOf(state, facts.id).rollingBack?.isStuck !== false;
}

/**
 * Whether the cluster would apply the release now: it is reachable, and not suspended, pinned or
 * rolling back.
 */
function isAvailable(state: RolloutState, facts: ClusterFacts, dueAt: string): boolean {
  return (
    hasReportedSince(facts, Date.parse(dueAt)) &&
    wouldApply(facts) &&
    state.pins?.[facts.id] === undefined &&
    placementOf(state, facts.id).rollingBack?.isStuck !== false
  );
}

/**
 * Orders clusters for a wave: first those that still have a superseded release, then healthy ones,
 * then unhealthy ones, then skipped and pinned ones.
 */
export function rankClusters(
  state: RolloutState,
  clusters: readonly ClusterFacts[],
): ClusterFacts[] {
  const rank = (facts: ClusterFacts): number => {
    if (state.rollout.skipped.includes(facts.id) || state.pins?.[facts.id]) return 3;
    if (isProgressing(placementOf(state, facts.id))) return 0;
    return isHealthy(facts) ? 1 : 2;
  };
  return clusters
    .map((facts) => ({ facts, key: `${rank(facts)} ${facts.name} ${facts.id}` }))
    .sort((a, b) => (a.key < b.key ? -1 : 1))
    .map(({ facts }) => facts);
}

function unitsWith(rollout: Rollout, verdicts: readonly Member["verdict"][]): Set<string> {
  const members = Object.values(rollout.members).filter(({ verdict }) =>
    verdicts.includes(verdict),
  );
  return new Set([...rollout.waived, ...members.flatMap(({ changes }) => changes)]);
}

/**
 * Picks canaries to go ahead of their wave, one for each changed unit that no cluster has passed
 * with yet. If only unhealthy clusters are available, the number of canaries doubles with each
 * soak.
 */
function pickCanaries(rollout: Rollout, available: readonly ClusterFacts[]): ClusterFacts[] {
  const proven = unitsWith(rollout, ["passed"]);
  const isUnproven = (name: string): boolean => !proven.has(name);
  const candidates = available.filter(({ changes }) => changes.some(isUnproven));
  const inconclusive = Object.values(rollout.members).filter(
    ({ verdict }) => verdict === "inconclusive",
  );
  const canaries: ClusterFacts[] = [];
  const exposures = new Map<string, number>();
  const allowance = (name: string): number =>
    Math.max(1, inconclusive.filter(({ changes }) => changes.includes(name)).length);
  for (const candidate of candidates) {
    const risks = candidate.changes.filter(isUnproven);
    if (risks.some((name) => (exposures.get(name) ?? 0) >= allowance(name))) continue;
    for (const name of risks) exposures.set(name, (exposures.get(name) ?? 0) + 1);
    canaries.push(candidate);
  }
  return canaries;
}

function openWave(
  state: RolloutState,
  wave: Wave,
  chosen: readonly ClusterFacts[],
  isWhole: boolean,
  now: Date,
): RolloutState {
  const { release, tag, sequence, next } = state.rollout;
  const placements = { ...state.placements };
  const members = { ...state.rollout.members };
  for (const facts of chosen) {
    const { id, name, changes } = facts;
    // The baseline of an earlier attempt is kept. So what that attempt broke, and this one does not
    // fix, counts against this one.
    const { tried = [], before = baselineOf(facts) } = placementOf(state, id);
    placements[id] = { release, tag, sequence, tried: [...tried, tag], before };
    members[id] = {
      name,
      changes,
      wave: next,
      verdict: "progressing",
      givenAt: now.toISOString(),
      since: now.toISOString(),
      lostMs: 0,
    };
  }
  const changes = {
    members,
    next: next + Number(isWhole),
    dueAt: undefined,
    waitsFor: "members",
  } as const;
  const names = listed(chosen.map(({ name }) => name));
  return withEvent(withRollout({ ...state, placements }, changes), now, {
    kind: "opened",
    text: `wave ${wave.name} opened ${isWhole ? "for" : "at first only for"} ${names}`,
  });
}

/**
 * The units that no cluster has tried, and that would otherwise reach several clusters at once or
 * become good.
 */
export function untriedUnits(rollout: Rollout, facts: Facts): string[] {
  const tried = unitsWith(rollout, ["passed", "inconclusive"]);
  const skipped = Object.values(rollout.members).filter(({ verdict }) => verdict === "skipped");
  const waiting = [...unreached(rollout, facts), ...skipped].flatMap(({ changes }) => changes);
  return [...Map.groupBy(waiting, (name) => name)]
    .filter(([name, all]) => !tried.has(name) && (all.length > 1 || tried.size === 0))
    .map(([name]) => name);
}

/**
 * Ends the rollout after its last wave. Once the release has been tried somewhere, clusters that
 * are down or suspended get it later, as the good release.
 */
function finish(state: RolloutState, facts: Facts, dueAt: string, now: Date): WaveStep {
  const { rollout } = state;
  // The end of an upgrade gives it to no cluster, so it needs no proof.
  const bundles = rollout.isUpgrade ? [] : untriedUnits(rollout, facts);
  // A failed search that found no clusters does not prove that the fleet is empty.
  const isBlind = !rollout.isUpgrade && facts.search !== "complete" && facts.clusters.length === 0;
  if (bundles.length === 0 && !isBlind) {
    const windows = windowsOf(state, now);
    const deferred = facts.clusters.filter(
      (each) =>
        each.changes.length > 0 &&
        each.membership !== "deleted" &&
        !(each.id in rollout.members) &&
        windows.restricts(each),
    );
    return {
      state: completeRollout(
        state,
        now,
        deferred.map(({ id }) => id),
      ),
    };
  }

  const returned = unreached(rollout, facts).filter((each) => isAvailable(state, each, dueAt));
  if (returned.length > 0)
    return advance(withRollout(state, { next: firstWaveOf(rollout, returned) }), facts, now);
  if (
    now.getTime() <
    Date.parse(dueAt) + reportTimeoutMs + (rollout.waves.at(-1)?.deadlineMs ?? 0)
  ) {
    return { state: withRollout(state, { waitsFor: "canary" }) };
  }
  const failure = {
    code: "no-witness",
    where: isBlind ? "the fleet" : listed(bundles.map(describeUnit)),
    what: isBlind
      ? "the search for its clusters fails"
      : "every cluster that could try the change is down, suspended or skipped",
    fix: "Bring one back and run `trueup rollout retry`, or go without with `trueup rollout skip`",
  };
  return { state: haltRollout(state, [failure], now, false) };
}

/** The first wave that has room for any of these clusters. The last wave always has. */
function firstWaveOf(rollout: Rollout, clusters: readonly ClusterFacts[]): number {
  return rollout.waves.findIndex(
    (wave) => wave.percent === undefined && candidatesFor(rollout, wave, clusters).room > 0,
  );
}
