import { PutSecretValueCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { machines } from "../../functions/machine/machine.ts";
import { valueAt } from "../../shared/json.ts";
import type { Stage, StageCluster } from "../../test/stage/stage.ts";
import { deployment, object } from "../../test/support/objects.ts";
import type { Save } from "./folder.ts";

const core = (plural: string) => ({ apiVersion: "v1", plural }) as const;
const deployments = { apiVersion: "apps/v1", plural: "deployments" };
const at = { namespace: "nodes", name: "sample" };

/** A synced Secret, a workload that was restarted for it, and a Secret of user data. */
export async function sampleSecretMarks(
  stage: Stage,
  { apiServer: { kube } }: StageCluster,
  save: Save,
): Promise<void> {
  const container = { envFrom: [{ secretRef: { name: at.name } }] };
  await kube.create(deployments, { ...deployment(at.name, { container }), metadata: at });
  await new SecretsManagerClient(stage.aws.settings()).send(
    new PutSecretValueCommand({ SecretId: "sample", SecretString: '{"key":"rotated"}' }),
  );
  await stage.sweep("secret");
  const secrets = await kube.list(core("secrets"), { namespace: at.namespace, metadataOnly: true });
  save("marks/secrets.json", secrets);
  save("marks/restarted.json", await kube.get(deployments, at));
}

/** Deletes the Machine. No kubelet ends its pod, so the drain lasts. */
export async function sampleDrain(
  stage: Stage,
  { apiServer: { kube } }: StageCluster,
  address: typeof at,
  save: Save,
): Promise<void> {
  const machine = await kube.get(machines, address);
  if (machine === undefined) throw new Error("there is no Machine to drain");
  const spec = {
    nodeName: valueAt(machine, "status", "nodeRef", "name"),
    serviceAccountName: at.name,
    containers: [{ name: "main", image: "example.invalid/sample" }],
  };
  await kube.create(
    core("serviceaccounts"),
    object("v1", "ServiceAccount", at.name, { metadata: at }),
  );
  await kube.create(core("pods"), object("v1", "Pod", at.name, { metadata: at, spec }));
  await kube.delete(machines, address, { uid: machine.metadata.uid });
  await stage.sweep("machine");
  const drain = valueAt(await kube.get(machines, address), "status", "providerStatus", "drain");
  if (drain === undefined) throw new Error("the Machine is not being drained");
  save("marks/drain.json", drain);
}
