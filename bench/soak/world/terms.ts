import { placementOf, type RolloutState } from "../../../shared/rollout/state.ts";
import { passTimeoutMs, type Shipped, type Site, type World } from "./world.ts";

/** A time during which a cluster was assigned one release. */
export interface Term {
  readonly fromMs: number;
  untilMs: number;
  readonly release: Shipped;
}

/** The cluster's id, if the state says anything of this cluster in particular. */
export function idIn({ placements }: RolloutState, { name }: Site): string {
  return Object.keys(placements).find((id) => id.split("/")[2] === name) ?? "";
}

export function releaseNamed({ releases }: World, id: string | undefined): Shipped | undefined {
  return id === undefined ? undefined : releases.find((each) => each.id === id);
}

export function termsOf(world: World, site: Site): Term[] {
  const terms: Term[] = [];
  for (const { atMs, state } of world.assignments) {
    const release = releaseNamed(world, placementOf(state, idIn(state, site)).release);
    const last = terms.at(-1);
    if (release === undefined || release === last?.release) continue;
    if (last !== undefined) last.untilMs = atMs;
    terms.push({ fromMs: atMs, untilMs: Infinity, release });
  }
  return terms;
}

/** Whether a pass that was running at that time could have been working from this term's release. */
export function isInForce({ fromMs, untilMs }: Term, atMs: number): boolean {
  return fromMs <= atMs && atMs <= untilMs + passTimeoutMs;
}
