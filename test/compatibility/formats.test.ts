import { hash } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { bundleJson } from "../../cli/cluster/report.ts";
import { planEntry } from "../../functions/access/decision.ts";
import { nodeEntry } from "../../functions/access/entries.ts";
import {
  refuseNewerDrain,
  refuseNewerLaunch,
  refuseNewerTags,
} from "../../functions/machine/formats.ts";
import { openJournal } from "../../functions/secret/journal.ts";
import { resultLabel } from "../../functions/os-config/result-secret.ts";
import { bundleOf, managedSecretsOf } from "../../functions/secret/managed-secret.ts";
import { sections } from "../../functions/secret/settings.ts";
import { findRestarts } from "../../functions/secret/workloads.ts";
import { parseWatchEvent } from "../../functions/watch/event.ts";
import { bundleSettings } from "../../shared/config/bundle-settings.ts";
import { splitIndexOfVersion1 } from "../../shared/release/version-1.ts";
import { parseLocator } from "../../shared/store/fleet.ts";
import { parseAwsEvent } from "../../shared/contracts/aws-event.ts";
import { parseDispatchMessage, parseWorkMessage } from "../../shared/contracts/messages.ts";
import { answerIn, parseQuestion } from "../../shared/inspection/questions.ts";
import { instanceTags, tagOf } from "../../functions/machine/tags.ts";
import type { Kube } from "../../shared/kube/client.ts";
import { parseIndex, parseObjectFile } from "../../shared/release/format.ts";
import { parseRolloutMessage } from "../../shared/contracts/rollout-message.ts";
import { readLedgers } from "../../shared/sync/ledger/store.ts";
import { catalogOf } from "../../shared/sync/observe/catalog.ts";
import { observeObject } from "../../shared/sync/observe/observed.ts";
import { desiredObjectsOf } from "../../shared/sync/observe/desired.ts";
import { hookRunAnnotation, stampAnnotation } from "../../shared/manifest/annotations.ts";
import { pinSchema } from "../../functions/addon/versions.ts";
import { ownerTags } from "../../shared/eks/ownership.ts";
import { parseStored } from "../../shared/stored.ts";
import { upgradeReportIn } from "../../shared/contracts/upgrade.ts";
import { encodeState, storedStateSchema } from "../../shared/rollout/state-format.ts";
import { refusalOf } from "../support/input.ts";
import { derivedValues } from "./derived.ts";
import { newer, refusedAsNewer, samples } from "./samples.ts";
import { expectSplitWhole } from "./version-1.ts";

/** A cluster that holds only these objects, and cannot be written. */
const holding = (...objects: any[]) =>
  ({
    manager: objects[0].metadata.labels?.["trueup.dev/ledger"],
    get: async () => objects[0],
    list: async () => objects,
  }) as unknown as Kube;

const unzipped = (...base64: string[]) =>
  JSON.parse(
    gunzipSync(Buffer.concat(base64.map((each) => Buffer.from(each, "base64")))).toString(),
  );

const lookout = { manager: "trueup", takeOver: [], now: new Date() };

function expectReadWhole(parse: (text: string) => unknown, text: string) {
  expect(parse(text)).toMatchObject(JSON.parse(text));
  expect(refusalOf(() => parse(newer(text)))).toMatchObject(refusedAsNewer.problems);
}

