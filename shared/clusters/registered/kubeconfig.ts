import { createPrivateKey, X509Certificate } from "node:crypto";
import * as z from "zod";
// Calling this through `z.core` would add 400 KB to the code of every function.
import { toDotPath } from "zod/v4/core";
import { isRecord, valueAt } from "../../json.ts";
import type { Endpoint } from "../../kube/transport.ts";
import { TrueupError } from "../../problem.ts";
import { readOnlyDocument, type YamlDocument, type YamlPath } from "../../yaml/documents.ts";
import { decodeText } from "../../yaml/text.ts";
import { parseDocument, YamlError } from "../../yaml/events.ts";

/** What a kubeconfig comes to. Only `validity` may be shown to anyone. */
export interface Credential {
  readonly endpoint: Endpoint;
  /** Absent if the credential does not say when it expires. */
  readonly validity?: { readonly from?: Date; readonly until: Date };
}

const inline = "Put the data inline, as `kubectl config view --minify --flatten` does";
const useOwn = "Use a `token`, or `client-certificate-data` with `client-key-data`";

/** The fields that kubectl knows and trueup refuses, each with what it would do and the way out. */
const refusedFields: Readonly<Record<string, readonly [what: string, fix: string]>> = {
  exec: ["runs a program", useOwn],
  "auth-provider": ["needs a plugin", useOwn],
  username: ["is for basic authentication", useOwn],
  password: ["is for basic authentication", useOwn],
  tokenFile: ["is a file's path", "Put the token itself under `token`"],
  "client-certificate": ["is a file's path", inline],
  "client-key": ["is a file's path", inline],
  "certificate-authority": ["is a file's path", inline],
  "proxy-url": ["names a proxy", "Remove it, and give the functions a route to the server"],
  "insecure-skip-tls-verify": [
    "turns off the check of the server's certificate",
    "Remove it, and add `certificate-authority-data`",
  ],
  ...Object.fromEntries(
    ["as", "as-uid", "as-groups", "as-user-extra"].map((key) => [
      key,
      ["impersonates another user", "Use that user's own credential"],
    ]),
  ),
};

/** As for kubectl, a field that is empty or false is not set. */
function mapping<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const isSet = ([, value]: [string, unknown]): boolean =>
    value !== null && value !== "" && value !== false;
  return z.preprocess(
    (value) => (isRecord(value) ? Object.fromEntries(Object.entries(value).filter(isSet)) : value),
    z.strictObject({ ...shape, extensions: ignored }),
  ) as z.ZodType<z.output<z.ZodObject<Shape>>>;
}

const ignored = z.unknown().optional();
const name = z.union([z.string(), z.number().transform(String)]);
const text = z.string().trim().optional();

const kubeconfigSchema = mapping({
  apiVersion: ignored,
  kind: ignored,
  preferences: ignored,
  "current-context": name,
  contexts: z.array(
    mapping({ name, context: mapping({ cluster: name, user: name, namespace: ignored }) }),
  ),
  clusters: z.array(
    mapping({
      name,
      cluster: mapping({
        server: z.string().trim(),
        "certificate-authority-data": text,
        "tls-server-name": text,
        "disable-compression": ignored,
      }),
    }),
  ),
  users: z.array(
    mapping({
      name,
      user: mapping({ token: text, "client-certificate-data": text, "client-key-data": text }),
    }),
  ),
});

type Refuse = (path: YamlPath, what: string, fix: string) => TrueupError;

/**
 * Reads a kubeconfig as data: it runs nothing and opens no file. An error names a line and a field
 * that kubectl knows, and never quotes the text, as a slip can put a token anywhere in it.
 */
