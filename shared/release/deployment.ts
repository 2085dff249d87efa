import * as z from "zod";
import { deploymentKey } from "../contracts/names.ts";
import { wiringSchema } from "../contracts/wiring.ts";
import { digest } from "../digest.ts";
import { readFile, urlOf, writeFile } from "../store/bucket.ts";
import type { Fleet } from "../store/fleet.ts";
import { writeDeploymentDigest } from "../store/table/deployment-digest.ts";
import { parseStored } from "../stored.ts";
import { builtInEntrySchema, deployedConfigSchema } from "./deployed-config.ts";
import { readReleaseFile } from "./store.ts";
import { functionOfVersion1, splitIndexOfVersion1 } from "./version-1.ts";

export const deploymentVersion = 2;

const deploymentSchema = wiringSchema.extend({
  version: z.literal(deploymentVersion),
  config: deployedConfigSchema,
  builtIn: z.array(builtInEntrySchema),
  /** The functions that were turned off before they could take away the access that they had given. */
  abandoned: z.array(z.string()).optional(),
  /** The id of the latest deploy's release. Clusters get it as the rollout reaches them. */
  release: z.string(),
  commit: z.string().optional(),
  author: z.string().optional(),
  subject: z.string().optional(),
  /** Grows with each deploy that changes the config, the built-in bundles or the release. */
  sequence: z.int(),
  activatedAt: z.string(),
});

/**
 * What the latest deploy changes everywhere at once: the wiring, and the settings that shape IAM or
 * do not go in waves. It lives in the bucket, so the fleet carries on if the table is lost.
 */
export type Deployment = z.output<typeof deploymentSchema>;

const deploymentOfVersion1 = z.looseObject({
  version: z.literal(1),
  release: z.string(),
  functions: z.array(functionOfVersion1),
  watch: functionOfVersion1.optional(),
});

const anyVersion = z.discriminatedUnion("version", [deploymentOfVersion1, deploymentSchema]);

let lastRead: { readonly digest: string; readonly deployment: Deployment } | undefined;

/**
 * Resolves to undefined until the fleet's first deploy has reached its last step. A caller that has
 * just read the `latestDigest` from the table saves a request, if this process has that deployment.
 */
export async function readDeployment(
  fleet: Fleet,
  latestDigest?: string,
): Promise<Deployment | undefined> {
  if (lastRead !== undefined && lastRead.digest === latestDigest) return lastRead.deployment;
  const text = (await readFile(fleet, deploymentKey))?.toString();
  if (text === undefined) return undefined;
  const deployment = await parseDeployment(fleet, text);
  lastRead = { digest: digest(text), deployment };
  return deployment;
}

async function parseDeployment(fleet: Fleet, text: string): Promise<Deployment> {
  const where = urlOf(fleet, deploymentKey);
  const stored = parseStored(where, anyVersion, text, deploymentVersion);
  if (stored.version !== 1) return stored;

  const release = await readReleaseFile(fleet, stored.release);
  const { config, builtIn, index } = splitIndexOfVersion1(release.index, release.where);
  const migrated = { ...stored, version: deploymentVersion, config, builtIn, commit: index.commit };
  return parseStored(where, deploymentSchema, JSON.stringify(migrated), deploymentVersion);
}

export async function writeDeployment(fleet: Fleet, deployment: Deployment): Promise<void> {
  const text = JSON.stringify(deployment);
  // The digest comes first, so that the table never vouches for a file that has been replaced.
  await writeDeploymentDigest(fleet, digest(text));
  await writeFile(fleet, deploymentKey, text);
}
