import { eventPatterns } from "../../../../functions/dispatch/definition.ts";
import { builtInKinds } from "../../../../functions/kinds.ts";
import type { EventRecord } from "../../../../shared/store/table/events.ts";
import { freshAmong } from "../steps/events.ts";
import {
  type Check,
  confirmed,
  contradicted,
  type Facts,
  type Finding,
  notChecked,
  say,
} from "./finding.ts";

const patterns = Object.values(eventPatterns(builtInKinds)).filter(({ source }) =>
  source.some((each) => each === "aws.eks" || each === "aws.tag"),
);
const calls = patterns.flatMap(({ detail }) => (detail?.eventName as string[] | undefined) ?? []);

/** Every type of event about EKS that the fleet's rules ask for. */
export const eventTypes: readonly string[] = [
  ...calls,
  ...patterns.flatMap(({ detail, detailType }) => (detail?.eventName ? [] : detailType)),
];

function namesMember({ overview }: Facts, { account, region, cluster }: EventRecord): boolean {
  return overview.clusters.some(
    (each) => each.account === account && each.region === region && each.name === cluster,
  );
}

/**
 * The events in which the fleet found no cluster, and those that the drill waited for and that named
 * one outside the fleet, which may be a misreading.
 */
export function unexpectedEvents(facts: Facts): EventRecord[] {
  const { scene, events } = facts;
  const fresh = freshAmong(scene, events);
  return events.filter(
    (each) =>
      each.cluster === undefined ||
      (fresh.includes(each) &&
        scene.trials.expectedEvents.has(each.type) &&
        !namesMember(facts, each)),
  );
}

/** Checks that the events whose types match this arrive, and name their cluster. */
export function eventsNameClusters(pattern: RegExp): Check {
  const types = eventTypes.filter((type) => pattern.test(type));
  return (facts) => {
    const { scene, events } = facts;
    const own = events.filter(({ type }) => types.includes(type));
    if (own.some(({ cluster }) => cluster === undefined))
      return contradicted(say`Such an event came, and the fleet found no cluster's name in it.`);
    const seen = new Set(own.filter((each) => namesMember(facts, each)).map(({ type }) => type));
    if (seen.size > 0) {
      return confirmed(
        say`Such events came and named a cluster of the fleet. Types seen: ${seen.size} of ${types.length}.`,
      );
    }
    const expected = types.find((type) => scene.trials.expectedEvents.has(type));
    if (expected === undefined) return notChecked(say`The fleet has a record of no such event.`);
    return absenceOf(expected, facts);
  };
}

/** An event that does not come says something about AWS only if its way to the fleet is open. */
function absenceOf(type: string, { scene, events }: Facts): Finding {
  const { fleet } = scene.examination;
  const fresh = freshAmong(scene, events);
  if (calls.includes(type) && !fresh.some((each) => calls.includes(each.type)))
    return notChecked(say`No event came from CloudTrail at all, as happens without a trail.`);
  if (scene.cluster.region !== fleet.aws.home.region && fresh.length === 0)
    return notChecked(say`No event came from that region at all, as without a member stack.`);
  return contradicted(
    say`The drill made such a change, and no event that named the cluster came while it waited.`,
  );
}

export function eventsAreForwarded({ scene, events }: Facts): Finding {
  const { account, aws } = scene.examination.fleet;
  const regions = events.filter((each) => each.region !== aws.home.region).length;
  const accounts = events.filter((each) => each.account !== account).length;
  if (regions + accounts === 0)
    return notChecked(say`The fleet has a record of no event from another region or account.`);
  return confirmed(
    say`Events on record from other regions: ${regions}. From other accounts: ${accounts}.`,
  );
}
