const flaws = ["failing hook", "missing image", "degraded add-on", "crashing container"] as const;

/** What makes a release bad. */
export type Flaw = (typeof flaws)[number];

export interface Release {
  /** Counts from 0, and shows in the release's objects. */
  readonly number: number;
  readonly flaw?: Flaw;
}

/** Every third release is bad, from the second on. The seed says which flaw comes first. */
export function releaseFor(seed: number, number: number): Release {
  if (number % 3 !== 1) return { number };
  return { number, flaw: flaws.at((seed + Math.floor(number / 3)) % flaws.length) };
}
