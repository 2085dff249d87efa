import { appendFileSync, cpSync } from "node:fs";
import { join } from "node:path";
import { DynamoDBClient, ScanCommand } from "@aws-sdk/client-dynamodb";
import { DescribeInstancesCommand, EC2Client } from "@aws-sdk/client-ec2";
import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { GetParameterCommand, SSMClient } from "@aws-sdk/client-ssm";
import { machines } from "../../functions/machine/machine.ts";
import { journalAddress } from "../../functions/secret/settings.ts";
import { listFiles, readFile } from "../../shared/store/bucket.ts";
import { dispatchMessage } from "../../shared/contracts/messages.ts";
import { fleetTag, locatorName } from "../../shared/contracts/names.ts";
import type { Item } from "../../shared/store/table/items.ts";
import { partitions } from "../../shared/store/table/keys.ts";
import { valueAt } from "../../shared/json.ts";
import { ledgerLabel } from "../../shared/sync/ledger/store.ts";
import { checkout } from "../ensure-built.ts";
import { tagChange } from "../../test/stage/events/samples.ts";
import { fleetOf, untilInSync } from "../../test/stage/fleet.ts";
import { startNodes } from "../../test/stage/nodes.ts";
import type { Project } from "../../test/stage/project.ts";
import type { Stage, StageCluster } from "../../test/stage/stage.ts";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { configMap } from "../../test/support/objects.ts";
import type { Save } from "./folder.ts";
import { sampleDrain, sampleSecretMarks } from "./marks.ts";

const fleetName = "platform";
const configMaps = { apiVersion: "v1", plural: "configmaps" };
const worker = { namespace: "nodes", name: "worker-1" };

async function startFleet(stage: Stage, { apiServer }: StageCluster): Promise<Project> {
  await new SecretsManagerClient(stage.aws.settings()).send(
    new CreateSecretCommand({ Name: "sample", SecretString: '{"key":"sample"}' }),
  );
  const project = stage.project({});
  cpSync(join(checkout, "examples/nodes"), project.folder, { recursive: true });
  const secret = "{name: sample, namespaces: [nodes], restart: true, data: [{from: sample}]}";
  appendFileSync(
    project.config,
    `rollout: {soak: 1m}\nwatch: {clustersPerWatcher: 1}\nsecrets: [${secret}]\n`,
  );
  const { arn: role } = stage.aws.iam.addRole({ name: "sample", trusts: "pods.eks.amazonaws.com" });
  const ofEks = {
    addons: [{ name: "eks-pod-identity-agent" }],
    podIdentities: [{ name: "sample", namespace: "default", serviceAccount: "sample", role }],
    accessEntries: [{ name: "sample", role, policy: "AmazonEKSViewPolicy" }],
  };
  for (const [key, entries] of Object.entries(ofEks))
    appendFileSync(project.config, `${key}: ${JSON.stringify(entries)}\n`);
  project.write({
    "workers/sample.yaml": configMap("sample", {}, { metadata: { namespace: "default" } }),
  });
  await stage.deploy(project.config);
  const machine = (): Promise<unknown> => apiServer.kube.get(machines, worker);
  await stage.until(machine);
  await stage.sweep("os-config");
  await stage.sweep("machine");
  await stage.until(async () => valueAt(await machine(), "status", "phase") === "Provisioned");
  return project;
}

async function saveCluster(stage: Stage, cluster: StageCluster, save: Save): Promise<void> {
  const { kube } = cluster.apiServer;
  const secrets = { apiVersion: "v1", plural: "secrets" };
  save("cluster/ledgers.json", await kube.list(secrets, { labelSelector: ledgerLabel }));
  save("cluster/object.json", await kube.get(configMaps, { namespace: "default", name: "sample" }));
  save("cluster/journal.json", await kube.get(configMaps, journalAddress(fleetName)));
  save("cluster/machine.json", await kube.get(machines, worker));
  const isOwned = ({ tags }: { tags: object }): boolean => ownerTags.fleet in tags;
  const all = [cluster.addons, cluster.podIdentities, cluster.accessEntries].flatMap((each) => [
    ...each.values(),
  ]);
  save(
    "eks-resource-tags.json",
    all.filter(isOwned).map(({ tags }) => tags),
  );
  const entries = [...cluster.accessEntries.values()].filter((each) => !isOwned(each));
  save(
    "access-entry-tags.json",
    entries.map(({ tags }) => tags),
  );
  const ec2 = new EC2Client(stage.aws.settings(cluster));
  const { Reservations } = await ec2.send(new DescribeInstancesCommand());
  save("instance-tags.json", Reservations?.[0]?.Instances?.[0]?.Tags);
}

export async function scan(stage: Stage): Promise<Item[]> {
  const command = new ScanCommand({ TableName: fleetOf(stage).table });
  return (await new DynamoDBClient(stage.aws.settings()).send(command)).Items ?? [];
}

async function saveState(stage: Stage, save: Save): Promise<void> {
  const command = new GetParameterCommand({ Name: locatorName(fleetName) });
  save("locator.json", (await new SSMClient(stage.aws.settings()).send(command)).Parameter?.Value);
  const fleet = fleetOf(stage);
  for (const key of await listFiles(fleet, "")) save(`bucket/${key}`, await readFile(fleet, key));
  save("table.json", await scan(stage));
}

/** Fails if a kind of item has been added that no scene here causes. */
async function checkEveryPartition(stage: Stage): Promise<void> {
  const kindOf = (key = ""): string | undefined => key.split("#")[0];
  const stored = new Set((await scan(stage)).map(({ pk }) => kindOf(pk?.S)));
  // The next scene makes the one, and only release 0.1.0 wrote the other.
  const { detachments: _later, legacyNotifications: _former, ...expected } = partitions;
  const missing = Object.values(expected)
    .map((each) => kindOf(typeof each === "string" ? each : each("", "")))
    .filter((kind) => !stored.has(kind));
  if (missing.length > 0) throw new Error(`the table has no item in ${missing.join(", ")}`);
}

