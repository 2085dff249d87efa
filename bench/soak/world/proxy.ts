import { once } from "node:events";
import { readFileSync } from "node:fs";
import http2 from "node:http2";
import type { AddressInfo, Socket } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import type { ControlPlane } from "../../../test/support/control-plane.ts";

/** One request on its way to an API server. */
export interface Exchange {
  readonly method: string;
  /** A change to it is passed on. */
  readonly url: URL;
  /** Where the reply goes. */
  readonly client: http2.ServerHttp2Stream;
  /** Lets the server carry it out. Nothing reaches the client yet. */
  forward(): Promise<Answer>;
  /** Breaks the connection, under all of its requests. */
  reset(): void;
}

interface Answer {
  readonly headers: http2.OutgoingHttpHeaders;
  readonly body: http2.ClientHttp2Stream;
}

export interface Proxy {
  readonly url: string;
  /** @default relay */
  handle: (exchange: Exchange) => Promise<void>;
  /** Breaks every connection, and takes up the server's current certificate. */
  restart(): void;
}

export async function relay(exchange: Exchange): Promise<void> {
  const { headers, body } = await exchange.forward();
  exchange.client.respond(headers);
  body.pipe(exchange.client);
}

/** Stands before a control plane, with its certificate. It speaks HTTP/2, as EKS does. */
export async function startProxy(plane: ControlPlane): Promise<Proxy> {
  const { server: origin } = plane.endpoint();
  const identity = (): { cert: Buffer; key: Buffer } => ({
    cert: readFileSync(join(plane.folder, "certs/apiserver.crt")),
    key: readFileSync(join(plane.folder, "certs/apiserver.key")),
  });
  let current = identity();
  const server = http2.createSecureServer(current);
  const sockets = new Map<number | undefined, Socket>();

  server.on("connection", (socket: Socket) => {
    const { remotePort } = socket;
    sockets.set(remotePort, socket);
    socket.on("close", () => sockets.delete(remotePort));
  });
  server.on("session", (session) => {
    const socket = sockets.get(session.socket.remotePort);
    function reset(): void {
      if (socket?.destroyed === false) socket.resetAndDestroy();
    }
    const upstream = http2.connect(origin, { ca: current.cert });
    upstream.on("error", reset).on("close", reset);
    session.on("error", reset).on("close", () => upstream.destroy());
    session.on("stream", (client, headers) => {
      client.on("error", () => {});
      const url = new URL(headers[":path"] ?? "/", origin);
      const forward = async (): Promise<Answer> => {
        const sent = await buffer(client.iterator({ destroyOnReturn: false }));
        const path = url.pathname + url.search;
        const body = upstream.request({ ...headers, ":path": path }, { endStream: false });
        body.on("error", (error) => client.destroy(error)).end(sent);
        client.on("close", () => body.destroy());
        const [reply] = await once(body, "response");
        return { headers: reply, body };
      };
      proxy
        .handle({ method: headers[":method"] ?? "", url, client, forward, reset })
        .catch((error: Error) => client.destroy(error));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  const proxy: Proxy = {
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}`,
    handle: relay,
    restart() {
      current = identity();
      server.setSecureContext(current);
      for (const socket of sockets.values()) socket.destroy();
    },
  };
  return proxy;
}
