import { join } from "node:path";
import { dump } from "js-yaml";
import { serves } from "../../../shared/contracts/wiring.ts";
import { expect, test } from "vitest";
import { membership } from "../../../functions/dispatch/membership.ts";
import { builtInKinds } from "../../../functions/kinds.ts";
import { expiryWarnings } from "../../../shared/clusters/registered/credential.ts";
import { parseKubeconfig } from "../../../shared/clusters/registered/kubeconfig.ts";
import { asSeen, findRegistered } from "../../../shared/clusters/registered/list.ts";
import {
  authoritiesIn,
  markTwins,
  otherNameOf,
} from "../../../shared/clusters/registered/twins.ts";
import { labelsOf, matchesSelector } from "../../../shared/config/selector.ts";
import { clusterId } from "../../../shared/contracts/cluster.ts";
import { buildFleet } from "../../../shared/kind/build.ts";
import { builtInBundles } from "../../../shared/kind/built-in.ts";
import { lookupFor } from "../../../shared/variables/scopes.ts";
import { newCanary, reveals } from "../../stage/canary.ts";
import { configWith } from "../../support/config.ts";
import { clusterWith, home } from "../../support/fleet.ts";
import { configYaml, folderWith, refusalOf } from "../../support/input.ts";
import { clientCertificate, kubeconfigWith } from "../../support/kubeconfig.ts";

const canary = newCanary();
const server = `https://${canary}.invalid`;
const { user: withCertificate } = clientCertificate(100);
const yamlOf = (cluster: object = {}, user: object = { token: canary }) =>
  dump(kubeconfigWith({ server, ...cluster }, user));
const parse = (text: string) => parseKubeconfig(Buffer.from(text), "secret");

function refusal(text: string) {
  const problems = refusalOf(() => parse(text));
  expect(reveals(JSON.stringify(problems), canary)).toBe(false);
  return problems[0]!;
}

test("a kubeconfig gives the server and the credential of its current context", async () => {
  const config = kubeconfigWith({ server, "proxy-url": "" }, { token: `${canary}\n`, exec: null });
  config.users.unshift({ name: "other", user: { token: "other" } });

  for (const text of [JSON.stringify(config), `\uFEFF${dump(config).replaceAll("\n", "\r\n")}`]) {
    const { endpoint, validity } = parse(text);
    expect(endpoint).toMatchObject({ server: `${server}/`, tls: { rejectUnauthorized: true } });
    expect(await endpoint.headers()).toEqual({ authorization: `Bearer ${canary}` });
    expect(validity).toBeUndefined();
  }
});

test.for([
  ...[
    "exec",
    "auth-provider",
    "tokenFile",
    "client-certificate",
    "client-key",
    "password",
    "as",
  ].map((key) => ["user", key]),
  ...["certificate-authority", "proxy-url", "insecure-skip-tls-verify"].map((key) => [
    "cluster",
    key,
  ]),
])("a %s's %s is refused by name and line", ([part, key]) => {
  const field = { [key!]: canary };
  const text = part === "user" ? yamlOf({}, { token: canary, ...field }) : yamlOf(field);
  const line = text.split("\n").findIndex((each) => each.includes(` ${key}:`)) + 1;

  expect(refusal(text)).toMatchObject({
    where: `secret:${line}`,
    what: expect.stringMatching(`${key}.*is refused`),
  });
});

