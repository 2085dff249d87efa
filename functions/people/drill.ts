import type { AwsSettings } from "../../shared/aws/clients.ts";
import type { Cluster } from "../../shared/contracts/cluster.ts";
import { eksApi } from "../../shared/eks/api.ts";
import { describeEntry } from "./access-entry.ts";
import { mayBeCreators } from "./decide.ts";

export async function recognisesCreator(
  aws: AwsSettings,
  cluster: Cluster,
  principalArn: string,
  signal: AbortSignal,
): Promise<boolean | undefined> {
  const eks = eksApi(aws, cluster.name, signal);
  const entry = await describeEntry({ eks, cluster }, principalArn);
  return entry && mayBeCreators({ cluster }, entry);
}