describe.for(samples)("of $release, read whole and refused if newer:", (sample) => {
  const { bytes, text, json, filesIn } = sample;

  test("the locator", () => {
    expectReadWhole((each) => parseLocator("locator", each), text("locator.json"));
  });

  test("queue messages", () => {
    const parsers: Record<string, (body: string) => unknown> = {
      dispatch: parseDispatchMessage,
      rollout: parseRolloutMessage,
    };
    expect(json("messages.json")).not.toHaveLength(0);
    for (const { to, body } of json("messages.json")) {
      // The format of an event is AWS's, and has no version of ours.
      if ("detail-type" in JSON.parse(body)) expect(parseAwsEvent(JSON.parse(body))).toBeDefined();
      else expectReadWhole(parsers[to] ?? parseWorkMessage, body);
    }
  });

  test.runIf(filesIn("").includes("upgrade"))("an upgrade in the middle of a step", () => {
    const parse = (each: string) => encodeState(parseStored("state", storedStateSchema, each));
    const conditions = json("upgrade/conditions.json");

    expectReadWhole(parse, text("upgrade/rollout.json"));
    expect(upgradeReportIn({ state: "converged", conditions } as any)).toMatchObject({
      ...conditions[0].details,
      permit: { outcome: "running" },
    });
  });

  test("invocations of watch and inspect", () => {
    const { watch, inspect } = json("invocations.json");

    expect(watch.some(({ event }: any) => "share" in event)).toBe(true);
    expect(new Set(inspect.map(({ event }: any) => event.question))).toEqual(
      new Set(["doctor", "plan", ...(sample.release === "0.1.0" ? [] : ["diff", "readiness"])]),
    );
    for (const { event } of watch) {
      expectReadWhole((each) => parseWatchEvent(JSON.parse(each)), JSON.stringify(event));
    }
    for (const { event } of inspect) {
      expectReadWhole((each) => parseQuestion(JSON.parse(each)), JSON.stringify(event));
    }
  });

  test("the replies of inspect", () => {
    const { inspect } = json("invocations.json");
    const read = (reply: object): any => answerIn(JSON.stringify(reply));
    const answerTo = (question: string) =>
      inspect.find(({ event, result }: any) => event.question === question && result.answer).result;
    const refused = inspect.find(({ result }: any) => result.problems).result;

    expect(read(answerTo("doctor"))).toEqual(unzipped(answerTo("doctor").answer));
    expect(read(answerTo("plan")).bundles.map(bundleJson)).toMatchObject(
      json("plan.json").clusters[0].bundles,
    );
    expect(refusalOf(() => read(refused))).toEqual(refused.problems);
    for (const { result } of inspect) {
      expect(refusalOf(() => answerIn(newer(JSON.stringify(result))))).toMatchObject(
        refusedAsNewer.problems,
      );
    }
  });

  test.for(filesIn("bucket/releases"))("the index of release %s", (name) => {
    const { index } = json(`bucket/releases/${name}`);
    if (index.version > 1) return expectReadWhole(parseIndex, JSON.stringify(index));
    expectSplitWhole(index, splitIndexOfVersion1(index, name));
  });

  test.for(filesIn("bucket/objects"))("object file %#", (name) => {
    const file = bytes(`bucket/objects/${name}`);
    const content = gunzipSync(file).toString();
    const parseNewer = () =>
      parseObjectFile(gzipSync(newer(content)), hash("sha256", newer(content)));

    expect(parseObjectFile(file, name.replace(".json.gz", ""))).toEqual(
      JSON.parse(content).manifests,
    );
    expect(refusalOf(parseNewer)).toMatchObject(refusedAsNewer.problems);
  });

  test.for<any>(json("cluster/ledgers.json"))("the ledger $metadata.name", async (secret) => {
    const written = unzipped(secret.data.ledger);
    const annotations = { ...secret.metadata.annotations, "trueup.dev/format": "999" };
    const later = { ...secret, metadata: { ...secret.metadata, annotations } };

    const [ledger] = await readLedgers(holding(secret), "trueup-system");
    const [refused] = await readLedgers(holding(later), "trueup-system");

    expect(ledger).toMatchObject({ owner: { fleet: "platform" }, contents: written });
    expect(ledger!.sequence).toBeGreaterThan(0);
    expect([refused!.newerVersion, refused!.contents]).toEqual([999, undefined]);
  });

  test("a ledger in parts, with every field of an entry", async () => {
    const stored: any[] = json("ledger-in-parts.json");
    const head = stored.find(({ metadata }) => metadata.annotations["trueup.dev/parts"]);
    const parts = head.metadata.annotations["trueup.dev/parts"]
      .split(",")
      .map((name: string) => stored.find(({ metadata }) => metadata.name === name));

    const ledgers = await readLedgers(holding(...stored), "large");
    const [cutShort] = await readLedgers(holding(head), "large");

    expect(ledgers).toMatchObject([
      { contents: unzipped(...[head, ...parts].map(({ data }) => data.ledger)) },
    ]);
    expect(cutShort!.contents).toBeUndefined();
  });

  test("the ledger of a failed Job and of an unfinished recreation", async () => {
    const secret = json("applied/ledger.json");

    const [ledger] = await readLedgers(holding(secret), "trueup-system");

    expect(ledger).toMatchObject({
      owner: { bundle: "app" },
      contents: unzipped(secret.data.ledger),
    });
    expect(ledger!.owner.fleet).toBeUndefined();
    expect(ledger!.contents!.entries).toEqual(
      expect.arrayContaining([
        expect.objectContaining({ kind: "Job", failure: expect.any(String) }),
        expect.objectContaining({ kind: "Deployment", intent: true, replicas: 3 }),
      ]),
    );
  });

  test("the launch record and the tags of an instance", () => {
    const { launch } = json("cluster/machine.json").status.providerStatus;
    const format = tagOf({ Tags: json("instance-tags.json") }, instanceTags.format);
    const refused = expect.objectContaining({
      problems: [expect.objectContaining({ code: "newer-format" })],
    });

    expect([launch.version, format]).not.toContain(undefined);
    expect(() => refuseNewerLaunch(launch)).not.toThrow();
    expect(() => refuseNewerTags("i-1", format)).not.toThrow();
    expect(() => refuseNewerLaunch({ ...launch, version: 999 })).toThrow(refused);
    expect(() => refuseNewerTags("i-1", "999")).toThrow(refused);
  });

  test("the journal of restarts", async () => {
    const stored = json("cluster/journal.json");
    const later = { ...stored, data: { journal: newer(stored.data.journal) } };

    const { notes } = await openJournal(holding(stored), "platform");

    expect(notes.size).toBeGreaterThan(0);
    expect(Object.fromEntries(notes)).toMatchObject(JSON.parse(stored.data.journal).notes);
    await expect(openJournal(holding(later), "platform")).rejects.toMatchObject(refusedAsNewer);
  });
});

