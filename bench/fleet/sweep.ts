import assert from "node:assert/strict";
import { overviewOf } from "../../test/stage/fleet.ts";
import { progress, type Suite, table } from "../report.ts";
import { declareEksSide } from "./eks-side.ts";
import { type FleetRig, withFleet } from "./rig.ts";

/** EKS publishes no figure. This one throttles a search, which asks five at a time. */
const rateLimit = { perSecond: 50, burst: 20 };
const eksKinds = ["addon", "pod-identity", "people"];
const services = ["eks", "dynamodb", "s3", "sqs"];

export const sweep: Suite = {
  name: "sweep",
  run: () =>
    withFleet(async (rig) => {
      const { stage } = rig;
      const { settings, fill } = declareEksSide(stage);
      await rig.deploy(rig.workloadOf(10), settings);
      fill(rig.first);
      await rig.start();
      stage.queues.concurrency = 3;
      const rows = [];
      for (const size of [100, 1000]) {
        progress(`  letting ${size} clusters join`);
        await rig.growTo(size, fill);
        await stage.advance(60_000);
        progress(`  sweeping ${size} clusters`);
        rows.push(await measure(rig, ["bundle"]), await measure(rig, eksKinds));
      }
      // A message that fails is a dead letter only after its fifth try.
      await stage.advance(3 * 3_600_000);
      assert.deepEqual(await stage.queues.deadLetters(), []);
      return table(
        ["Sweep of", "Clusters", "EKS", "DynamoDB", "S3", "SQS", "Throttled tries besides"],
        rows,
      );
    }),
};

/** Throws unless the sweep finds every cluster in sync, and writes nothing to EKS. */
async function measure(rig: FleetRig, functions: readonly string[]): Promise<(string | number)[]> {
  const { stage } = rig;
  const [before, startedAt] = [stage.aws.calls().length, stage.clock.now()];
  // The clusters join without the limit, as that many throttled calls would take a quarter of an hour.
  stage.aws.eks.rateLimit = rateLimit;
  await rig.sweepAll(functions);
  stage.aws.eks.rateLimit = undefined;
  const calls = stage.aws.calls().slice(before);
  const answered = calls.filter(({ status }) => status !== 429);
  const { clusters } = await overviewOf(stage);
  const states = clusters
    .flatMap((cluster) => cluster.functions)
    .filter(({ name }) => functions.includes(name))
    .map(({ state, lastPass }) =>
      new Date(lastPass?.startedAt ?? 0) >= startedAt ? state : "not swept",
    );
  assert.deepEqual([...new Set(states)], ["in-sync"]);
  assert.equal(states.length, stage.aws.eks.clusters.size * functions.length);
  const toEks = calls.filter(({ service }) => service === "eks").map(({ operation }) => operation);
  assert.deepEqual(
    toEks.filter((operation) => !/^(List|Describe)/.test(operation)),
    [],
  );
  return [
    functions.map((name) => `\`${name}\``).join(", "),
    clusters.length,
    ...services.map((name) => answered.filter(({ service }) => service === name).length),
    calls.length - answered.length,
  ];
}
