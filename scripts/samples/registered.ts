import { CreateSecretCommand, SecretsManagerClient } from "@aws-sdk/client-secrets-manager";
import { partitions } from "../../shared/store/table/keys.ts";
import { untilInSync } from "../../test/stage/fleet.ts";
import type { Stage } from "../../test/stage/stage.ts";
import { kubeconfigWith } from "../../test/support/kubeconfig.ts";
import { scan } from "./fleet.ts";
import type { Save } from "./folder.ts";

/** The record of a cluster outside EKS, by which the fleet knows it again. */
export async function sampleRegistered(stage: Stage, save: Save): Promise<void> {
  const { apiServer, region } = await stage.addCluster({ name: "untagged", audit: false });
  const { authorization } = await apiServer.endpoint().headers();
  const kubeconfig = kubeconfigWith(
    { server: apiServer.server, "certificate-authority-data": btoa(apiServer.ca) },
    { token: String(authorization).replace("Bearer ", "") },
  );
  await new SecretsManagerClient(stage.aws.settings()).send(
    new CreateSecretCommand({ Name: "edge", SecretString: JSON.stringify(kubeconfig) }),
  );
  const registeredClusters = [{ name: "edge", kubeconfig: "edge", labels: { env: "edge" } }];
  const config = { version: 1, fleet: "platform", regions: [region], registeredClusters };
  await stage.deploy(stage.project({ "trueup.yaml": config }).config);
  await untilInSync(stage, "edge");
  const record = (await scan(stage)).find(({ pk }) => pk?.S === partitions.clusters);
  save("registered-cluster.json", record);
}