describe.for(samples)("what $release made is still known as ours:", ({ json, text, filesIn }) => {
  test("an object, by its stamp and the mark in its ledger", async () => {
    const object = json("cluster/object.json");
    const identity = { group: "", kind: "ConfigMap", namespace: "default", name: "sample" };
    const ledgers = await Promise.all(
      json("cluster/ledgers.json").map((each: object) => readLedgers(holding(each), "")),
    );
    const entry = ledgers
      .flat()
      .flatMap(({ contents }) => contents.entries)
      .find(({ uid }) => uid === object.metadata.uid);

    const seen = observeObject(identity, object, lookout);

    expect(seen.stamp).toMatchObject(JSON.parse(object.metadata.annotations[stampAnnotation]));
    expect(seen.observedHash).toBe(entry.mark);
  });

  test("a Job that is made once, by the hash in its stamp", () => {
    const manifests = [{ object: json("applied/job-manifest.json"), source: "sample" }];
    const bundle = { name: "app", settings: bundleSettings.parse({}), manifests };
    const [target] = desiredObjectsOf(bundle, catalogOf([], []));

    const seen = observeObject(target!.identity, json("applied/job.json"), lookout);

    expect(seen.stamp).toMatchObject({ bundle: "app", madeFrom: target!.hash });
  });

  test("Secrets, Helm hooks and Compute Engine instances, by what is derived for them", () => {
    expect(derivedValues()).toMatchObject(json("derived.json"));
  });

  test("an access entry, by its tags", () => {
    const steps = json("access-entry-tags.json").map(
      (tags: Record<string, string>) =>
        planEntry("platform", undefined, { ...nodeEntry, type: "STANDARD", tags }).kind,
    );

    expect(new Set(steps)).toEqual(new Set(["delete"]));
  });

  test.runIf(filesIn("").includes("eks-resource-tags.json"))(
    "EKS resources, by their tags, and their pinned versions",
    () => {
      const owners = json("eks-resource-tags.json").map(
        (tags: any) => `${tags[ownerTags.fleet]} ${tags[ownerTags.unit]}`,
      );

      expect(owners).toEqual(
        ["addon/eks-pod-identity-agent", "podIdentity/sample", "accessEntry/sample"].map(
          (unit) => `platform ${unit}`,
        ),
      );
      expectReadWhole(
        (each) => parseStored("pin", pinSchema, each),
        text("bucket/kinds/addon/versions/first/eks-pod-identity-agent/1.34/default.json"),
      );
    },
  );

  describe.runIf(filesIn("").includes("marks"))("by a mark on it,", () => {
    test("a hook's Job that is under way", async () => {
      const [ledger] = await readLedgers(holding(json("marks/hook-ledger.json")), "");
      const { annotations } = json("marks/hook-job.json").metadata;

      expect(annotations[hookRunAnnotation]).toContain(ledger!.contents!.hookRun!.id);
    });

    test("a synced Secret and one of user data", () => {
      const all = json("marks/secrets.json").map(({ metadata }: any) => metadata);
      const [entry] = sections.secrets.parse([
        { name: "sample", namespaces: ["nodes"], data: [{ from: "sample" }] },
      ]);
      const { manifests } = bundleOf(managedSecretsOf(entry!)[0]!, { source: "", data: {} });

      expect(Object.keys(all.find(({ name }: any) => name === "sample").annotations)).toEqual(
        expect.arrayContaining(Object.keys(manifests[0]!.object.metadata.annotations!)),
      );
      expect(all.filter(({ labels = {} }) => resultLabel in labels)).not.toEqual([]);
    });

    test("a workload that has been restarted for a Secret", async () => {
      const workload = json("marks/restarted.json");
      const [at] = Object.values<string>(workload.spec.template.metadata.annotations);
      const kube: any = {
        scan: async ({ plural }: any, _options: object, pick: any) => ({
          items: plural === "deployments" ? [pick(workload)].flat().filter(Boolean) : [],
        }),
      };
      const owedFor = (time = "") => findRestarts(kube, "nodes", new Map([["sample", time]]));

      expect([await owedFor(at), await owedFor("later")]).toMatchObject([[], [{}]]);
    });

    test("a drain", () => {
      const drain = json("marks/drain.json");

      expect(drain.podUids).toHaveLength(1);
      expect(() => refuseNewerDrain(drain)).not.toThrow();
      expect(() => refuseNewerDrain({ ...drain, version: 999 })).toThrow(/drain record/);
    });
  });

  test("an instance, by its tags", () => {
    const instance = { Tags: json("instance-tags.json") };
    const read = Object.entries(instanceTags).map(([name, key]) => [name, tagOf(instance, key)]);

    expect(Object.fromEntries(read)).toMatchObject({
      format: "1",
      launchedBy: "platform",
      cluster: expect.stringMatching(/:cluster\/prod$/),
      machine: "nodes/worker-1",
      machineUid: json("cluster/machine.json").metadata.uid,
    });
  });
});
