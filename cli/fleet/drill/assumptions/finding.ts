import type { ClusterView } from "../../../../shared/status/cluster-view.ts";
import type { Overview } from "../../../../shared/status/overview.ts";
import type { EventRecord } from "../../../../shared/store/table/events.ts";
import type { HistoryRecord } from "../../history/records.ts";
import type { Scene } from "../scene.ts";

export type ChangeRecord = Extract<HistoryRecord, { type: "change" }>;

/** What the checks go by. It is read after the last step. */
export interface Facts {
  readonly scene: Scene;
  readonly overview: Overview;
  readonly events: readonly EventRecord[];
  /** The fleet's latest changes in the drill's cluster. Those of each function come newest first. */
  readonly changes: readonly ChangeRecord[];
  /** The ARN that the user gave for the cluster's creator. */
  readonly creator?: string;
}

/** Text that holds only our own words and numbers, and so may go into a report. */
export type Evidence = string & { readonly isAnonymous: true };

export function say(words: TemplateStringsArray, ...numbers: readonly number[]): Evidence {
  return String.raw({ raw: words }, ...numbers) as Evidence;
}

export interface Finding {
  readonly result: "confirmed" | "contradicted" | "not-checked";
  /** What was seen, or why nothing was. */
  readonly evidence: Evidence;
}

export type Check = (facts: Facts) => Finding | Promise<Finding>;

export const confirmed = (evidence: Evidence): Finding => ({ result: "confirmed", evidence });
export const contradicted = (evidence: Evidence): Finding => ({ result: "contradicted", evidence });
export const notChecked = (evidence: Evidence): Finding => ({ result: "not-checked", evidence });

export const functionsIn = ({ overview }: Facts): ClusterView["functions"] =>
  overview.clusters.flatMap(({ functions }) => functions);

/** How many of the fleet's present problems have this text. */
export function countProblems(facts: Facts, text: RegExp): number {
  const ofPasses = functionsIn(facts).flatMap(({ lastPass }) => lastPass?.problems ?? []);
  return [...facts.overview.problems, ...ofPasses].filter(({ what }) => text.test(what)).length;
}
