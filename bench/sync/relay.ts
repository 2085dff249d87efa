import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";
import type { ControlPlane } from "../../test/support/control-plane.ts";

/** A way to reach an API server. */
export type Route = Pick<ControlPlane, "server" | "kubeconfig">;

interface Relay extends Route {
  /** How much has passed so far, in both directions. */
  bytes(): number;
}

/** Starts a TCP relay to the cluster, which adds this much to each round trip. */
export async function startRelay(cluster: ControlPlane, roundTripMs = 0): Promise<Relay> {
  let bytes = 0;
  function relay(from: Socket, to: Socket): void {
    from.on("data", (chunk: Buffer) => {
      bytes += chunk.length;
      setTimeout(() => to.write(chunk), roundTripMs / 2);
    });
    from.on("close", () => setTimeout(() => to.destroy(), roundTripMs / 2)).on("error", () => {});
  }
  const listener = createServer({ noDelay: true }, (client) => {
    const upstream = connect({
      host: "127.0.0.1",
      port: Number(new URL(cluster.server).port),
      noDelay: true,
    });
    relay(client, upstream);
    relay(upstream, client);
  });
  await once(listener.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = listener.address() as AddressInfo;
  const server = `https://127.0.0.1:${port}`;
  const kubeconfig = join(cluster.folder, `relay-${port}.kubeconfig`);
  writeFileSync(
    kubeconfig,
    readFileSync(cluster.kubeconfig, "utf8").replace(cluster.server, server),
  );
  return { server, kubeconfig, bytes: () => bytes };
}
