import { hash } from "node:crypto";
import { DynamoDBClient, PutItemCommand } from "@aws-sdk/client-dynamodb";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { clusterJson } from "../../cli/fleet/status/json.ts";
import { progressJson } from "../../cli/rollout/json.ts";
import { activate } from "../../functions/activate/activate.ts";
import { clusterId } from "../../shared/contracts/cluster.ts";
import { buildId, writeBuild } from "../../shared/release/build.ts";
import { readFile, writeFile } from "../../shared/store/bucket.ts";
import { readDeployment } from "../../shared/release/deployment.ts";
import { readOverview } from "../../shared/status/overview.ts";
import { readApprovals } from "../../shared/store/table/approvals.ts";
import { clusterAddress, readClusters } from "../../shared/store/table/clusters.ts";
import { readDetachStep } from "../../shared/store/table/detachments.ts";
import { deleteItem, getItem, parseItem, putItem } from "../../shared/store/table/items.ts";
import { unitAsBundle } from "../../shared/store/table/stored-names.ts";
import { loadCandidate } from "../../shared/inspection/candidate.ts";
import { loadRelease, storeRelease } from "../../shared/release/store.ts";
import { readProgress } from "../../shared/rollout/progress.ts";
import { encodeState } from "../../shared/rollout/state-format.ts";
import { readState } from "../../shared/rollout/store.ts";
import { buildWith } from "../support/build.ts";
import { fakeClock } from "../support/clock.ts";
import { configWith } from "../support/config.ts";
import { createFleet, settingsFor } from "../support/fleet.ts";
import { folderWith } from "../support/input.ts";
import { useAws } from "../support/use-aws.ts";
import { readElsewhere, readers } from "./readers.ts";
import { newer, refusedAsNewer, samples } from "./samples.ts";
import { expectSplitWhole } from "./version-1.ts";

const aws = await useAws({ withMoto: true });
const table = new DynamoDBClient(settingsFor(aws));

