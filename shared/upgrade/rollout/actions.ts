import { mapValues } from "../../json.ts";
import { minorOf } from "../../versions.ts";
import { TrueupError } from "../../problem.ts";
import { resumeIfCleared } from "../../rollout/actions.ts";
import { baselineOf } from "../../rollout/evidence.ts";
import type { Facts } from "../../rollout/facts.ts";
import { isSettled } from "../../rollout/judge.ts";
import {
  type Requester,
  type RolloutState,
  targetOf,
  type Upgrade,
  withEvent,
  withRollout,
} from "../../rollout/state.ts";
import { listed } from "../../wording.ts";
import { withBaseline } from "./baselines.ts";
import { afresh } from "./judge.ts";
import { withCluster } from "./reports.ts";
import { type Declared, hasNewWaves, startPatch, startRound } from "./rounds.ts";

function refusal(code: string, what: string, fix = "See `trueup upgrade status`"): TrueupError {
  return new TrueupError({ code, where: "the upgrade", what, fix });
}

export function upgradeOf({ upgrade }: RolloutState): Upgrade {
  if (upgrade !== undefined) return upgrade;
  const fix = "Set `upgrades.kubernetes`, and deploy";
  throw refusal("no-upgrade", "the deployed config has no `upgrades` section", fix);
}

/**
 * Goes through the waves again. After a halt, the skips and overrides stay in force, and so does each
 * approval for the clusters that it had let in. After a complete round, the clusters that were
 * skipped or left above the floor get their turn.
 */
export function retryUpgrade(
  upgrade: Upgrade,
  declared: Declared,
  { latestImages = false }: { readonly latestImages?: boolean },
  { by, now }: Requester,
): Upgrade {
  const { phase, skipped, overrides, waves } = upgrade.track.rollout;
  if (phase === "running") throw refusal("nothing-to-retry", "it is running");
  const track = withEvent(upgrade.track, now, {
    kind: "retried",
    text: "the upgrade is to be tried again",
    by,
  });
  const clusters = mapValues(upgrade.clusters, (own) => ({
    ...own,
    failure: undefined,
    isPastFloor: phase === "complete" ? undefined : own.isPastFloor,
  }));
  const before = { ...upgrade, track, clusters, images: latestImages ? {} : upgrade.images };
  if (phase === "complete") return startRound(before, declared, now);
  const again = startRound(before, declared, now, { skipped, overrides });
  if (hasNewWaves(upgrade, declared) || latestImages) return again;
  return { ...again, track: withRollout(again.track, { waves }) };
}

/**
 * Takes the clusters of the open wave as they are: their present problems no longer count, and their
 * soak ends. It waives no finding and repeats no failed step.
 */
export function acceptClusters(upgrade: Upgrade, facts: Facts, { by, now }: Requester): Upgrade {
  const { members, failures } = upgrade.track.rollout;
  const at = now.toISOString();
  let accepted = upgrade;
  const names: string[] = [];
  for (const cluster of facts.clusters) {
    const { id, name, status } = cluster;
    const [member, own] = [members[id], upgrade.clusters[id]];
    if (!member || isSettled(member) || !own?.isTouched || own.permit || own.failure) continue;
    if (status?.units === undefined) continue;
    names.push(name);
    const renewed = { ...afresh(member, at), givenAt: at };
    const track = withRollout(accepted.track, {
      members: { ...accepted.track.rollout.members, [id]: renewed },
    });
    const marked = withCluster({ ...accepted, track }, id, { ...own, isAccepted: true });
    accepted = withBaseline(marked, id, baselineOf(cluster));
  }
  if (names.length === 0) {
    const fix = failures.length > 0 ? "Mend the cause, and run `trueup upgrade retry`" : undefined;
    throw refusal("nothing-to-skip", "no cluster is soaking, or is worse after a step", fix);
  }
  const text = `${listed(names)} may go on as ${names.length === 1 ? "it is" : "they are"}`;
  const track = withEvent(resumeIfCleared(accepted.track), now, { kind: "skipped", text, by });
  return { ...accepted, track };
}

export function requestPatch(
  upgrade: Upgrade,
  declared: Declared,
  { by, now }: Requester,
): Upgrade {
  const { phase } = upgrade.track.rollout;
  if (phase !== "complete")
    throw refusal("upgrade-under-way", `it is ${phase}, and node images have to wait for its end`);
  const text = "the latest node images were asked for";
  const track = withEvent(upgrade.track, now, { kind: "retried", text, by });
  return startPatch({ ...upgrade, track }, declared, now);
}

/** Refuses unless the floor is the version before the cluster's. */
export function checkFloorForGoingBack({ kubernetes }: Upgrade, version: string): void {
  if (minorOf(version) === minorOf(kubernetes) + 1) return;
  const to = `1.${minorOf(version) - 1}`;
  const what = `the cluster runs ${version}, and can go back only while the floor is ${to}, not ${kubernetes}`;
  throw refusal("floor-in-the-way", what, `Set \`upgrades.kubernetes\` to "${to}", and deploy`);
}

/** The only way to a lower version. */
export function requestGoingBack(
  state: RolloutState,
  { id, name, version }: { readonly id: string; readonly name: string; readonly version: string },
  force: boolean,
  { by, now }: Requester,
): Upgrade {
  const upgrade = upgradeOf(state);
  checkFloorForGoingBack(upgrade, version);
  if (upgrade.clusters[id]?.permit)
    throw refusal("step-in-flight", `${name} is in the middle of a step`);
  if (state.pins?.[id]) throw refusal("pinned", `${name} is pinned`, "Unpin it first");
  const text = `${name} is to go back to ${upgrade.kubernetes}${force ? ", whatever its insights say" : ""}`;
  const track = withEvent(upgrade.track, now, { kind: "rolled-back", text, by });
  return withCluster({ ...upgrade, track }, id, {
    name,
    heldAt: upgrade.kubernetes,
    changedAt: now.toISOString(),
    seen: "",
    releaseTag: targetOf(state, id).tag,
    isTouched: true,
    goingBack: { by, force, at: now.toISOString() },
  });
}