const otherKey = clientCertificate(1).user["client-key-data"];
test.for([
  ["plain HTTP", yamlOf({ server: `http://${canary}` }), "https URL"],
  ["a password in the URL", yamlOf({ server: `https://a:${canary}@host.invalid` }), "https URL"],
  ["a token in the query", yamlOf({ server: `https://host.invalid?t=${canary}` }), "https URL"],
  ["a CA that is none", yamlOf({ "certificate-authority-data": canary }), "PEM"],
  ["no credential", yamlOf({}, {}), "no whole credential"],
  ["half a pair", yamlOf({}, { "client-key-data": otherKey }), "no whole credential"],
  ["another's key", yamlOf({}, { ...withCertificate, "client-key-data": otherKey }), "not the key"],
  ["a token of two lines", yamlOf({}, { token: `${canary}\nx: y` }), "no token has"],
  ["a token as a key", yamlOf({}, { [`token:${canary}`]: "x" }), "no kubeconfig has"],
  ["a token as an alias", `${yamlOf()}x: *${canary}\n`, "valid YAML"],
  ["a tab", yamlOf().replace("  token", "\ttoken"), "Indent with spaces"],
  ["an open quote", yamlOf().replace("token: ", 'token: "'), "Close"],
  ["a lost context", yamlOf().replace("context: one", `context: ${canary}`), "names no entry"],
  ["base64", btoa(yamlOf()), "plain text"],
  ["a JSON wrapper", JSON.stringify({ kubeconfig: yamlOf() }), "plain text"],
  ["nothing", "", "plain text"],
])("%s is refused without a value being quoted", ([, text, expected]) => {
  const { what, fix } = refusal(text!);

  expect(`${what} ${fix}`).toContain(expected);
});

const dayMs = 86_400_000;
const jwt = (claims: object) => ({
  token: `e30.${Buffer.from(JSON.stringify(claims)).toString("base64url")}.c2ln`,
});
test.for([
  ["a certificate of 100 days", withCertificate, 10 * dayMs],
  ["a token of an hour", jwt({ iat: 2e9, exp: 2e9 + 3600 }), 360_000],
  ["a token of years", jwt({ iat: 1e9, exp: 2e9 }), 30 * dayMs],
  ["a token of unknown age", jwt({ exp: 2e9 }), 30 * dayMs],
] as const)("the expiry of %s is told ahead", ([, user, noticeMs]) => {
  const credential = parse(yamlOf({}, user));
  const before = (ms: number) =>
    expiryWarnings(credential, "secret", new Date(credential.validity!.until.getTime() - ms));

  expect(before(noticeMs + 1000)).toEqual([]);
  expect(before(noticeMs - 1000)).toMatchObject([{ what: expect.stringContaining("expires at") }]);
  expect(before(-1000)).toMatchObject([{ what: expect.stringContaining("expired at") }]);
});

const now = new Date("2030-01-01");
const place = { ...home, region: "registered" };
const entry = { name: "edge", kubeconfig: "edge", labels: { env: "prod" } };
const config = configWith({ registeredClusters: [entry] });
const edge = findRegistered(config, { place, recorded: [] }, now).members[0]!;

test("a cluster keeps its id until another uid is seen, and gets it back with its own", () => {
  const first = asSeen(edge, { version: "1.33", uid: "a" }, [], now);
  const recorded = [{ cluster: first }];
  const second = asSeen(first, { version: "1.34", uid: "b" }, recorded, now);

  expect(clusterId(first)).toBe(clusterId(edge));
  expect(asSeen(first, { version: "1.34" }, recorded, now)).toEqual({ ...first, version: "1.34" });
  expect(clusterId(second)).not.toBe(clusterId(first));
  expect(asSeen(second, { version: "1.33", uid: "a" }, recorded, now)).toEqual(first);
});

test("a name does not move to a cluster that is in the fleet under another", () => {
  const own = asSeen(edge, { version: "1.34", uid: "a" }, [], now);
  const other = asSeen({ ...edge, name: "other" }, { version: "1.34", uid: "b" }, [], now);

  expect(asSeen(own, { version: "1.34", uid: "b" }, [{ cluster: other }], now)).toEqual(own);
});

const seenAs = (name: string, uid: string, authority?: string) =>
  asSeen(
    { ...edge, name, arn: `registered/${name}` },
    { version: "1.34", uid, authority },
    [],
    now,
  );
