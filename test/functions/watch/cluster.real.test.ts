import { once } from "node:events";
import net from "node:net";
import { Readable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { watchCluster } from "../../../functions/watch/cluster/cluster.ts";
import { fleetListLimiter } from "../../../functions/watch/cluster/limiter.ts";
import { watch } from "../../../functions/watch/definition.ts";
import { systemClock } from "../../../shared/clock.ts";
import type { Interest } from "../../../shared/contracts/wiring.ts";
import { lastAppliedAnnotation } from "../../../shared/kube/client.ts";
import { openTransport } from "../../../shared/kube/transport.ts";
import { type PassOptions, passOn, useCluster } from "../../support/cluster.ts";
import { failing } from "../../support/interference.ts";
import { grant, installCrd, standInCrd } from "../../support/kinds.ts";
import * as make from "../../support/objects.ts";
import { eventually, resourceOf, sceneOn } from "../../support/scene.ts";

const cluster = await useCluster({ audit: false });
await grant(cluster, "watchers", watch, { watch: {} });

interface Options extends Pick<PassOptions, "through"> {
  readonly name?: string;
  readonly server?: string;
  readonly probeMs?: number;
}

/** A watcher with only its own RBAC, until the test ends. */
function watching(fleet: string, interests: Interest[], options: Options = {}) {
  const { name = "bundle", server = cluster.server, through = (send) => send } = options;
  const logged: { message: string; fields?: any }[] = [];
  const note = (message: string, fields?: object) => void logged.push({ message, fields });
  const seen = { connections: 0, watches: [] as string[] };
  const running = watchCluster({
    fleet,
    clock: systemClock,
    probeMs: options.probeMs,
    log: { info: note, warn: note },
    listLimiter: fleetListLimiter(),
    listeners: interests.map((interest) => ({ name, interest, enqueue: async () => {} })),
    connect() {
      seen.connections += 1;
      const transport = openTransport({ ...cluster.endpoint("watchers"), server });
      const send = through(async (request) => {
        const response = await transport.send(request);
        const isWatch = request.path.includes("watch=true") && response.status === 200;
        if (isWatch) seen.watches.push(request.path);
        return response;
      });
      return { ...transport, send };
    },
  });
  onTestFinished(() => running.stop());
  const enqueued = () => logged.filter(({ message }) => message === "pass enqueued");
  const named = (): string[] =>
    enqueued().flatMap(({ fields }) => fields.objects.map((key: string) => key.split("/").at(-1)));
  return {
    running,
    logged,
    seen,
    enqueued,
    named,
    untilWatches: (count: number) =>
      eventually(() => expect(seen.watches.length).toBeGreaterThanOrEqual(count)),
    untilNamed: (object: string) => eventually(() => expect(named()).toContain(object)),
  };
}

const sentinel = make.configMap("sentinel");
const edited = { data: { mode: "edited" } };

/** A synced bundle that has a sentinel, and its watcher. */
async function watchedBundle(objects: any[], options: Options & { settings?: object } = {}) {
  const scene = await sceneOn(cluster);
  const sync = (wanted: any[], settings = options.settings) =>
    scene.sync([...wanted, sentinel], { planned: false, settings });
  const start = () => watching(scene.name, [{ ledgerNamespace: scene.ledgerNamespace }], options);
  await sync(objects);
  const watcher = start();
  await watcher.untilWatches(new Set([sentinel, ...objects].map(({ kind }) => kind)).size + 1);
  /** Edits the sentinel and waits for it. Its message includes every earlier pending object. */
  async function namedSoFar() {
    await scene.edit(sentinel, edited);
    await watcher.untilNamed("sentinel");
    return watcher.named().filter((name) => name !== "sentinel");
  }
  return { ...scene, ...watcher, sync, start, namedSoFar };
}

describe("managed objects", () => {
  const map = make.configMap("map");
  const web = make.deployment("web");

  test.for([
    { change: "a changed value", patch: edited },
    { change: "an added key", patch: { data: { extra: "1" } } },
    { change: "a removed key", patch: { data: { mode: null } } },
    { change: "our label removed", patch: { metadata: { labels: null } } },
    { change: "a deletion", patch: undefined },
  ])("$change enqueues a pass", async ({ patch }) => {
    const scene = await watchedBundle([map]);

    await (patch ? scene.edit(map, patch) : scene.remove(map));
    await scene.untilNamed("map");

    expect(scene.enqueued()).toMatchObject([{ fields: { function: "bundle", cause: "event" } }]);
  });

  test("our own creates, updates and prunes, status churn and controllers' additions enqueue nothing", async () => {
    const scene = await watchedBundle([map, web, make.configMap("old")]);

    await scene.sync([make.configMap("map", { mode: "two" }), web, make.configMap("new")]);
    for (let replicas = 1; replicas <= 20; replicas += 1) {
      await scene.edit(web, { status: { replicas } }, "kube-controller-manager", "status");
    }
    await scene.edit(map, { metadata: { annotations: { seen: "yes" } } }, "some-operator");

    expect(await scene.namedSoFar()).toEqual([]);
  });

  test("a repair enqueues no further pass", async () => {
    const scene = await watchedBundle([web]);
    await scene.edit(web, { spec: { paused: true } });
    await scene.untilNamed("web");

    expect((await scene.sync([web])).states).toMatchObject({ "Deployment web": "updated" });

    expect(await scene.namedSoFar()).toEqual(["web"]);
  });

  test("drift that stays enqueues one pass, however often the ledger is written", async () => {
    const scene = await watchedBundle([map]);
    await scene.edit(map, { metadata: { finalizers: ["example.com/stuck"] } }, "some-operator");
    await scene.remove(map);
    await scene.untilNamed("map");

    for (const mode of ["one", "two", "three"]) {
      const { states } = await scene.sync([map, make.configMap("other", { mode })]);
      expect(states).toMatchObject({ "ConfigMap map": "waiting" });
    }

    expect(await scene.namedSoFar()).toEqual(["map"]);
  });

  test("a held object enqueues a pass only when the hold is lifted", async () => {
    const scene = await watchedBundle([map]);
    const hold = (value: string | null) => ({
      metadata: { annotations: { "trueup.dev/hold": value } },
    });

    await scene.edit(map, hold("1h"), "on-call-tool");
    await scene.edit(map, edited);
    expect(await scene.namedSoFar()).toEqual([]);

    await scene.edit(map, hold(null), "on-call-tool");
    await scene.untilNamed("map");
  });

  test("a new watcher finds what changed while nobody watched, and nothing else", async () => {
    const gone = make.configMap("gone");
    const settings = { takeOver: ["lens"] };
    // A pass reads a custom object whole and a watcher only its metadata, in another order of keys.
    const custom = make.object("same.example.com/v1", "Widget", "custom", { spec: { size: 1 } });
    await installCrd(cluster, standInCrd(custom.apiVersion, "Widget", "Namespaced"));
    const scene = await watchedBundle([map, gone, make.configMap("same"), custom], { settings });
    scene.running.stop();
    await scene.edit(map, { data: { extra: "1" } }, "lens");
    await scene.remove(gone);

    const successor = scene.start();
    await successor.untilNamed("map");
    await successor.untilWatches(3);
    await scene.edit(sentinel, edited);
    await successor.untilNamed("sentinel");

    expect(successor.named().sort()).toEqual(["gone", "map", "sentinel"]);
    expect(successor.enqueued()[0]).toMatchObject({ fields: { cause: "sweep" } });
  });

  test("a kind and a manager that a release adds are watched from then on", async () => {
    const scene = await watchedBundle([]);
    const objects = [make.widgetCrd(scene.group), make.widget(scene.group, "dial"), map];

    await scene.sync(objects, { takeOver: ["lens"] });
    await scene.untilWatches(5);
    await scene.edit(objects[1], { spec: { size: 2 } });
    await scene.edit(map, { data: { extra: "1" } }, "lens");

    await scene.untilNamed("dial");
    await scene.untilNamed("map");
  });

  test("a deleted ledger enqueues a pass, and another fleet's objects do not", async () => {
    const scene = await watchedBundle([]);
    const other = await sceneOn(cluster);
    await other.sync([map], { planned: false, ledgerNamespace: scene.ledgerNamespace });
    await other.edit(map, edited);

    const name = `trueup.${scene.name}.app`;
    await scene.remove(make.secret(name, {}, { metadata: { namespace: scene.ledgerNamespace } }));
    await scene.untilNamed(`ledger ${name}`);

    expect(scene.named()).toHaveLength(1);
  });

  test("a Secret is watched for its own function, and no value is logged", async () => {
    const scene = await sceneOn(cluster);
    const login = make.secret("login", { password: "first-canary" });
    await scene.sync([login], { planned: false, manager: "trueup-secret" });
    const { ledgerNamespace } = scene;
    const watcher = watching(scene.name, [{ ledgerNamespace }], { name: "secret" });
    await watcher.untilWatches(2);

    const metadata = { annotations: { [lastAppliedAnnotation]: "second-canary" } };
    await scene.edit(login, { metadata, stringData: { password: "second-canary" } });
    await watcher.untilNamed("login");

    expect(watcher.enqueued()).toMatchObject([{ fields: { function: "secret" } }]);
    expect(JSON.stringify(watcher.logged)).not.toContain("canary");
  });
});

describe("a controller's own kind", async () => {
  const apiVersion = "example.com/v1";
  await installCrd(cluster, standInCrd(apiVersion, "Widget", "Namespaced"));
  const widget = (name: string) => make.object(apiVersion, "Widget", name, { spec: { size: 1 } });
  const operation = (value: string | null) => ({
    metadata: { annotations: { "gardener.cloud/operation": value } },
  });
  const watchWidgets = (resource = resourceOf(widget(""))) =>
    watching("test", [{ resource }], { name: "machine" });

  test("others' changes enqueue a pass, and the controller's own do not", async () => {
    const scene = await sceneOn(cluster);
    const watcher = watchWidgets();
    await watcher.untilWatches(1);
    const one = widget("one");
    const own = (patch: object, subresource?: string) =>
      scene.edit(one, patch, "trueup-machine", subresource);
    async function expectPass(action: Promise<unknown>) {
      await action;
      await watcher.untilNamed("one");
      watcher.logged.length = 0;
    }

    await expectPass(scene.create(one));
    await expectPass(scene.edit(one, operation("reconcile")));
    await own(operation(null));
    await own({ metadata: { finalizers: ["example.com/ours"], labels: { zone: "a" } } });
    await own({ spec: { providerID: "aws:///i-1" } });
    await own({ status: { phase: "Running" } }, "status");
    await scene.create(widget("two"));
    await watcher.untilNamed("two");
    expect(watcher.named()).toEqual(["two"]);

    await expectPass(scene.edit(one, { spec: { size: 2 } }));
    await expectPass(scene.remove(one));
    await own({ metadata: { finalizers: null } });
    await scene.remove(widget("two"));
    await watcher.untilNamed("two");
    expect(watcher.named()).toEqual(["two"]);
  });

  test("a kind is watched once its CRD arrives", async () => {
    const scene = await sceneOn(cluster);
    const late = make.object("late.example.com/v1", "Widget", "late");
    const watcher = watchWidgets(resourceOf(late));
    await eventually(() => expect(watcher.running.isFailing()).toBe(true));

    await installCrd(cluster, standInCrd(late.apiVersion, "Widget", "Namespaced"));
    await scene.create(late);

    await watcher.untilNamed("late");
    await eventually(() => expect(watcher.running.isFailing()).toBe(false));
  });

  test("more watches than one connection allows all start, on one further connection", async () => {
    const interests = Array(130).fill({ resource: { apiVersion: "v1", plural: "limitranges" } });

    const watcher = watching("test", interests);
    await watcher.untilWatches(130);

    expect(watcher.seen.connections).toBe(2);
  });
});

describe("failures", () => {
  const map = make.configMap("map");

  test("after 410 Gone it lists again, and finds what it missed", async () => {
    const expiry = Promise.withResolvers<void>();
    async function* expired() {
      await expiry.promise;
      yield `${JSON.stringify({ type: "ERROR", object: { kind: "Status", code: 410 } })}\n`;
    }
    let first = true;
    const scene = await watchedBundle([map], {
      through: (send) => async (request) => {
        const response = await send(request);
        if (!first || !/configmaps.*watch=true/.test(request.path)) return response;
        first = false;
        response.body.destroy();
        return { ...response, body: Readable.from(expired()) };
      },
    });

    await scene.edit(map, edited);
    expiry.resolve();

    await scene.untilNamed("map");
  });

  test("a token that has expired is replaced along with its connection", async () => {
    let expiredSend: unknown;
    let latestSend: unknown;
    const scene = await watchedBundle([map], {
      probeMs: 500,
      through(send) {
        latestSend = send;
        return (request) => (send === expiredSend ? failing(/./, 401)(send) : send)(request);
      },
    });

    expiredSend = latestSend;
    await eventually(() => expect(latestSend).not.toBe(expiredSend));
    await scene.edit(map, edited);

    await scene.untilNamed("map");
  });

  test("a connection that dies silently is replaced", async () => {
    const sockets: net.Socket[] = [];
    const proxy = net.createServer((client) => {
      const upstream = net.connect(Number(new URL(cluster.server).port), "127.0.0.1");
      for (const socket of [client, upstream]) sockets.push(socket.on("error", () => {}));
      client.pipe(upstream).pipe(client);
    });
    await once(proxy.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => {
      proxy.close();
      for (const socket of sockets) socket.destroy();
    });
    const server = `https://127.0.0.1:${(proxy.address() as net.AddressInfo).port}`;
    const scene = await watchedBundle([map], { server, probeMs: 500 });

    for (const socket of sockets) socket.unpipe().pause();
    await scene.edit(map, edited);

    await scene.untilNamed("map");
    expect(scene.logged).toContainEqual(expect.objectContaining({ message: "watch failed" }));
  });

  test("it survives a restart of the API server without a needless pass", async () => {
    const scene = await watchedBundle([map, make.deployment("web")]);

    await cluster.stopApiServer();
    await eventually(() => expect(scene.running.isFailing()).toBe(true));
    await cluster.startApiServer();
    await scene.edit(map, edited);
    await scene.untilNamed("map");

    expect(scene.named()).toEqual(["map"]);
  });
});

test("its role can neither write nor get", async () => {
  const { kube } = passOn(cluster.endpoint("watchers"));
  const map = make.configMap("map", {}, { metadata: { namespace: "default" } });
  const forbidden = { status: 403 };

  await expect(kube.create(resourceOf(map), map)).rejects.toMatchObject(forbidden);
  await expect(kube.get(resourceOf(map), map.metadata)).rejects.toMatchObject(forbidden);
});
