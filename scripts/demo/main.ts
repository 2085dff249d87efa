// `npm start`: runs the example fleet on the local stage. With --keep it plays only the first
// scene, and then goes on running.
import assert from "node:assert/strict";
import { styleText } from "node:util";
import { fleetTag } from "../../shared/contracts/names.ts";
import { exampleProject } from "../../test/stage/example.ts";
import { cleanUpOnAnyExit } from "../../test/stage/exit.ts";
import { type Stage, type StageCluster, startStage } from "../../test/stage/stage.ts";
import { thriftyEnvironment } from "../../test/support/thrift.ts";
import { ensureBuilt } from "../ensure-built.ts";
import { keepRunning } from "./keep.ts";
import { type Demo, edit, type Scene } from "./scene.ts";
import { eksSide } from "./scenes/eks-side.ts";
import { firstSync } from "./scenes/first-sync.ts";
import { haltedRollout } from "./scenes/halted-rollout.ts";
import { nodes } from "./scenes/nodes.ts";
import { prune } from "./scenes/prune.ts";
import { quietPass } from "./scenes/quiet-pass.ts";
import { recreate } from "./scenes/recreate.ts";
import { repair } from "./scenes/repair.ts";
import { statusPage } from "./scenes/status-page.ts";
import { upgradeCheck } from "./scenes/upgrade-check.ts";
import { watching } from "./scenes/watch.ts";

const scenes: readonly Scene[] = [
  firstSync,
  eksSide,
  quietPass,
  repair,
  watching,
  recreate,
  prune,
  haltedRollout,
  statusPage,
  upgradeCheck,
  nodes,
];

async function setUp(stage: Stage): Promise<Demo> {
  const start = (name: string, region: string): Promise<StageCluster> =>
    stage.addCluster({
      name,
      region,
      tags: { [fleetTag]: "platform", env: name },
      controllers: "workloads",
      likeNewEks: true,
      podIdentityWebhook: true,
    });
  const clusters = await Promise.all([
    start("dev", "eu-west-1"),
    start("staging", "eu-west-1"),
    start("prod", "us-east-1"),
  ]);
  const project = await exampleProject(stage);
  const demo = { stage, clusters, prod: clusters[2], project };
  // Each minute on the stage's clock takes seconds, as the functions check on a rollout all through it.
  edit(demo, "trueup.yaml", "soak: 3m", "soak: 10s");
  stage.aws.eks.delays.addonMs = 15_000;
  return demo;
}

const options = process.argv.slice(2);
if (options.some((option) => option !== "--keep")) {
  console.error("Usage: npm start [-- --keep]");
  process.exit(2);
}

const keeps = options.includes("--keep");

cleanUpOnAnyExit();
Object.assign(process.env, thriftyEnvironment());
console.log("Starting three real Kubernetes control planes, and local stand-ins for AWS...");
const stage = await startStage();
try {
  const [demo] = await Promise.all([setUp(stage), ensureBuilt()]);
  for (const [index, scene] of (keeps ? [firstSync] : scenes).entries()) {
    console.log(styleText("bold", `\n${index + 1}. ${scene.title}`));
    await scene.play(demo);
  }
  assert.deepEqual(stage.aws.denials, []);
  const calls = stage.aws.calls().filter(({ caller }) => caller.origin !== undefined);
  console.log(
    `\nThe deployable function bundles ran ${stage.lambda.invocations().length} times and made ` +
      `${calls.length} AWS calls, each checked against the stack's IAM policies.`,
  );
  if (keeps) await keepRunning(demo);
  console.log("To keep the fleet running and try it yourself: npm start -- --keep");
} finally {
  await stage.stop();
}
// A server that a scene left open must not keep the command from ending.
process.exit();
