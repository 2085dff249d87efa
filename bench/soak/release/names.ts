import { defaultAccount, defaultRegion } from "../../../test/support/moto.ts";

export const fleetName = "soak";
export const namespace = "app";
export const nodeNamespace = "nodes";
export const home = { account: defaultAccount, region: defaultRegion };
export const member = { account: "222222222222", region: defaultRegion };
export const parameter = { name: "/soak/tier", value: "gold" };
/** In Secrets Manager, and in the clusters. The second goes on into instances' user data. */
export const secretHomes = { database: namespace, join: nodeNamespace } as const;
/** The secret that holds the registered cluster's kubeconfig. */
export const kubeconfigSecret = "fleet/edge";
/** The names of the clusters that get a release first. */
export const firstWave = ["dev", "edge"];
/** The EKS clusters start at the first minor, and are upgraded to the second. */
export const [oldMinor, newMinor] = ["1.33", "1.34"];
