import * as z from "zod";
import type { Fleet } from "../fleet.ts";
import { type Address, putItem } from "./items.ts";
import { partitions } from "./keys.ts";

/** The digest of the deployment's file, as the latest deploy has written it or is about to. */
export const deploymentDigestAddress: Address<{ readonly digest: string }> = {
  format: {
    schema: z.looseObject({ digest: z.string() }),
    migrations: [],
    // Without the digest, every pass reads the file.
    ifDamaged: "ignore",
  },
  key: { pk: partitions.deploymentDigest, sk: "latest" },
};

export function writeDeploymentDigest(fleet: Fleet, digest: string): Promise<void> {
  const { format, key } = deploymentDigestAddress;
  return putItem(fleet, format, key, { digest });
}
