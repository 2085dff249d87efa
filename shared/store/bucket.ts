import {
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import { callAws, clientOf, ignoreAwsErrors } from "../aws/clients.ts";
import { valueAt } from "../json.ts";
import type { Fleet } from "./fleet.ts";

/** Undefined if there is no such file. */
export async function readFile(fleet: Fleet, key: string): Promise<Buffer | undefined> {
  return (await readRevision(fleet, key))?.body;
}

/** A file together with its ETag, which `replaceFile` needs. */
export interface Revision {
  readonly body: Buffer;
  readonly etag: string;
}

/** If the file is still at the `known` revision, it is not downloaded, and that is the result. */
export function readRevision(
  fleet: Fleet,
  key: string,
  known?: Revision,
): Promise<Revision | undefined> {
  const input = { Bucket: fleet.bucket, Key: key, IfNoneMatch: known?.etag };
  return callAws(urlOf(fleet, key), "GetObject", async () => {
    const s3 = clientOf(S3Client, fleet.aws.home);
    try {
      const reply = await s3.send(new GetObjectCommand(input), { abortSignal: fleet.signal });
      const body = Buffer.from((await reply.Body?.transformToByteArray()) ?? []);
      return { body, etag: reply.ETag ?? "" };
    } catch (error) {
      // The SDK throws "304 Not Modified", under a name that has changed between its releases.
      if (valueAt(error, "$metadata", "httpStatusCode") === 304) return known;
      throw error;
    }
  }).catch(ignoreAwsErrors("NoSuchKey"));
}

export async function writeFile(
  fleet: Fleet,
  key: string,
  body: Uint8Array | string,
): Promise<void> {
  const command = new PutObjectCommand({ Bucket: fleet.bucket, Key: key, Body: body });
  await callAws(urlOf(fleet, key), "PutObject", () =>
    clientOf(S3Client, fleet.aws.home).send(command, { abortSignal: fleet.signal }),
  );
}

/**
 * Writes the file only if it still has this ETag or, without an ETag, only if it does not exist.
 * Resolves to false if someone else has written or deleted the file in the meantime.
 */
export async function replaceFile(
  fleet: Fleet,
  key: string,
  body: string,
  etag: string | undefined,
): Promise<boolean> {
  const condition = etag === undefined ? { IfNoneMatch: "*" } : { IfMatch: etag };
  const command = new PutObjectCommand({
    Bucket: fleet.bucket,
    Key: key,
    Body: body,
    ...condition,
  });
  const reply = await callAws(urlOf(fleet, key), "PutObject", () =>
    clientOf(S3Client, fleet.aws.home).send(command, { abortSignal: fleet.signal }),
  ).catch(ignoreAwsErrors("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"));
  return reply !== undefined;
}

export function listFiles(fleet: Fleet, prefix: string): Promise<string[]> {
  const client = clientOf(S3Client, fleet.aws.home);
  const input = { Bucket: fleet.bucket, Prefix: prefix };
  return callAws(urlOf(fleet, prefix), "ListObjectsV2", async () => {
    const keys: string[] = [];
    const pages = paginateListObjectsV2({ client }, input, { abortSignal: fleet.signal });
    for await (const { Contents = [] } of pages)
      keys.push(...Contents.flatMap(({ Key }) => Key ?? []));
    return keys;
  });
}

/** The bucket is versioned, so a deleted file can be restored for a while. */
export async function deleteFile(fleet: Fleet, key: string): Promise<void> {
  const command = new DeleteObjectCommand({ Bucket: fleet.bucket, Key: key });
  await callAws(urlOf(fleet, key), "DeleteObject", () =>
    clientOf(S3Client, fleet.aws.home).send(command, { abortSignal: fleet.signal }),
  );
}

export function urlOf({ bucket }: Fleet, key: string): string {
  return `s3://${bucket}/${key}`;
}
