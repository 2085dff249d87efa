import { LRUCache } from "lru-cache";
import pMap from "p-map";
import * as z from "zod";
import { releaseKey } from "../contracts/names.ts";
import { collectGarbageSooner } from "../heap.ts";
import { TrueupError } from "../problem.ts";
import { readFile, urlOf, writeFile } from "../store/bucket.ts";
import type { Fleet } from "../store/fleet.ts";
import { parseStored, unlessDamaged } from "../stored.ts";
import type { Manifest } from "../sync/bundle.ts";
import { limits, megabyte } from "../yaml/limits.ts";
import type { Build } from "./build.ts";
import {
  idOf,
  objectFilePath,
  parseIndex,
  parseObjectFile,
  type ReleaseIndex,
  releaseVersion,
} from "./format.ts";
import { checkMemory, memoryOf } from "./memory.ts";
import { splitIndexOfVersion1 } from "./version-1.ts";

/** A release with the stack values, which only CloudFormation knew. */
export interface StoredRelease {
  /** The name that the release is stored under. */
  readonly id: string;
  readonly index: ReleaseIndex;
  readonly stackValues: Readonly<Record<string, string>>;
}

const releaseFileSchema = z.object({
  version: z.int(),
  index: z.unknown(),
  stackValues: z.record(z.string(), z.string()),
});

/**
 * Names a release by its desired state alone. A new release is stored under this name. One that an
 * earlier format stored has another id, but the same content as an equal new one.
 */
export function contentOf({ index, stackValues }: Omit<StoredRelease, "id">): string {
  return Object.keys(stackValues).length === 0 ? index.id : idOf([index.id, stackValues]);
}

/** Resolves to the release's id. The index is written last, so one that can be read is complete. */
export async function storeRelease(
  fleet: Fleet,
  { index, files }: Pick<Build, "index" | "files">,
  stackValues: StoredRelease["stackValues"],
): Promise<string> {
  const id = contentOf({ index, stackValues });
  const key = releaseKey(id);
  // The id does not cover the file's version, so a later trueup may have stored this very release.
  await readFile(fleet, key)
    .then((file) => file && parseReleaseFile(urlOf(fleet, key), file))
    .catch(unlessDamaged);
  await pMap(files, ([hash, bytes]) => writeFile(fleet, objectFilePath(hash), bytes), {
    concurrency: 8,
  });
  await writeFile(fleet, key, JSON.stringify({ version: releaseVersion, index, stackValues }));
  return id;
}

interface ObjectFile {
  readonly manifests: readonly Manifest[];
  readonly memoryBytes: number;
}

// These files are named by their content, so a warm function can keep them.
/** A rollout has a few releases in use at once. */
const releases = new LRUCache<string, StoredRelease>({ max: 8 });
const objectFiles = new LRUCache<string, ObjectFile>({
  maxSize: limits.memoryBytes,
  sizeCalculation: ({ memoryBytes }) => memoryBytes + 1,
});
/** How much is kept beside the latest pass's own files, for other clusters and other releases. */
const spareBytes = 32 * megabyte;

export async function loadRelease(fleet: Fleet, id: string): Promise<StoredRelease> {
  const cached = releases.get(urlOf(fleet, releaseKey(id)));
  if (cached !== undefined) return cached;
  const { where, version, index: stored, stackValues } = await readReleaseFile(fleet, id);
  const index =
    version === 1
      ? splitIndexOfVersion1(stored, where).index
      : parseIndex(JSON.stringify(stored), where);
  const release = { id, index, stackValues };
  releases.set(where, release);
  return release;
}

/**
 * Loads the object files of one pass, and refuses more than a function can hold. It fetches one
 * file at a time and lets go of other passes' files as it goes, so that a new release takes the
 * place of the old one.
 */
export function objectLoader(fleet: Fleet): (hash: string) => Promise<readonly Manifest[]> {
  let usedBytes = 0;
  let queue: Promise<unknown> = Promise.resolve();

  function use({ manifests, memoryBytes }: ObjectFile): readonly Manifest[] {
    checkMemory((usedBytes += memoryBytes), "the cluster's bundles");
    return manifests;
  }

  async function fetchFile(hash: string): Promise<readonly Manifest[]> {
    const manifests = parseObjectFile(await readRequiredFile(fleet, objectFilePath(hash)), hash);
    const file = { manifests, memoryBytes: memoryOf(manifests) };
    use(file);
    // The garbage of a large release could otherwise fill what memory its successor leaves free.
    if (usedBytes > spareBytes) collectGarbageSooner();
    objectFiles.set(hash, file);
    while (objectFiles.calculatedSize > usedBytes + spareBytes) objectFiles.pop();
    return manifests;
  }

  return async (hash) => {
    const cached = objectFiles.get(hash);
    if (cached !== undefined) return use(cached);
    const fetched = queue.then(() => fetchFile(hash));
    queue = fetched;
    return fetched;
  };
}

export function loadObjects(fleet: Fleet, hash: string): Promise<readonly Manifest[]> {
  return objectLoader(fleet)(hash);
}

/** The object files as they are stored, by hash. */
export async function readObjectFiles(
  fleet: Fleet,
  hashes: readonly string[],
): Promise<Build["files"]> {
  const read = async (hash: string): Promise<[string, Buffer]> => [
    hash,
    await readRequiredFile(fleet, objectFilePath(hash)),
  ];
  return new Map(await pMap(hashes, read, { concurrency: 8 }));
}

/** Reads a release's file in whichever version it has, and leaves its index unparsed. */
export async function readReleaseFile(
  fleet: Fleet,
  id: string,
): Promise<z.output<typeof releaseFileSchema> & { readonly where: string }> {
  const where = urlOf(fleet, releaseKey(id));
  return { where, ...parseReleaseFile(where, await readRequiredFile(fleet, releaseKey(id))) };
}

function parseReleaseFile(where: string, file: Buffer): z.output<typeof releaseFileSchema> {
  return parseStored(where, releaseFileSchema, file.toString(), releaseVersion);
}

async function readRequiredFile(fleet: Fleet, key: string): Promise<Buffer> {
  const file = await readFile(fleet, key);
  if (file !== undefined) return file;
  throw new TrueupError({
    code: "missing-release",
    where: urlOf(fleet, key),
    what: "this file of the release is gone",
    fix: "Restore its last version in the bucket, or deploy a change",
  });
}