/** Fails if a type of message has been added that no scene here causes. */
function saveMessages(stage: Stage, save: Save): void {
  const sent = stage.queues.sent().map(({ to, body }) => ({ to, body }));
  const shapeOf = ({ body }: (typeof sent)[number]): string => {
    const message: unknown = JSON.parse(body);
    return [valueAt(message, "type"), valueAt(message, "cause")].join();
  };
  const types = new Set(sent.map(({ body }) => valueAt(JSON.parse(body), "type")));
  const missing = dispatchMessage.options
    .map(({ shape }) => shape.type.value)
    .filter((type) => !types.has(type));
  if (missing.length > 0) throw new Error(`no message was sent of the type ${missing.join(", ")}`);
  save("messages.json", [...new Map(sent.map((each) => [shapeOf(each), each])).values()]);
}

function saveInvocations(stage: Stage, save: Save): void {
  const of = (name: string): unknown[] =>
    stage.lambda
      .invocations(name)
      .map(({ event, result }) => ({ event, result: result ?? undefined }));
  save("invocations.json", { watch: of("watch"), inspect: of("inspect") });
}

type Run = (...args: string[]) => Promise<string>;

/** Leaves a rollout in flight, a notice, a suspension and an approval. Returns the way to go on. */
async function holdUpRollout(
  stage: Stage,
  { apiServer }: StageCluster,
  project: Project,
  run: Run,
  save: Save,
): Promise<() => void> {
  const namespace = "default";
  const labels = { "kustomize.toolkit.fluxcd.io/name": "sample" };
  await apiServer.kube.create(
    configMaps,
    configMap("taken", {}, { metadata: { namespace, labels } }),
  );
  project.write({ "workers/taken.yaml": configMap("taken", {}, { metadata: { namespace } }) });
  save("plan.json", await run("plan"));
  await stage.deploy(project.config);
  await stage.until(() => stage.notifications.some(({ subject }) => subject?.includes("blocked")));
  await run("suspend", "prod", "--bundle", "secret/sample", "--reason", "sample");
  await run("pin", "prod", "--reason", "sample");
  await stage.settle();
  const resume = stage.queues.pause("bundle");
  const request = (JSON.parse(await run("approve")) as { pending: { id: string }[] }).pending[0];
  await run("approve", request?.id ?? "");
  return resume;
}

async function watchUntil(stage: Stage, check: () => boolean | Promise<boolean>): Promise<void> {
  await stage.events.fire("watch");
  const giveUpAtMs = Date.now() + 60_000;
  while (!(await check())) {
    if (Date.now() > giveUpAtMs) throw new Error(`watch never made this true: ${check.toString()}`);
    await stage.clock.sleep(200);
  }
  await stage.lambda.kill("watch");
}

/** What a fleet that uses every kind of storage leaves in AWS and in its cluster. */
export async function sampleFleet(stage: Stage, save: Save): Promise<void> {
  const tags = { [fleetTag]: fleetName };
  const cluster = await stage.addCluster({ name: "prod", tags: { ...tags, env: "prod" } });
  const nodes = await startNodes(stage, cluster);
  const project = await startFleet(stage, cluster);
  const run: Run = async (...args) =>
    (await stage.cli([...args, "--json"], { cwd: project.folder })).stdout;
  await nodes.playKubelets();
  await untilInSync(stage, "prod");
  await saveCluster(stage, cluster, save);
  await sampleSecretMarks(stage, cluster, save);
  await stage.events.emit(tagChange(cluster));
  await stage.settle();
  await run("doctor", "prod");
  await run("sync", "prod", "--wait", "--function", "access");
  const drill = run("drill", "prod", "--notify", "--yes");
  await stage.until(() => stage.notifications.some(({ subject }) => subject?.includes("test")));
  await drill;

  const resume = await holdUpRollout(stage, cluster, project, run, save);
  await watchUntil(stage, async () =>
    (await scan(stage)).some(({ pk }) => pk?.S === partitions.shardLeases),
  );
  // The tests compare the status with the stored state, so no pass may end between the two.
  const passTimesIn = (status: string): string => String(status.match(/"checkedAt":\s*"[^"]*"/g));
  await stage.until(async () => {
    const status = await run("status");
    save("status.json", status);
    await saveState(stage, save);
    return passTimesIn(await run("status")) === passTimesIn(status);
  });
  await checkEveryPartition(stage);
  resume();

  await run("diff", "prod");
  await run("upgrade", "check", "prod");
  await sampleDrain(stage, cluster, worker, save);
  await stage.sweep("census");
  await stage.sweep("support");
  await run("detach", "prod");
  const departure = new Set<unknown>([partitions.clusters, partitions.detachments]);
  save(
    "table-after-detach.json",
    (await scan(stage)).filter(({ pk }) => departure.has(pk?.S)),
  );
  saveMessages(stage, save);

  await stage.lambda.invoke("inspect", { version: 1, question: "doctor", cluster: "unknown" });
  // With two clusters, the first watcher invokes a second.
  for (const name of ["left", "right"]) {
    await stage.addCluster({ name, tags, apiServer: cluster.apiServer });
  }
  await stage.sweep("access");
  await watchUntil(stage, () =>
    stage.lambda.invocations("watch").some(({ event }) => "share" in event),
  );
  saveInvocations(stage, save);
  await nodes.stop();
}
