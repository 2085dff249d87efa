import assert from "node:assert/strict";
import { progressLines } from "../../../cli/rollout/text.ts";
import { readDeployment } from "../../../shared/release/deployment.ts";
import { readProgress } from "../../../shared/rollout/progress.ts";
import { fleetOf, untilInSync } from "../../../test/stage/fleet.ts";
import { changesDuring, edit, kubectl, say, type Scene } from "../scene.ts";

const file = "storefront/web.yaml";
const [good, missing] = ["unprivileged:1.29", "unprivileged:missing"];

export const haltedRollout: Scene = {
  title: "A bad release: an image that does not exist, so its Deployment never becomes ready",
  async play(demo) {
    const { stage, clusters, project } = demo;
    edit(demo, file, good, missing);
    edit(demo, "trueup.yaml", "deadline: 5m", "deadline: 1m");
    const changes = await changesDuring(demo, async () => {
      await stage.deploy(project.config);
      await untilInSync(stage, ...clusters.map(({ name }) => name));
    });
    edit(demo, file, missing, good);
    assert.deepEqual(
      changes.map(({ cluster }) => cluster),
      ["staging", "staging"],
    );
    for (const cluster of clusters) {
      assert(!(await kubectl(cluster, "get deployments -A -o wide")).includes(missing));
    }
    const notice = await stage.until(() =>
      stage.notifications.find(({ message }) => message.includes("halted")),
    );

    const fleet = fleetOf(stage);
    const deployment = await readDeployment(fleet);
    assert(deployment !== undefined);
    const progress = await readProgress(fleet, deployment);
    assert.equal(progress.phase, "undone");
    assert.match(progress.failures[0]?.what ?? "", /ImagePullBackOff/);
    say("$ trueup rollout status");
    for (const line of progressLines(progress, stage.clock.now())) say(line);
    say(`The alarm topic was told: ${notice.subject}`);
  },
};