describe.for(samples)("a fleet that $release left", async ({ bytes, text, json, filesIn }) => {
  const {
    version: _version,
    fleet: _name,
    at,
    inSync: _inSync,
    rollout,
    ...overview
  } = json("status.json");
  const made = await createFleet(aws, []);
  const fleet = { ...made.fleet, name: "platform", clock: fakeClock(at) };
  async function restore(items: any[]) {
    for (const Item of items)
      await table.send(new PutItemCommand({ TableName: fleet.table, Item }));
  }
  const filesUnder = (prefix: string) =>
    filesIn(`bucket/${prefix}`).map((name) => `${prefix}/${name}`);
  const keys = [
    "deployment.json",
    "rollout.json",
    ...filesUnder("releases"),
    ...filesUnder("candidates"),
  ];
  for (const key of keys) await writeFile(fleet, key, bytes(`bucket/${key}`));
  await restore(json("table.json"));

  test("has its files read whole", async () => {
    const deployment = (await readDeployment(fleet))!;
    const { index, stackValues } = json(`bucket/releases/${deployment.release}.json`);
    const candidate = text(`bucket/${filesUnder("candidates")[0]}`);

    const { version: _stored, ...wiring } = json("bucket/deployment.json");
    const release = await loadRelease(fleet, deployment.release);
    const planned = await loadCandidate(fleet, hash("sha256", candidate));

    expect(deployment).toMatchObject(wiring);
    expect(encodeState(await readState(fleet))).toMatchObject(json("bucket/rollout.json"));
    expect(release).toMatchObject({ id: deployment.release, stackValues });
    if (index.version === 1) {
      expectSplitWhole(index, { ...deployment, index: release.index });
      expectSplitWhole(JSON.parse(JSON.parse(candidate).index), planned);
    } else {
      const { version: _planned, files: _files, ...build } = JSON.parse(candidate);
      expect(release.index).toMatchObject(index);
      expect(planned).toMatchObject(build);
    }
  });

  test("shows all that its own `trueup status --json` showed, and keeps its approval", async () => {
    const deployment = (await readDeployment(fleet))!;

    const read = await readOverview(fleet, deployment);
    const progress = await readProgress(fleet, deployment);

    expect({
      ...read,
      deferrals: progress.deferrals,
      clusters: read.clusters.map(clusterJson),
      suspensions: read.suspensions.map(unitAsBundle),
    }).toMatchObject(overview);
    // The summary is a sentence for people, whose wording may change.
    expect(progressJson(progress)).toMatchObject({ ...rollout, summary: expect.any(String) });
    expect(await readApprovals(fleet, overview.clusters[0].id)).toMatchObject([
      { request: { id: expect.any(String) } },
    ]);
  });

  // Most readers of these take an item that they cannot parse for none, so only this would tell.
  test("has each of the other items of its table read", async () => {
    const unread: string[] = [];
    for (const { pk, sk, data } of json("table.json")) {
      const [kind, name] = pk.S.split("#");
      const read = await readers[kind]?.(fleet, { pk: pk.S, name, sk: sk.S, data: data?.S });
      if (kind in readers ? !read : !readElsewhere.includes(kind)) unread.push(`${pk.S} ${sk.S}`);
    }

    expect(unread).toEqual([]);
  });

  test.runIf(filesIn("").includes("registered-cluster.json"))(
    "knows a registered cluster again, by its id and what was seen of it",
    async () => {
      const item = json("registered-cluster.json");
      const { cluster } = parseItem(fleet, clusterAddress("").format, item)!;

      expect(cluster).toMatchObject(JSON.parse(item.data.S).cluster);
      expect([clusterId(cluster), cluster.registered?.uid]).toEqual([
        item.sk.S,
        expect.any(String),
      ]);
    },
  );

  test("remembers a detachment", async () => {
    await restore(json("table-after-detach.json"));
    const [record] = await readClusters(fleet);

    expect(await readDetachStep(fleet, record!)).toBe("access");
    await restore(json("table.json").filter(({ pk }: any) => pk.S === "cluster"));
  });

  test("has an item of a newer format neither read, replaced nor deleted", async () => {
    const format = { schema: z.object({}), migrations: [], ifDamaged: "ignore" } as const;
    const key = { pk: "cluster-to-come", sk: "one" };
    await restore([
      { ...json("table.json")[0], pk: { S: key.pk }, sk: { S: key.sk }, v: { N: "999" } },
    ]);

    await expect(putItem(fleet, format, key, {})).rejects.toMatchObject(refusedAsNewer);
    await expect(deleteItem(fleet, format, key)).rejects.toMatchObject(refusedAsNewer);
    await expect(getItem(fleet, format, key)).rejects.toMatchObject(refusedAsNewer);
  });

  test("has a release of a newer format refused", async () => {
    await writeFile(
      fleet,
      "releases/later.json",
      newer(text(`bucket/${filesUnder("releases")[0]}`)),
    );

    await expect(loadRelease(fleet, "later")).rejects.toMatchObject(refusedAsNewer);
  });

  test("has a release of a newer format kept when the same one is stored again", async () => {
    const release = buildWith(configWith({ mode: "observe" }));
    const key = `releases/${await storeRelease(fleet, release, {})}.json`;
    const later = newer(String(await readFile(fleet, key)));
    await writeFile(fleet, key, later);

    await expect(storeRelease(fleet, release, {})).rejects.toMatchObject(refusedAsNewer);

    expect(String(await readFile(fleet, key))).toBe(later);
  });

  test.for(["deployment.json", "rollout.json"])(
    "refuses a deploy over a newer %s, and keeps the file",
    async (key) => {
      const later = newer(text(`bucket/${key}`));
      await writeFile(fleet, key, later);
      const [build, folder] = [buildWith(), folderWith({})];
      writeBuild(build, folder);
      const properties = {
        Build: buildId(build),
        Wiring: JSON.stringify(made.wiring),
        StackValues: {},
      };

      await expect(activate(properties, folder, made.invocation())).rejects.toMatchObject(
        refusedAsNewer,
      );

      expect(String(await readFile(fleet, key))).toBe(later);
      await writeFile(fleet, key, bytes(`bucket/${key}`));
    },
  );
});
