import { builtInKinds } from "../../../functions/kinds.ts";
import manifest from "../../../package.json" with { type: "json" };
import { customFunctionName } from "../../../shared/contracts/names.ts";
import { functionNamed } from "../../../shared/contracts/wiring.ts";
import type { Problem } from "../../../shared/problem.ts";
import type { Assessment } from "./assumptions/assess.ts";
import { eventTypes } from "./assumptions/events.ts";
import type { Outcome } from "./outcomes.ts";
import type { Scene } from "./scene.ts";

/** The user's own kinds have codes of the user's own choosing. */
function codeOf({ code, where }: Problem): string {
  return where.includes(customFunctionName("")) ? "of-a-custom-kind" : code;
}

/**
 * What a user can send to strangers. Every field is picked by name, and holds a number, trueup's own
 * words or AWS's. Never spread a record into it, or add a problem's text.
 */
export function reportOf(
  { cluster, examination }: Scene,
  outcomes: readonly Outcome[],
  { assumptions, unexpectedEvents }: Assessment,
): object {
  const { fleet, deployment, members } = examination;
  const shapes = unexpectedEvents
    .filter(({ type }) => eventTypes.includes(type))
    .map(({ type, keys }) => ({ type, keys: keys.toSorted() }));
  return {
    version: 1,
    trueup: manifest.version,
    date: fleet.clock.now().toISOString().slice(0, 10),
    fleet: {
      partition: fleet.partition,
      region: fleet.aws.home.region,
      clusters: members.length,
      kinds: builtInKinds
        .map(({ name }) => name)
        .filter((name) => functionNamed(deployment, name) ?? deployment.watch?.name === name),
    },
    cluster: {
      region: cluster.region,
      kubernetes: /^\d+\.\d+/.exec(cluster.version)?.[0],
      isInFleetAccount: !cluster.registered && cluster.account === fleet.account,
      isAutoMode: cluster.isAutoMode ?? false,
    },
    steps: outcomes.map(({ name, result, durationMs, problems = [] }) => ({
      name,
      result,
      durationMs,
      problems: problems.map(codeOf),
    })),
    assumptions: assumptions.map(({ id, result, evidence }) => ({ id, result, evidence })),
    unexpectedEvents: [...new Map(shapes.map((each) => [JSON.stringify(each), each])).values()],
  };
}
