import { inspect } from "node:util";
import { Readable } from "node:stream";
import pMap from "p-map";
import { expect, onTestFinished, test } from "vitest";
import { startControlPlane } from "../../support/control-plane.ts";
import { fakeClock } from "../../support/clock.ts";
import { passOn, useCluster } from "../../support/cluster.ts";

const cluster = await useCluster();
const configMaps = { apiVersion: "v1", plural: "configmaps" };
const configMap = (name: string, labels = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, namespace: "default", labels },
});
const reply = (status: number, body: string, headers = {}) => ({
  status,
  headers: { "content-type": "application/json", ...headers },
  body: Readable.from([Buffer.from(body)]),
});

test("a NetworkPolicy keeps its `from`", async () => {
  const ingress = [{ from: [{ podSelector: { matchLabels: { app: "web" } } }] }];
  const apiVersion = "networking.k8s.io/v1";

  const live = await cluster.kube.apply(
    { apiVersion, plural: "networkpolicies" },
    { ...configMap("web"), apiVersion, kind: "NetworkPolicy", spec: { podSelector: {}, ingress } },
  );

  expect(live.spec).toMatchObject({ ingress });
});

test("a list whose continue token expires starts again and has each item once", async () => {
  for (const name of ["a", "b", "c"])
    await cluster.kube.create(configMaps, configMap(name, { paged: "y" }));
  let expired = 0;
  const { kube } = passOn(cluster.endpoint(), {
    through: (send) => async (request) =>
      request.path.includes("continue=") && expired++ === 0 ? reply(410, "{}") : send(request),
  });

  const items = await kube.list(configMaps, {
    labelSelector: "paged",
    pageSize: 2,
    metadataOnly: true,
  });

  expect(items.map((item) => item.metadata.name)).toEqual(["a", "b", "c"]);
  expect(kube.counts.requests).toBe(4);
});

test("a 429 is retried after its Retry-After, and a cut-off reply is retried too", async () => {
  const clock = fakeClock("2030-01-01T00:00:00Z");
  const faults = [reply(429, "{}", { "retry-after": "7" }), reply(200, '{"items":[')];
  const { kube } = passOn(cluster.endpoint(), {
    clock,
    through: (send) => async (request) => faults.shift() ?? send(request),
  });

  const found = await kube.get({ apiVersion: "v1", plural: "namespaces" }, { name: "default" });

  expect(found?.metadata.name).toBe("default");
  expect(clock.now().getUTCSeconds()).toBe(7);
});

test("a dry-run delete and a delete of another uid leave the object", async () => {
  const { metadata } = await cluster.kube.create(configMaps, configMap("stays"));

  await cluster.kube.delete(configMaps, metadata, { uid: metadata.uid, dryRun: true });
  await expect(cluster.kube.delete(configMaps, metadata, { uid: "other" })).rejects.toMatchObject({
    status: 409,
  });

  expect(await cluster.kube.get(configMaps, metadata)).toBeDefined();
});

test.for(["", ".", "..", "a/b"])("the name %j is never sent as a path", async (name) => {
  const { kube } = passOn(cluster.endpoint());

  await expect(
    kube.delete(configMaps, { namespace: "default", name }, { uid: "u" }),
  ).rejects.toMatchObject({ status: 400 });

  expect(kube.counts.requests).toBe(0);
});

test("an error does not show the value that the server quoted", async () => {
  const secret = { ...configMap("pin"), kind: "Secret", stringData: { pin: 5550002222 } };

  const error = await cluster.kube
    .apply({ apiVersion: "v1", plural: "secrets" }, secret)
    .catch((caught) => caught);

  expect(error.serverMessage).toContain("5550002222");
  expect(inspect(error) + JSON.stringify(error)).not.toContain("5550002222");
});

test("a server that the CA did not sign is refused", async () => {
  const { kube } = passOn({ ...cluster.endpoint(), tls: {} });

  await expect(kube.list(configMaps)).rejects.toMatchObject({ untrusted: true });
});

test("a watch delivers events as they come", async () => {
  const { kube } = passOn(cluster.endpoint());
  await kube.create(configMaps, configMap("watched"));
  const query = { watch: true, fieldSelector: "metadata.name=watched" };

  const first = Promise.withResolvers();

  const request = { method: "GET", path: "/api/v1/configmaps", query } as const;
  const stream = await kube.stream(request, first.resolve);

  expect(await first.promise).toMatchObject({
    type: "ADDED",
    object: { metadata: { name: "watched" } },
  });
  stream.close();
  await stream.ended.catch(() => undefined);
});

test("a stopped server is unreachable, and the same client reconnects after its restart", async () => {
  const { kube } = passOn(cluster.endpoint(), { clock: fakeClock() });
  const before = await kube.list(configMaps, { namespace: "default" });

  await cluster.stopApiServer();
  await expect(kube.list(configMaps)).rejects.toMatchObject({
    problems: [{ code: "unreachable" }],
  });
  await cluster.startApiServer();

  expect(await kube.list(configMaps, { namespace: "default" })).toEqual(before);
});

test("a request that is refused by a GOAWAY is sent again, even one that may have no retry", async () => {
  const server = await startControlPlane({ audit: false, apiServerArgs: ["--goaway-chance=0.02"] });
  onTestFinished(() => server.stop());
  const { kube } = passOn(server.endpoint());
  const read = () => kube.send<any>({ method: "GET", path: "/version", attempts: 1 });

  const replies = await pMap(Array.from({ length: 1000 }), read, { concurrency: 16 });

  expect(new Set(replies.map(({ major }) => major))).toEqual(new Set(["1"]));
});
