import { newCanary } from "../../../test/stage/canary.ts";
import { startNodes } from "../../../test/stage/nodes.ts";
import type { Stage } from "../../../test/stage/stage.ts";
import { kubeconfigSecret, parameter, secretHomes } from "../release/names.ts";
import { deployNext } from "./deploy.ts";
import { admitVisitor, prepareEks } from "./eks.ts";
import { plantGarden } from "./garden.ts";
import { keepJournal } from "./journal.ts";
import { renewKubeconfig } from "./kubeconfig.ts";
import { startEksSite, startRegisteredSite } from "./sites.ts";
import type { World } from "./world.ts";

/** Starts the clusters, and deploys the first release. */
export async function createWorld(stage: Stage, seed: number): Promise<World> {
  prepareEks(stage);
  const [dev, prod, edge] = await Promise.all([
    startEksSite(stage, "dev"),
    startEksSite(stage, "prod"),
    startRegisteredSite(stage, "edge"),
  ]);
  const eksSites = [dev, prod];
  const world: World = {
    ...keepJournal(stage, eksSites),
    stage,
    seed,
    dev,
    prod,
    edge,
    sites: [dev, prod, edge],
    eksSites,
    nodes: await startNodes(stage, prod.cluster),
    project: stage.project({}),
    canary: newCanary(),
    secrets: new Map(),
    tokens: [],
    releases: [],
  };
  const { name: Name, value: Value } = parameter;
  await stage.aws.call("ssm", "PutParameter", { Name, Value, Type: "String" });
  for (const name of Object.keys(secretHomes)) {
    const token = `${world.canary}-${name}`;
    const input = { Name: name, SecretString: JSON.stringify({ token }) };
    const { ARN: arn } = await stage.aws.call("secretsmanager", "CreateSecret", input);
    world.secrets.set(name, { arn, token });
  }
  const empty = { Name: kubeconfigSecret, SecretString: "{}" };
  await stage.aws.call("secretsmanager", "CreateSecret", empty);
  await renewKubeconfig(world);
  for (const site of eksSites) await admitVisitor(stage, site);
  await plantGarden(dev);
  await deployNext(world);
  return world;
}
