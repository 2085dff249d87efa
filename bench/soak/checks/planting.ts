import { setTimeout as sleep } from "node:timers/promises";
import { systemClock } from "../../../shared/clock.ts";
import { signToken } from "../../../shared/clusters/token.ts";
import { connectKube, type Kube } from "../../../shared/kube/client.ts";
import { openTransport } from "../../../shared/kube/transport.ts";
import { writesIn } from "../world/audit.ts";
import type { EksSite, Site, World } from "../world/world.ts";

/** A client that the cluster takes for the `bundle` function. */
export async function asBundleFunction({ stage }: World, { cluster }: EksSite): Promise<Kube> {
  const caller = stage.aws.iam.startSession(stage.lambda.find("bundle").role, "planted");
  const { credentials, ...settings } = stage.aws.settings({ caller });
  const identity = { ...settings, credentials: async () => credentials };
  const token = await signToken(cluster, identity, stage.clock.now());
  const headers = async (): Promise<Record<string, string>> => ({
    authorization: `Bearer ${token}`,
  });
  const transport = openTransport({ ...cluster.apiServer.endpoint(), headers });
  const { signal } = new AbortController();
  return connectKube(transport, { clock: systemClock, signal, manager: "planted" });
}

/** The write of a Job is logged only after its reply has been sent. */
export async function untilAudited(site: Site, name: string): Promise<void> {
  while (!writesIn(site).some(({ objectRef }) => objectRef.name === name)) await sleep(100);
}
