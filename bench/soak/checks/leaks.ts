import { gunzipSync } from "node:zlib";
import { valueAt } from "../../../shared/json.ts";
import { ledgerLabel } from "../../../shared/sync/ledger/store.ts";
import { reveals } from "../../../test/stage/canary.ts";
import type { Notification } from "../../../test/stage/stage.ts";
import { osConfigs } from "../../../shared/kube/gardener.ts";
import { namespace } from "../release/names.ts";
import { kinds } from "../release/objects.ts";
import type { Site, World } from "../world/world.ts";
import type { Check } from "./check.ts";

/** How every token for a cluster begins. */
const tokenPrefix = "k8s-aws-v1.aHR0cHM6";

function inflated(ledger: unknown): string {
  const bytes = Buffer.from(String(valueAt(ledger, "data", "ledger")), "base64");
  try {
    return gunzipSync(bytes).toString();
  } catch {
    return bytes.toString();
  }
}

async function placesIn(world: World, { name, apiServer }: Site): Promise<[string, unknown][]> {
  const { kube } = apiServer;
  const events = { apiVersion: "v1", plural: "events" };
  const ofNodes = name === world.prod.name ? [kinds.Machine, osConfigs] : [];
  const places = {
    ledgers: (await kube.list(kinds.Secret, { labelSelector: ledgerLabel })).map(inflated),
    "Secrets' metadata": (await kube.list(kinds.Secret)).map(({ metadata }) => metadata),
    "other objects": await Promise.all(
      [kinds.ConfigMap, events, ...ofNodes].map((each) => kube.list(each)),
    ),
    "audit log": apiServer.requests(),
  };
  return Object.entries(places).map(([place, all]) => [`${name}'s ${place}`, all]);
}

async function violations(world: World): Promise<string[]> {
  const { aws, lambda, queues, notifications } = world.stage;
  const places: [string, unknown][] = [
    ["logs, metrics and errors", lambda.invocations()],
    ["the table", aws.calls({ service: "dynamodb" }).map(({ input }) => input)],
    ["rollout.json", world.assignments],
    ["queue messages", queues.sent()],
    ["notifications", notifications],
    ...(await Promise.all(world.sites.map((site) => placesIn(world, site)))).flat(),
  ];
  const keys = aws.calls().map(({ caller }) => caller.origin && caller.credentials.secretAccessKey);
  const hidden = [
    world.canary,
    tokenPrefix,
    ...world.tokens,
    ...new Set(keys.filter((key) => key !== undefined)),
  ];
  return places.flatMap(([place, contents]) => {
    const text = JSON.stringify(contents);
    return hidden.some((value) => reveals(text, value)) ? [`a secret shows in ${place}`] : [];
  });
}

export const noLeak: Check = {
  name: "no leaked secret",
  violations,
  plants: [
    async ({ stage, canary }) => stage.lambda.invocations()[0]?.logs.push(btoa(`key=${canary}`)),
    async ({ stage, tokens }) =>
      (stage.notifications as Notification[]).push({ message: tokens.join(), attributes: {} }),
    ({ prod, canary }) =>
      prod.apiServer.kube.patch(
        kinds.Secret,
        { namespace, name: "database" },
        { metadata: { annotations: { planted: canary } } },
      ),
  ],
};
