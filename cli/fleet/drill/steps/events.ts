import { TagResourceCommand, UntagResourceCommand } from "@aws-sdk/client-eks";
import { durationMs } from "../../../../shared/config/values.ts";
import { canonicalJson } from "../../../../shared/json.ts";
import { type EventRecord, readEventRecords } from "../../../../shared/store/table/events.ts";
import { later } from "../../../../shared/clock.ts";
import type { DrillStep } from "../../../../shared/kind/drill.ts";
import { pollUntilDone } from "../../poll.ts";
import { requireCurrentStack, requireEks, type Scene, waitFor } from "../scene.ts";

const drillTag = "trueup.dev/drill";
export const tagChange = "Tag Change on Resource";

/** Without a trail some events never come, so they are not given a whole step's time. */
const longestEventWaitMs = 120_000;

/** The records from the cluster's account and region that are new since the drill began. */
export function freshAmong(
  { cluster, earlierEvents }: Scene,
  records: readonly EventRecord[],
): EventRecord[] {
  const earlier = new Set(earlierEvents.map(canonicalJson));
  return records.filter(
    (each) =>
      each.account === cluster.account &&
      each.region === cluster.region &&
      !earlier.has(canonicalJson(each)),
  );
}

async function readFresh(scene: Scene): Promise<EventRecord[]> {
  return freshAmong(scene, await readEventRecords(scene.examination.fleet));
}

/** Gives the events that the steps should have caused some time to arrive. */
export async function awaitExpectedEvents(scene: Scene): Promise<void> {
  const { examination, cluster, trials, timeout } = scene;
  const { fleet } = examination;
  if (trials.expectedEvents.size === 0) return;
  const deadline = later(fleet.clock, Math.min(durationMs(timeout), longestEventWaitMs));
  await pollUntilDone(fleet, deadline, async () => {
    const ours = (await readFresh(scene)).filter(
      (each) => (each.cluster ?? cluster.name) === cluster.name,
    );
    const missing = trials.expectedEvents.difference(new Set(ours.map(({ type }) => type)));
    return missing.size > 0 ? { awaited: `these events: ${[...missing].join(", ")}` } : {};
  });
}

export function eventsStep(scene: Scene): DrillStep {
  requireCurrentStack(scene, "--events");
  const eks = requireEks(scene, "--events");
  const { cluster, trials } = scene;
  const resourceArn = cluster.arn;
  const tag = (): Promise<unknown> =>
    eks.call("TagResource", (client, options) =>
      client.send(new TagResourceCommand({ resourceArn, tags: { [drillTag]: "true" } }), options),
    );
  const untag = (): Promise<unknown> =>
    eks.call("UntagResource", (client, options) =>
      client.send(new UntagResourceCommand({ resourceArn, tagKeys: [drillTag] }), options),
    );

  return {
    name: "events",
    does: `give the cluster the tag ${drillTag}, remove it at once, and wait for the fleet to hear of that`,
    async run() {
      // No pass would remove the tag, so this first makes sure that the caller may.
      await untag();
      await tag().finally(untag);
      // The step on an add-on causes a `TagResource` too, so that would prove nothing here.
      const types = [tagChange, "UntagResource"];
      for (const type of types) trials.expectedEvents.add(type);
      const hasHeard = async (): Promise<boolean> =>
        (await readFresh(scene)).some(
          (each) => types.includes(each.type) && each.cluster === cluster.name,
        );
      const fix =
        "Check that CloudTrail has a trail that logs, and that a member stack forwards the events of another region";
      await waitFor(scene, "an event about the tag", hasHeard, fix);
    },
  };
}
