import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { checkout } from "../ensure-built.ts";
import { cliProgram } from "../../test/stage/cli.ts";
import { sandboxUrl } from "../../test/stage/sandboxed-process.ts";
import type { Stage } from "../../test/stage/stage.ts";
import { awsEnvironment } from "../../test/support/moto.ts";
import { type Demo, say } from "./scene.ts";

const config = join(checkout, "examples/trueup.yaml");
const folder = join(checkout, ".stage/shell");

const quoted = (text: string): string => `'${text.replaceAll("'", String.raw`'\''`)}'`;

/** Leaves the fleet running on its schedules, and deploys examples/ itself on request. It never resolves. */
export async function keepRunning(demo: Demo): Promise<never> {
  const { stage } = demo;
  stage.events.runSchedules();
  writeShellFiles(demo);
  console.log(`
The fleet keeps reconciling examples/ on its schedules. In another terminal:

   source ${quoted(join(folder, "env"))}
   cd ${quoted(dirname(config))}
   kubectl --context prod -n shop get all,networkpolicies
   trueup status
   trueup plan    # after you have edited something there

The controllers are real, but no container runs and no claim is bound. A pod is ready unless its
image has the tag missing, crash, crash-after-60s, oom or never-ready.
Press Enter here in place of \`cdk deploy\`, or Ctrl-C to stop.`);

  void deployOnEnter(stage);
  return new Promise(() => {});
}

async function deployOnEnter(stage: Stage): Promise<void> {
  for await (const _line of createInterface({ input: process.stdin })) {
    say("deploying examples/");
    try {
      await stage.deploy(config);
      say("deployed: `trueup rollout status --wait` follows the waves, in real time");
      say("`trueup rollout skip` ends a soak early");
    } catch (error) {
      console.error(error instanceof Error ? error.message : error);
    }
  }
}

function writeShellFiles(demo: Demo): void {
  const { stage } = demo;
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const variables = {
    ...awsEnvironment(stage.aws.settings()),
    // Scenes made the stage's clock jump, and the ages that `trueup status` shows must follow it.
    STAGE_CLOCK_OFFSET_MS: String(stage.clock.offsetMs),
    KUBECONFIG: join(folder, "kubeconfig"),
    PATH: `${folder}:${process.env.PATH}`,
  };
  writeFileSync(variables.KUBECONFIG, JSON.stringify(kubeconfigOf(demo)));
  const exports = Object.entries(variables).map(([key, value]) => `export ${key}=${quoted(value)}`);
  writeFileSync(
    join(folder, "env"),
    ["unset AWS_PROFILE AWS_SESSION_TOKEN", ...exports, ""].join("\n"),
  );
  const command = [process.execPath, "--import", sandboxUrl, cliProgram].map(quoted).join(" ");
  writeFileSync(join(folder, "trueup"), `#!/bin/sh\nexec ${command} "$@"\n`, { mode: 0o755 });
}

/** A context for each cluster, as its administrator. */
function kubeconfigOf({ clusters, prod }: Demo): object {
  const parts = clusters.map(({ name, apiServer }) => {
    const own = JSON.parse(readFileSync(apiServer.kubeconfig, "utf8"));
    return { name, cluster: own.clusters[0].cluster, user: own.users[0].user };
  });
  return {
    apiVersion: "v1",
    kind: "Config",
    "current-context": prod.name,
    clusters: parts.map(({ name, cluster }) => ({ name, cluster })),
    users: parts.map(({ name, user }) => ({ name, user })),
    contexts: parts.map(({ name }) => ({ name, context: { cluster: name, user: name } })),
  };
}