const twinsIn = (...args: Parameters<typeof markTwins>) =>
  markTwins(...args).map(({ registered }) => registered!.sameAs);

test("of two names for one cluster, the one that is served already stays so, until it leaves", () => {
  const [a, b] = [seenAs("a", "same"), seenAs("b", "same")];
  const marked = markTwins([a, b], [b]);

  expect(twinsIn([a, b], [b])).toEqual([b.arn, undefined]);
  expect(twinsIn([a, b], [a])).toEqual([undefined, a.arn]);
  expect(twinsIn(marked, marked)).toEqual([b.arn, undefined]);
  expect(twinsIn([marked[0]!], [marked[0]!])).toEqual([undefined]);
  for (const recorded of [[], [a, b]])
    expect(twinsIn([a, b], recorded).filter(Boolean)).toHaveLength(1);
  expect(twinsIn([edge, seenAs("c", "own")], [{ ...edge, name: "d", arn: "d" }, a])).toEqual([
    undefined,
    undefined,
  ]);
});

test("a cluster's other name is found from either side, also while that is not yet served", () => {
  const { cert } = clientCertificate(1);
  const eks = clusterWith({ certificateAuthority: btoa(cert) });
  const [old, alias] = [seenAs("old", "same"), seenAs("alias", "same", authoritiesIn(cert)[0])];
  const [marked] = markTwins([alias], [old]);

  expect(otherNameOf(old, [old, seenAs("c", "own"), eks])).toBeUndefined();
  expect(otherNameOf(eks, [old, eks])).toBeUndefined();
  expect(otherNameOf(old, [marked!])).toBe(marked);
  expect([otherNameOf(eks, [eks, alias]), otherNameOf(alias, [eks])]).toEqual([alias, eks]);
});

test("a kubeconfig with any CA of an EKS member is a second name for that member", () => {
  const [old, current, foreign] = [1, 2, 3].map((days) => clientCertificate(days).cert);
  const eks = clusterWith({ certificateAuthority: btoa(old! + current!) });
  const withCa = (pem = "") => seenAs("edge", "a", authoritiesIn(pem)[0]);
  const alias = withCa(current!.replaceAll("\n", "\r\n"));

  expect(twinsIn([alias], [alias, eks])).toEqual([eks.arn]);
  for (const other of [withCa(foreign), withCa()])
    expect(twinsIn([other], [eks])).toEqual([undefined]);
  const own = seenAs("edge", "b");
  expect(asSeen(own, { version: "1.34", ...alias.registered }, [{ cluster: eks }], now)).toEqual(
    own,
  );
});

test("`access` never serves a registered cluster, even once the config lists none", () => {
  const role = (name: string, ...capabilities: string[]): any => ({
    name,
    selectors: [""],
    capabilities,
  });

  expect(serves(role("access", "grants-access"), edge)).toBe(false);
  expect(serves(role("bundle"), edge)).toBe(true);
  expect(serves(role("bundle"), { ...edge, registered: { kubeconfigFor: { seed: "a" } } })).toBe(
    false,
  );
});

test("a cluster that is taken off the list is excluded, not deleted", () => {
  const recorded = [{ cluster: edge }];
  const other = configWith({ registeredClusters: [{ ...entry, name: "other" }] });

  const { updates } = membership(recorded, findRegistered(other, { place, recorded }, now), now);

  expect(updates.at(-1)).toMatchObject({ cluster: edge, left: { reason: "excluded" } });
});

test("a fact of EKS is an error in a registered cluster, and selects none", () => {
  const lookup = lookupFor(config, edge, { stack: {}, ssm: {} });

  expect(lookup({ name: "tag.env" })).toBe("prod");
  for (const fact of ["arn", "region", "account", "endpoint", "vpcId"]) {
    expect(lookup({ name: `cluster.${fact}` })).toMatchObject({
      code: "missing-variable",
      fix: expect.stringContaining("!cluster.registered"),
    });
  }
  expect(matchesSelector("cluster.account", labelsOf(edge))).toBe(false);
  const pretender = clusterWith({ tags: { "cluster.registered": "true" } });
  expect(matchesSelector("cluster.registered", labelsOf(pretender))).toBe(false);
});

