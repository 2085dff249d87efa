import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import { isIP } from "node:net";
import type { Readable } from "node:stream";
import tls from "node:tls";
import { connectAttemptMs } from "../network.ts";
import { retry } from "../retry.ts";
import { UnreachableError } from "./errors.ts";

/** An API server's address, and how to authenticate to it. */
export interface Endpoint {
  readonly server: string;
  readonly tls: Pick<
    tls.ConnectionOptions,
    "ca" | "cert" | "key" | "servername" | "rejectUnauthorized"
  >;
  /** Set when the server is behind a proxy or speaks plain HTTP. Requests then use HTTP/1.1. */
  readonly agent?: http.Agent;
  /** The host and port of the proxy that `agent` goes through, for messages. */
  readonly proxy?: string;
  /**
   * The authentication headers. This is called for each request, so that a token can be renewed.
   */
  headers(): Promise<Readonly<Record<string, string | string[]>>>;
}

export interface WireRequest {
  readonly method: string;
  readonly path: string;
  readonly headers: Readonly<Record<string, string>>;
  readonly body?: string;
  readonly signal: AbortSignal;
}

type SignedRequest = Omit<WireRequest, "headers"> & {
  readonly headers: Awaited<ReturnType<Endpoint["headers"]>>;
};

export interface WireResponse {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  readonly body: Readable;
}

/** Sends requests to one API server, without retries. It reconnects if the connection is lost. */
export interface Transport {
  readonly server: string;
  send(request: WireRequest): Promise<WireResponse>;
  close(): void;
}

export const connectTimeoutMs = 5_000;
const refusedAttempts = 20;
const dualStack = { autoSelectFamilyAttemptTimeout: connectAttemptMs };
/** The HTTP/2 flow-control window. The default costs a round trip for each 64 KiB of a list. */
const windowBytes = 16 * 1024 * 1024;

/** Uses one long-lived HTTP/2 connection, or a pool of HTTP/1.1 ones if the server lacks HTTP/2. */
export function openTransport(endpoint: Endpoint): Transport {
  const url = new URL(endpoint.server);
  const prefix = url.pathname.replace(/\/$/, "");
  const closed = new AbortController();
  let connection: Promise<http2.ClientHttp2Session | http.Agent> | undefined;

  function connected(): Promise<http2.ClientHttp2Session | http.Agent> {
    if (connection !== undefined) return connection;
    const opening = connect(url, endpoint, closed.signal);
    const forget = (): void => {
      if (connection === opening) connection = undefined;
    };
    opening.then((opened) => {
      if (!(opened instanceof http.Agent)) {
        opened.on("error", forget).on("goaway", forget).on("close", forget);
      }
      closed.signal.addEventListener("abort", () => opened.destroy(), { once: true });
    }, forget);
    connection = opening;
    return opening;
  }

  async function sendOnce(request: WireRequest): Promise<WireResponse> {
    closed.signal.throwIfAborted();
    const [via, credentials] = await unlessAborted(
      Promise.all([connected(), endpoint.headers()]),
      request.signal,
    );
    const whole = {
      ...request,
      path: prefix + request.path,
      headers: { ...request.headers, ...credentials },
    };
    if (via instanceof http.Agent) return sendHttp1(url, via, endpoint, whole);
    try {
      return await sendHttp2(via, whole);
    } catch (error) {
      // A timeout may mean that the connection died silently, so the next request opens a new
      // one.
      if (request.signal.aborted && !via.closed) {
        connection = undefined;
        via.close();
      }
      throw error;
    }
  }

  return {
    server: endpoint.server,
    send: (request) =>
      retry(() => sendOnce(request), { attempts: refusedAttempts, onError: wasNotProcessed }),
    close: () => closed.abort(),
  };
}

/**
 * EKS ends connections at random with GOAWAY, to spread its clients over its API servers. It has not
 * begun the requests that it refuses for that reason, so any of them can be sent again.
 */
function wasNotProcessed(error: unknown): boolean {
  return /ERR_HTTP2_GOAWAY_SESSION|NGHTTP2_REFUSED_STREAM/.test(String(error));
}

function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

async function connect(
  url: URL,
  endpoint: Endpoint,
  closed: AbortSignal,
): Promise<http2.ClientHttp2Session | http.Agent> {
  if (endpoint.agent !== undefined) return endpoint.agent;
  const host = url.hostname.replace(/^\[|\]$/g, "");
  const socket = tls.connect({
    host,
    port: Number(url.port || 443),
    ALPNProtocols: ["h2", "http/1.1"],
    ...dualStack,
    ...endpoint.tls,
    servername: endpoint.tls.servername ?? (isIP(host) ? undefined : host),
  });
  const deadline = AbortSignal.any([closed, AbortSignal.timeout(connectTimeoutMs)]);
  try {
    await unlessAborted(
      new Promise((resolve, reject) => socket.once("secureConnect", resolve).on("error", reject)),
      deadline,
    );
  } catch (error) {
    socket.destroy();
    throw error;
  }
  if (socket.alpnProtocol !== "h2") {
    socket.destroy();
    return new https.Agent({ ...endpoint.tls, keepAlive: true });
  }
  socket.setNoDelay(true).setKeepAlive(true, 30_000);
  const session = http2.connect(url.origin, {
    createConnection: () => socket,
    settings: { initialWindowSize: windowBytes },
    maxSessionMemory: 128,
  });
  return session.once("connect", () => {
    if (!session.destroyed) session.setLocalWindowSize(windowBytes);
  });
}

function sendHttp2(
  session: http2.ClientHttp2Session,
  request: SignedRequest,
): Promise<WireResponse> {
  return new Promise((resolve, reject) => {
    const stream = session.request(
      { ":method": request.method, ":path": request.path, ...request.headers },
      { signal: request.signal, endStream: request.body === undefined },
    );
    stream.on("error", reject);
    const closedEarly = (): void => reject(new Error("the connection closed before the reply"));
    stream.once("close", closedEarly);
    stream.once("response", (headers) => {
      stream.off("close", closedEarly);
      resolve({ status: headers[":status"] ?? 0, headers, body: stream });
    });
    if (request.body !== undefined) stream.end(request.body);
  });
}

function sendHttp1(
  url: URL,
  agent: http.Agent,
  endpoint: Endpoint,
  { method, path, headers, body, signal }: SignedRequest,
): Promise<WireResponse> {
  const length = { "content-length": Buffer.byteLength(body ?? "") };
  const options = { ...dualStack, ...endpoint.tls, agent, method, path, signal };
  return new Promise((resolve, reject) => {
    const sent = (url.protocol === "http:" ? http : https).request(
      url,
      { ...options, headers: { ...headers, ...length } },
      (response) =>
        resolve({ status: response.statusCode ?? 0, headers: response.headers, body: response }),
    );
    // A request gets its socket only once the proxy has opened the tunnel.
    const { server, proxy } = endpoint;
    sent.on("error", (error) =>
      reject(proxy && !sent.socket ? proxyFailure(server, proxy, error) : error),
    );
    sent.end(body);
  });
}

function proxyFailure(
  server: string,
  proxy: string,
  cause: NodeJS.ErrnoException,
): UnreachableError {
  return new UnreachableError(server, cause, {
    code: "unreachable",
    where: server,
    what: `the proxy ${proxy} opened no connection to it (${cause.code ?? cause.message})`,
    fix: "Check that proxy, which comes from the kubeconfig's proxy-url or from HTTPS_PROXY, or name the server in NO_PROXY",
  });
}
