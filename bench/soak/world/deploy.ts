import { TrueupMemberStack, TrueupStack } from "../../../infra/index.ts";
import { readDeployment } from "../../../shared/release/deployment.ts";
import { fleetOf } from "../../../test/stage/fleet.ts";
import { filesOf } from "../release/files.ts";
import { releaseFor } from "../release/flaws.ts";
import { home, member } from "../release/names.ts";
import { adopted } from "../release/objects.ts";
import { createByHand } from "./sites.ts";
import { passTimeoutMs, reconcilers, type Shipped, type World } from "./world.ts";

export async function deployNext(world: World): Promise<void> {
  const { stage, project, releases } = world;
  const release: Shipped = { ...releaseFor(world.seed, releases.length), retries: 0 };
  releases.push(release);
  const { resource, manifest } = adopted(release.number);
  for (const site of world.sites) await createByHand(site, resource, manifest);
  project.write(filesOf(release, world.canary));
  const { config } = project;
  await stage.deployApp((app) => [
    new TrueupStack(app, "Trueup", { config, env: home }),
    new TrueupMemberStack(app, "Member", { config, home, env: member }),
  ]);
  for (const name of [...reconcilers, "dispatch", "rollout"])
    stage.lambda.find(name).timeoutMs = passTimeoutMs;
  release.id = (await readDeployment(fleetOf(stage)))?.release;
}
