import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";
import type { HttpRequest, Reply, Service } from "./call.ts";

/** Thrown by a handler to drop the connection with no reply. */
export class ConnectionReset extends Error {}

export interface HttpServer {
  readonly url: string;
  stop(): Promise<void>;
}

/** `buffer` of node:stream/consumers goes through a Blob, which costs more than the rest of a call. */
function buffer(message: http.IncomingMessage): Promise<Buffer> {
  const chunks: Buffer[] = [];
  return new Promise((resolve, reject) => {
    message.on("data", (chunk: Buffer) => chunks.push(chunk));
    message.on("end", () => resolve(Buffer.concat(chunks))).on("error", reject);
  });
}

/** Headers that describe one connection, and so are not passed on. */
function endToEnd(headers: http.IncomingHttpHeaders): http.IncomingHttpHeaders {
  const hopByHop = /^(connection|keep-alive|transfer-encoding|expect)$/;
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !hopByHop.test(name)));
}

export async function serveHttp(
  handle: (request: HttpRequest) => Reply | Promise<Reply>,
): Promise<HttpServer> {
  async function respond(incoming: http.IncomingMessage, outgoing: http.ServerResponse) {
    try {
      const { method = "GET", url = "/", headers } = incoming;
      const reply = await handle({ method, url, headers, body: await buffer(incoming) });
      outgoing.writeHead(reply.status, endToEnd(reply.headers)).end(reply.body);
    } catch (error) {
      if (error instanceof ConnectionReset) incoming.socket.destroy();
      else outgoing.writeHead(500).end(String(error));
    }
  }
  // Closing an idle connection could cross a warm function's next request.
  const server = http.createServer({ keepAliveTimeout: 0 }, (...both) => void respond(...both));
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    async stop() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
    },
  };
}

/** A service that is a server of its own. It learns the caller's account as moto does. */
export function forwardTo(endpoint: string): Service {
  const { hostname, port } = new URL(endpoint);
  return async ({ caller, request: { method, url, headers, body } }) => {
    const outgoing = http.request({
      hostname,
      port,
      method,
      path: url,
      headers: {
        ...endToEnd(headers),
        "content-length": body.length,
        "x-moto-account-id": caller.account,
      },
    });
    const [response] = (await once(outgoing.end(body), "response")) as [http.IncomingMessage];
    const status = response.statusCode ?? 502;
    return { status, headers: response.headers, body: await buffer(response) };
  };
}

/** Lets in one call at a time. */
export function serialised(service: Service): Service {
  let last: Promise<unknown> = Promise.resolve();
  return (call) => {
    const reply = last.then(() => service(call));
    last = reply.catch(() => {});
    return reply;
  };
}
