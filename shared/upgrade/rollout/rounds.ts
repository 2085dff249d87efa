import { nextRunMs } from "../../config/next-run.ts";
import type { FleetSettings } from "../../config/schema.ts";
import type { ClusterUpgrade } from "../../contracts/upgrade.ts";
import { digest } from "../../digest.ts";
import { canonicalJson, mapValues } from "../../json.ts";
import { minorOf } from "../../versions.ts";
import { firstState, startRollout } from "../../rollout/lifecycle.ts";
import { type Rollout, type RolloutState, type Upgrade, withRollout } from "../../rollout/state.ts";
import { asRolloutSettings, needsApproval, type UpgradeSettings, upgradesIn } from "../settings.ts";

/** The deployed config, and its `upgrades` section. */
export interface Declared {
  readonly config: FleetSettings;
  readonly settings: UpgradeSettings;
}

function wavesHashOf({ config, settings }: Declared, isPatch: boolean | undefined): string {
  const {
    windows: _windows,
    freezes: _freezes,
    ...rest
  } = asRolloutSettings(config, settings, isPatch);
  const { kubernetes, from, clusters } = settings;
  const scope = { kubernetes, from, clusters, isPatch };
  return digest(canonicalJson([rest, needsApproval(settings, isPatch), scope]));
}

/**
 * Begins a round: one pass through the waves, towards the floor or towards new node images. A cluster
 * that is halfway keeps its baseline, any step in flight and any failure, and goes on when its wave
 * opens again.
 */
export function startRound(
  before: Omit<Upgrade, "track" | "wavesHash"> & Partial<Pick<Upgrade, "track">>,
  declared: Declared,
  now: Date,
  decisions: Partial<Pick<Rollout, "skipped" | "overrides">> = {},
): Upgrade {
  const { config, settings } = declared;
  const { isPatch, kubernetes } = before;
  const release = isPatch ? "the latest node images" : `Kubernetes ${kubernetes}`;
  const latest = {
    release,
    content: release,
    isUpgrade: true,
    settings: asRolloutSettings(config, settings, isPatch),
  };
  const clusters = mapValues(unfinishedIn(before), (each) => ({
    ...each,
    isSettling: undefined,
  }));
  const past = before.track ?? firstState(latest, now);
  const placements = onlyOf(past.placements, clusters);
  const started = startRollout({ ...past, latest, placements, attempts: [] }, now, decisions);
  // The last wave is in no config, and has to wait for approval like the others.
  const waves = started.rollout.waves.map((wave, index, all) =>
    index === all.length - 1 ? { ...wave, needsApproval: needsApproval(settings, isPatch) } : wave,
  );
  const track = withRollout(started, { waves });
  const wavesHash = wavesHashOf(declared, isPatch);
  return { ...before, track, clusters, wavesHash, isOutdated: undefined };
}

/** The clusters that have taken a step, and have not come to their end. */
export function unfinishedIn({
  clusters,
}: Pick<Upgrade, "clusters">): Record<string, ClusterUpgrade> {
  return Object.fromEntries(
    Object.entries(clusters).filter(([, { isTouched, isDone }]) => isTouched && !isDone),
  );
}

export function onlyOf<T>(all: Readonly<Record<string, T>>, kept: object): Record<string, T> {
  return Object.fromEntries(Object.entries(all).filter(([id]) => id in kept));
}

/** Drops the pinned images, so that the first cluster to report pins today's. */
export function startPatch(upgrade: Upgrade, declared: Declared, now: Date): Upgrade {
  const nextPatch = patchAfter(declared.settings, now);
  const { skipped } = upgrade.track.rollout;
  return startRound({ ...upgrade, isPatch: true, images: {}, nextPatch }, declared, now, {
    skipped,
  });
}

function patchAfter(
  { nodeImages: { schedule } }: UpgradeSettings,
  now: Date,
): Upgrade["nextPatch"] {
  if (schedule === undefined) return undefined;
  const atMs = nextRunMs(schedule, now.getTime());
  return { schedule, at: Number.isFinite(atMs) ? new Date(atMs).toISOString() : undefined };
}

/**
 * The state after a deploy. A new floor begins a round, and so do new waves for a running one. Any
 * other deploy leaves the round as it is, with its approvals. No deploy ends a halt or a skip.
 */
export function recordUpgradeDeploy(
  state: RolloutState,
  config: FleetSettings,
  now: Date,
): RolloutState {
  const settings = upgradesIn(config);
  const before = state.upgrade ?? state.shelvedUpgrade;
  if (settings === undefined) {
    const shelvedUpgrade = before && hasLooseEnds(before) ? before : undefined;
    return { ...state, upgrade: undefined, shelvedUpgrade };
  }
  const declared = { config, settings };
  const floorSetAt = now.toISOString();
  const first = { kubernetes: settings.kubernetes, floorSetAt, images: {}, clusters: {} };
  const upgrade =
    before === undefined
      ? startRound({ ...first, nextPatch: patchAfter(settings, now) }, declared, now)
      : afterDeploy(before, before === state.shelvedUpgrade, declared, now);
  return { ...state, upgrade, shelvedUpgrade: undefined };
}

function hasLooseEnds(upgrade: Upgrade): boolean {
  const { phase, skipped } = upgrade.track.rollout;
  return phase === "halted" || skipped.length + Object.keys(unfinishedIn(upgrade)).length > 0;
}

/** A cluster that the config has ceased to select. Its charts and add-ons are not to be taken back. */
export function letGo(own: ClusterUpgrade, now: Date): ClusterUpgrade {
  return { ...own, isLetGo: true, goingBack: undefined, changedAt: now.toISOString() };
}

function afterDeploy(before: Upgrade, wasShelved: boolean, declared: Declared, now: Date): Upgrade {
  const { config, settings } = declared;
  const { kubernetes, nodeImages } = settings;
  const nextPatch =
    before.nextPatch?.schedule === nodeImages.schedule
      ? before.nextPatch
      : patchAfter(settings, now);
  const clusters = mapValues(before.clusters, (own) => (wasShelved ? letGo(own, now) : own));
  const isNewFloor = before.kubernetes !== kubernetes;
  const kept = { ...before, clusters, nextPatch };
  const upgrade = isNewFloor
    ? withFloor({ ...kept, floorSetAt: now.toISOString() }, kubernetes)
    : kept;

  const { track, isPatch } = upgrade;
  const { phase, skipped } = track.rollout;
  const isOutdated = phase !== "complete" && hasNewWaves(upgrade, declared);
  if (phase !== "halted" && (isNewFloor || wasShelved || isOutdated))
    return startRound(upgrade, declared, now, { skipped });
  const latest = { ...track.latest, settings: asRolloutSettings(config, settings, isPatch) };
  return { ...upgrade, isOutdated: isOutdated || undefined, track: { ...track, latest } };
}

function withFloor(upgrade: Upgrade, kubernetes: string): Upgrade {
  const clusters = mapValues(upgrade.clusters, (own) => {
    const [version] = own.seen.split(",");
    const isPast = [version, own.permit?.step.version].some(
      (each) => each && minorOf(each) > minorOf(kubernetes),
    );
    const isLowered = minorOf(kubernetes) < minorOf(upgrade.kubernetes) || own.isPastFloor;
    return { ...own, isPastFloor: (isPast && isLowered) || undefined };
  });
  return { ...upgrade, kubernetes, clusters, isPatch: undefined, images: {} };
}

export function hasNewWaves({ wavesHash, isPatch }: Upgrade, declared: Declared): boolean {
  return wavesHash !== wavesHashOf(declared, isPatch);
}
