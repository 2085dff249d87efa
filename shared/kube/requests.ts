import { finished } from "node:stream/promises";
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { Clock } from "../clock.ts";
import { TrueupError } from "../problem.ts";
import { retry } from "../retry.ts";
import { applyBody } from "./apply-body.ts";
import { ApiError, UnreachableError } from "./errors.ts";
import type { Transport, WireResponse } from "./transport.ts";

export interface Request {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Readonly<Record<string, string | number | boolean | undefined>>;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly accept?: string;
  /** The most attempts. Set it to 1 where a 429 or 5xx is a real answer, as for an eviction. */
  readonly attempts?: number;
}

export interface Requests {
  /** Sends a request with a timeout and retries. Rejects with `ApiError` or `UnreachableError`. */
  send<T>(request: Request): Promise<T>;
  /**
   * Passes each JSON line of a streamed reply, such as a watch, to `onLine`. It resolves once the
   * server has accepted the request, and has no timeout and no retry.
   */
  stream(request: Request, onLine: (line: unknown) => void): Promise<OpenStream>;
  /** How many requests this client has sent, retries included. `writes` does not count dry runs. */
  readonly counts: { readonly requests: number; readonly writes: number };
}

export interface OpenStream {
  /** Resolves when the server ends the stream, and rejects if it breaks. `close` may cause either. */
  readonly ended: Promise<void>;
  close(): void;
}

export interface RequestOptions {
  readonly clock: Clock;
  readonly signal: AbortSignal;
  /** @default 35 s, just over the longest that an admission webhook may take */
  readonly timeoutMs?: number;
}

const defaultAttempts = 5;
const longestPauseMs = 20_000;
const inflate = promisify(gunzip);

export function requestsOver(transport: Transport, options: RequestOptions): Requests {
  const { clock, signal, timeoutMs = 35_000 } = options;
  const counts = { requests: 0, writes: 0 };

  function begin(request: Request, until: AbortSignal, encoding: string): Promise<WireResponse> {
    counts.requests += 1;
    if (request.method !== "GET" && request.query?.dryRun === undefined) counts.writes += 1;
    const serialize = request.contentType?.endsWith("+yaml") ? applyBody : JSON.stringify;
    const body = request.body === undefined ? undefined : serialize(request.body);
    return transport.send({
      method: request.method,
      path: request.path + queryString(request.query),
      headers: {
        accept: request.accept ?? "application/json",
        "accept-encoding": encoding,
        "user-agent": "trueup",
        ...(body !== undefined && { "content-type": request.contentType ?? "application/json" }),
      },
      body,
      signal: until,
    });
  }

  function toTrueupError(error: unknown): TrueupError {
    signal.throwIfAborted();
    return error instanceof TrueupError ? error : new UnreachableError(transport.server, error);
  }

  function send<T>(request: Request): Promise<T> {
    let retryAfterMs = 0;

    async function sendOnce(): Promise<T> {
      signal.throwIfAborted();
      retryAfterMs = 0;
      // `AbortSignal.any` would be shorter, but its weak references are slow to make and to collect.
      const controller = new AbortController();
      const abort = (): void => controller.abort(signal.reason);
      signal.addEventListener("abort", abort);
      const timeOut = (): void => controller.abort(new DOMException("", "TimeoutError"));
      const timer = setTimeout(timeOut, timeoutMs);
      try {
        const response = await begin(request, controller.signal, "gzip");
        retryAfterMs = Number(response.headers["retry-after"]) * 1000 || 0;
        return (await readReply(request, response)) as T;
      } catch (error) {
        throw toTrueupError(error);
      } finally {
        clearTimeout(timer);
        signal.removeEventListener("abort", abort);
      }
    }

    return retry(sendOnce, {
      attempts: request.attempts ?? defaultAttempts,
      onError: (error, attempt) => attempt < maxAttemptsAfter(error),
      pause(attempt) {
        const backoffMs = 100 * 2 ** (attempt - 1) * (0.5 + Math.random());
        return clock.sleep(Math.min(Math.max(backoffMs, retryAfterMs), longestPauseMs), signal);
      },
    });
  }

  function fail(error: unknown): never {
    throw toTrueupError(error);
  }

  async function stream(request: Request, onLine: (line: unknown) => void): Promise<OpenStream> {
    signal.throwIfAborted();
    const response = await begin(request, signal, "identity").catch(fail);
    if (response.status >= 300) await readReply(request, response).catch(fail);
    const { body } = response;
    // The `watch` function holds thousands of streams open. A readline iterator would take 33 KB
    // for each, and even a generator takes 2 KB.
    let rest = "";
    body.setEncoding("utf8").on("data", (chunk: string) => {
      const lines = (rest + chunk).split("\n");
      rest = lines.pop() ?? "";
      try {
        for (const line of lines) if (line !== "") onLine(parseReply(line));
      } catch (error) {
        body.destroy(error as Error);
      }
    });
    return { ended: finished(body, { writable: false }).catch(fail), close: () => body.destroy() };
  }

  return { send, stream, counts };
}

/** How many attempts in all a request deserves, given how its latest attempt failed. */
function maxAttemptsAfter(error: unknown): number {
  if (error instanceof UnreachableError) {
    if (error.untrusted) return 1;
    // A timeout has already cost seconds, so it gets only one retry.
    const slow = error.cause instanceof Error && /Timeout|Abort/.test(error.cause.name);
    return slow ? 2 : Infinity;
  }
  if (!(error instanceof ApiError) || error.isInvalidManifest) return 1;
  if (error.unreachableWebhook ?? error.failedConversion) return 1;
  return error.status === 429 || error.status >= 500 ? Infinity : 1;
}

async function readReply(request: Request, response: WireResponse): Promise<unknown> {
  const chunks: Buffer[] = [];
  await finished(
    response.body.on("data", (chunk: Buffer) => chunks.push(chunk)),
    { writable: false },
  );
  const bytes = Buffer.concat(chunks);
  const gzipped = response.headers["content-encoding"] === "gzip";
  const text = (gzipped ? await inflate(bytes) : bytes).toString();
  const isJson = response.headers["content-type"]?.includes("json") ?? false;
  if (response.status < 300) return parseReply(text);
  const reply = isJson ? parseReply(text) : { message: text };
  throw new ApiError(`${request.method} ${request.path}`, response.status, reply);
}

function parseReply(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The SyntaxError is dropped, because it quotes the text, which may be part of a Secret.
    throw Object.assign(new Error("the reply was cut off or is not JSON"), { code: "BAD_REPLY" });
  }
}

function queryString(query: Request["query"] = {}): string {
  const search = new URLSearchParams();
  for (const [key, value] of Object.entries(query)) {
    if (value !== undefined) search.set(key, String(value));
  }
  return search.size === 0 ? "" : `?${search.toString()}`;
}