export function parseKubeconfig(bytes: Uint8Array, source: string): Credential {
  const document = readYaml(bytes, source);
  const lineOf = (path: YamlPath): string => `${source}:${document?.lineOf(path) ?? 1}`;
  const refuse: Refuse = (path, what, fix) =>
    invalid(lineOf(path), `${path.length === 0 ? "it" : `\`${toDotPath(path)}\``} ${what}`, fix);
  if (valueAt(document?.value, "clusters") === undefined) {
    const fix = "Store the whole file as the secret's plain text, not under a key or in base64";
    throw refuse([], "is no kubeconfig, as it has no `clusters`", fix);
  }
  const { data, error } = kubeconfigSchema.safeParse(document?.value);
  if (error !== undefined) {
    const refusals = error.issues.flatMap((issue) => refusalsOf(issue, refuse, lineOf));
    throw new TrueupError(refusals.flatMap(({ problems }) => problems));
  }

  function pick<T extends { name: string }>(
    all: readonly T[],
    wanted: string,
    namedAt: YamlPath,
  ): [T, number] {
    const [found, second] = all.filter((each) => each.name === wanted);
    if (found !== undefined && second === undefined) return [found, all.indexOf(found)];
    const fix = "Make the file with `kubectl config view --minify --flatten`";
    throw refuse(namedAt, `names ${found ? "more than one" : "no"} entry of this kubeconfig`, fix);
  }
  const [{ context }, at] = pick(data.contexts, data["current-context"], ["current-context"]);
  const inContext = ["contexts", at, "context"];
  const [{ cluster }, clusterAt] = pick(data.clusters, context.cluster, [...inContext, "cluster"]);
  const [{ user }, userAt] = pick(data.users, context.user, [...inContext, "user"]);
  const inCluster = ["clusters", clusterAt, "cluster"];
  const inUser = ["users", userAt, "user"];

  const url = URL.parse(cluster.server);
  if (url?.protocol !== "https:" || url.username || url.password || url.search || url.hash) {
    const what = "must be an https URL with no user, password or query";
    throw refuse([...inCluster, "server"], what, "Correct it");
  }
  function decoded<T>(path: YamlPath, base64: string, read: (pem: string) => T): [string, T] {
    const pem = Buffer.from(base64, "base64").toString();
    try {
      return [pem, read(pem)];
    } catch {
      throw refuse(path, "is not the base64 of an unencrypted PEM file of that kind", inline);
    }
  }
  const certificateAt = (path: YamlPath, base64: string): [string, X509Certificate] =>
    decoded(path, base64, (pem) => new X509Certificate(pem));

  const { "certificate-authority-data": caData, "tls-server-name": servername } = cluster;
  const [ca] = caData ? certificateAt([...inCluster, "certificate-authority-data"], caData) : [];
  const { token, "client-certificate-data": certData, "client-key-data": keyData } = user;
  if (!certData !== !keyData || !(token || certData))
    throw refuse(inUser, "has no whole credential", useOwn);
  if (token && !/^[!-~]+$/.test(token))
    throw refuse([...inUser, "token"], "holds a character that no token has", "Copy it again");
  const [cert, certificate] = certData
    ? certificateAt([...inUser, "client-certificate-data"], certData)
    : [];
  const keyPath = [...inUser, "client-key-data"];
  const [key, privateKey] = keyData ? decoded(keyPath, keyData, createPrivateKey) : [];
  if (privateKey && !certificate?.checkPrivateKey(privateKey))
    throw refuse(keyPath, "is not the key of the client certificate", "Store the two as a pair");

  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  return {
    endpoint: {
      server: url.href,
      tls: { ca, cert, key, rejectUnauthorized: true, ...(servername && { servername }) },
      headers: async () => headers,
    },
    // Given both, the API server goes by the certificate.
    validity: certificate
      ? { from: certificate.validFromDate, until: certificate.validToDate }
      : validityOfToken(token ?? ""),
  };
}

function readYaml(bytes: Uint8Array, source: string): YamlDocument | undefined {
  const content = decodeText(bytes, source);
  try {
    parseDocument(content);
    return readOnlyDocument(content, source);
  } catch (error) {
    if (error instanceof YamlError)
      throw invalid(`${source}:${error.line + 1}`, error.message, error.fix);
    if (!(error instanceof TrueupError)) throw error;
    // Unlike those about syntax, these messages may name a key or an anchor.
    const fix = "Check it with `kubectl config view --kubeconfig FILE`, and store it again";
    throw invalid(error.problems[0]?.where ?? source, "it is not one valid YAML document", fix);
  }
}

function refusalsOf(
  issue: z.core.$ZodIssue,
  refuse: Refuse,
  lineOf: (path: YamlPath) => string,
): TrueupError[] {
  if (issue.code !== "unrecognized_keys")
    return [refuse(issue.path, "is missing, or has the wrong type", "Correct it")];
  return issue.keys.map((key) => {
    const known = Object.hasOwn(refusedFields, key) ? refusedFields[key] : undefined;
    if (known) return refuse([...issue.path, key], `is refused, as it ${known[0]}`, known[1]);
    const where = lineOf([...issue.path, key]);
    return invalid(where, "this line has a field that no kubeconfig has there", "Remove it");
  });
}

function invalid(where: string, what: string, fix: string): TrueupError {
  return new TrueupError({ code: "kubeconfig-invalid", where, what, fix });
}

const seconds = z
  .number()
  .min(0)
  .max(1e11)
  .transform((value) => new Date(value * 1000));
const claims = z.object({ exp: seconds, iat: seconds.optional() });

/** A token need not be a JWT, and a JWT need not expire. */
function validityOfToken(token: string): Credential["validity"] {
  try {
    const payload = Buffer.from(token.split(".")[1] ?? "", "base64url").toString();
    const { exp, iat } = claims.parse(JSON.parse(payload));
    return { from: iat, until: exp };
  } catch {
    return undefined;
  }
}
