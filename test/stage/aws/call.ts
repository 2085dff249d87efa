import type { IncomingHttpHeaders } from "node:http";
import { eksRoutes, readEksQuery } from "./eks/model.ts";
import type { Caller } from "./iam.ts";

export interface HttpRequest {
  readonly method: string;
  /** The path and the query. */
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer;
}

export interface Reply {
  readonly status: number;
  readonly headers: IncomingHttpHeaders;
  readonly body: Buffer | string;
}

/** One request to AWS, in the same form whichever protocol carried it. */
export interface AwsCall {
  /** The signing name, such as `sqs`. */
  readonly service: string;
  readonly operation: string;
  readonly region: string;
  readonly caller: Caller;
  /** The parameters by their wire names. Those of query protocols are flat: `InstanceId.1`. */
  readonly input: Readonly<Record<string, any>>;
  readonly request: HttpRequest;
}

/** A real or fake AWS service. It may throw an `AwsError`. */
export type Service = (call: AwsCall) => Reply | Promise<Reply>;

export class AwsError extends Error {
  readonly status: number;
  readonly code: string;

  constructor(status: number, code: string, message: string) {
    super(message);
    this.status = status;
    this.code = code;
  }
}

export function notModelled({ service, operation }: AwsCall): AwsError {
  return new AwsError(400, "UnknownOperation", `the stage does not model ${service} ${operation}`);
}

export function partitionOf(region: string): string {
  if (region.startsWith("cn-")) return "aws-cn";
  return region.startsWith("us-gov-") ? "aws-us-gov" : "aws";
}

export function domainOf(region: string): string {
  return partitionOf(region) === "aws-cn" ? "amazonaws.com.cn" : "amazonaws.com";
}

export interface Place {
  readonly account: string;
  readonly region: string;
}

export function arnOf(service: string, { account, region }: Place, resource: string): string {
  return `arn:${partitionOf(region)}:${service}:${region}:${account}:${resource}`;
}

export function parseArn(arn: string) {
  const [, partition = "", service = "", region = "", account = "", ...rest] = arn.split(":");
  return { partition, service, region, account, resource: rest.join(":") };
}

const restRoutes = [
  ...eksRoutes,
  ["Invoke", "POST /2015-03-31/functions/{FunctionName}/invocations"] as const,
].map(([operation, route]) => ({
  operation,
  pattern: new RegExp(`^${route.replaceAll(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`),
}));

export function readOperation(
  service: string,
  request: HttpRequest,
): Pick<AwsCall, "operation" | "input"> {
  const { method, headers, body } = request;
  const [path = "", search] = request.url.split("?");
  const query = Object.fromEntries(new URLSearchParams(search));
  if (service === "s3") return readS3Operation(request, path, query);
  const target = headers["x-amz-target"];
  if (typeof target === "string") {
    return { operation: target.replace(/.*\./, ""), input: JSON.parse(body.toString() || "{}") };
  }
  if (isQuery(request)) {
    const { Action = "", ...input } = Object.fromEntries(new URLSearchParams(body.toString()));
    return { operation: Action, input };
  }
  for (const { operation, pattern } of restRoutes) {
    const match = pattern.exec(`${method} ${path}`);
    if (match === null) continue;
    const labels = Object.entries(match.groups ?? {}).map(([k, v]) => [k, decodeURIComponent(v)]);
    const payload = JSON.parse(body.toString() || "{}");
    const fields =
      operation === "Invoke"
        ? { ...query, Payload: payload }
        : { ...readEksQuery(operation, new URLSearchParams(search)), ...payload };
    return { operation, input: { ...fields, ...Object.fromEntries(labels) } };
  }
  return { operation: /\/operation\/(\w+)$/.exec(path)?.[1] ?? `${method} ${path}`, input: query };
}

function readS3Operation(request: HttpRequest, path: string, query: Record<string, string>) {
  const [, Bucket, ...steps] = path.split("/");
  const Key = decodeURIComponent(steps.join("/"));
  const CopySource = request.headers["x-amz-copy-source"];
  const ofObject: Record<string, string> = {
    GET: "GetObject",
    HEAD: "HeadObject",
    PUT: CopySource === undefined ? "PutObject" : "CopyObject",
    DELETE: "DeleteObject",
  };
  const ofBucket: Record<string, string | undefined> = {
    GET:
      "list-type" in query
        ? "ListObjectsV2"
        : "lifecycle" in query
          ? "GetBucketLifecycleConfiguration"
          : undefined,
    HEAD: "HeadBucket",
    POST: "delete" in query ? "DeleteObjects" : undefined,
  };
  const known = query["x-id"] ?? (Key === "" ? ofBucket : ofObject)[request.method];
  const operation = known ?? `${request.method} ?${Object.keys(query).join("&")}`;
  return { operation, input: { ...query, Bucket, Key, CopySource } };
}

function isQuery({ headers }: HttpRequest): boolean {
  return headers["content-type"]?.includes("x-www-form-urlencoded") ?? false;
}

export function jsonReply(body: unknown, status = 200): Reply {
  return { status, headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
}

/** An object as XML elements. An array repeats its element. */
export function xmlReply(document: object, status = 200): Reply {
  const render = (value: unknown): string =>
    typeof value === "object" && value !== null
      ? Object.entries(value)
          .flatMap(([tag, all]) => [all].flat().map((each) => `<${tag}>${render(each)}</${tag}>`))
          .join("")
      : String(value).replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return { status, headers: { "content-type": "text/xml" }, body: render(document) };
}

/** The error in the form that this service's SDK client parses. */
export function errorReply(service: string, request: HttpRequest, error: AwsError): Reply {
  const fields = { Code: error.code, Message: error.message };
  if (service === "s3") return xmlReply({ Error: fields }, error.status);
  if (service === "ec2") return xmlReply({ Response: { Errors: { Error: fields } } }, error.status);
  if (isQuery(request)) return xmlReply({ ErrorResponse: { Error: fields } }, error.status);
  const reply = jsonReply({ __type: error.code, message: error.message }, error.status);
  return { ...reply, headers: { ...reply.headers, "x-amzn-errortype": error.code } };
}
