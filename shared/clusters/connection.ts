import type { Clock } from "../clock.ts";
import { UnreachableError } from "../kube/errors.ts";
import { type Endpoint, openTransport, type Transport } from "../kube/transport.ts";
import { TrueupError } from "../problem.ts";
import type { Aws } from "../aws/clients.ts";
import { type Cluster, clusterId } from "../contracts/cluster.ts";
import { describeCluster } from "./eks.ts";
import { signToken, tokenLifeMs } from "./token.ts";

/**
 * Connects to an EKS cluster with the caller's own IAM identity. If the server's certificate is
 * rejected, it asks EKS for the current CA once and tries again, since the CA may have been
 * rotated.
 */
export function openCluster(cluster: Cluster, aws: Aws, clock: Clock): Transport {
  const first = openTransport(endpointOf(cluster, aws, clock));
  let current = first;
  let renewal: Promise<void> | undefined;

  async function renew(signal: AbortSignal): Promise<void> {
    const fresh = await describeCluster(aws, cluster, signal);
    // A cluster recreated under the same name is a different cluster, and may not be in the fleet.
    if (fresh === undefined || clusterId(fresh) !== clusterId(cluster)) return;
    current = openTransport(endpointOf(fresh, aws, clock));
  }

  return {
    server: first.server,
    async send(request) {
      const used = current;
      try {
        return await used.send(request);
      } catch (error) {
        if (!new UnreachableError(used.server, error).untrusted) throw error;
        await (renewal ??= renew(request.signal));
        if (current === used) throw error;
        return current.send(request);
      }
    },
    close() {
      first.close();
      current.close();
    },
  };
}

function endpointOf(cluster: Cluster, aws: Aws, clock: Clock): Endpoint {
  const { endpoint, certificateAuthority } = cluster;
  if (!endpoint?.startsWith("https://") || !certificateAuthority) {
    throw new TrueupError({
      code: "cluster-not-ready",
      where: cluster.name,
      what: `the cluster is ${cluster.status} and has no HTTPS endpoint and CA yet`,
      fix: "Wait until it is ACTIVE",
    });
  }
  // All requests share these headers, as each open watch would otherwise keep a copy of the token.
  let signed: { readonly headers: ReturnType<Endpoint["headers"]>; untilMs: number } | undefined;
  return {
    server: endpoint,
    tls: { ca: Buffer.from(certificateAuthority, "base64").toString() },
    headers() {
      const now = clock.now();
      if (signed === undefined || now.getTime() >= signed.untilMs) {
        const headers = signToken(cluster, aws.home, now).then((token) => ({
          authorization: `Bearer ${token}`,
        }));
        signed = { headers, untilMs: now.getTime() + tokenLifeMs };
      }
      return signed.headers;
    },
  };
}