test("a function without a kubeconfig for a cluster gets no built-in bundle there", () => {
  const registeredClusters = [{ name: "edge", kubeconfigFor: { bundle: "a", heartbeat: "b" } }];
  const bundles = builtInBundles(builtInKinds, configWith({ registeredClusters, seed: {} }));
  const namesIn = (cluster: typeof edge) =>
    bundles
      .filter(({ clusters }) => clusters.some((each) => matchesSelector(each, labelsOf(cluster))))
      .map(({ name }) => name);

  expect(namesIn(edge)).toEqual(["trueup-heartbeat"]);
  expect(namesIn(clusterWith({ name: "edge" }))).toContain("trueup-seed");
});

test.for([
  ["{name: a}", "has no `kubeconfig`"],
  ["{name: a, kubeconfig: ./a.yaml}", "name of a secret"],
  ["{name: a, kubeconfig: a}, {name: a, kubeconfig: b}", 'repeats "a"'],
  ["{name: a, kubeconfig: a}, {name: b, kubeconfig: a}", "shares a secret"],
  ["{name: a, kubeconfig: a, labels: {cluster.name: b}}", "must not begin"],
  ["{name: a, kubeconfigFor: {sead: a}}", "no function of this name"],
  ["{name: a, kubeconfigFor: {seed: a}}", "turned off"],
  ["{name: a, kubeconfigFor: {access: a}}", "only EKS"],
])("the config refuses %s", ([entries, expected]) => {
  const folder = folderWith({ "trueup.yaml": configYaml(`registeredClusters: [${entries}]`) });

  const problems = refusalOf(() => buildFleet(join(folder, "trueup.yaml"), builtInKinds));

  expect(problems).toMatchObject([
    { where: expect.stringMatching(/yaml:4$/), what: expect.stringContaining(expected!) },
  ]);
});

const regional = '["${trueup.cluster.region}-5xx"]';
const buildWith = (rollout: string, entry = "kubeconfig: a") => {
  const yaml = `registeredClusters: [{name: edge, labels: {env: edge}, ${entry}}]\nrollout: {${rollout}}`;
  const folder = folderWith({ "trueup.yaml": configYaml(yaml) });
  return buildFleet(join(folder, "trueup.yaml"), builtInKinds);
};

test.for([
  `alarms: ${regional}`,
  `alarms: ${regional}, waves: [{name: a, clusters: env=edge}]`,
  `alarms: ${regional}, waves: [{name: a, count: 1, alarms: []}]`,
  `waves: [{name: a, percent: 50}, {name: b, clusters: env=edge, alarms: ${regional}}]`,
  'alarms: ["${trueup.tag.team}"]',
])("an alarm that has no name in a registered cluster is refused: %s", (rollout) => {
  expect(refusalOf(() => buildWith(rollout))).toMatchObject([
    {
      code: "missing-variable",
      where: expect.stringMatching(/yaml:5$/),
      what: expect.stringContaining("cluster edge"),
    },
  ]);
});

test.for([
  ['alarms: ["${trueup.cluster.name}-${trueup.cluster.version}-${trueup.tag.env}"]'],
  [`alarms: ${regional}, waves: [{name: a, clusters: cluster.registered, alarms: []}]`],
  [`waves: [{name: a, clusters: "!cluster.registered", alarms: ${regional}}]`],
  [`alarms: ${regional}`, "kubeconfigFor: {heartbeat: a}"],
  [`alarms: ${regional}`, "kubeconfig: a, enabled: false"],
])("an alarm that has a name wherever it counts is accepted: %s %s", ([rollout, entry]) => {
  expect(buildWith(rollout!, entry).warnings).toEqual([]);
});
