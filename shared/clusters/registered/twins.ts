import type { Cluster } from "../../contracts/cluster.ts";
import { digest } from "../../digest.ts";

// Under two names, one cluster would have its objects applied for one and pruned for the other.

/** A hash of each certificate in a PEM bundle. A certificate holds a random key, so none is guessable. */
export function authoritiesIn(pem: string): string[] {
  const bodies = pem.matchAll(/-----BEGIN CERTIFICATE-----([^-]+)/g);
  return [...bodies].map(([, body = ""]) => digest(body.replace(/\s/g, "")));
}

/**
 * The member that is served under another name, and is the same cluster as this registered one. The
 * fleet knows no uid of an EKS cluster, but each has a CA of its own, which a kubeconfig must hold.
 */
export function twinOf(
  { name, registered }: Cluster,
  members: readonly Cluster[],
): Cluster | undefined {
  const { uid, authority = "" } = registered ?? {};
  if (uid === undefined) return undefined;
  return members.find((other) =>
    other.registered
      ? other.name !== name && other.registered.uid === uid && !other.registered.sameAs
      : authoritiesIn(Buffer.from(other.certificateAuthority ?? "", "base64").toString()).includes(
          authority,
        ),
  );
}

/** A member that is the same cluster as this one under another name, whichever of the two is served. */
export function otherNameOf(cluster: Cluster, members: readonly Cluster[]): Cluster | undefined {
  const unmarked = ({ registered, ...rest }: Cluster): Cluster => ({
    ...rest,
    registered: registered && { ...registered, sameAs: undefined },
  });
  return members.find(
    (other) => twinOf(cluster, [unmarked(other)]) ?? twinOf(other, [unmarked(cluster)]),
  );
}

/**
 * Sets or clears `sameAs` on the registered clusters that a search has found. `members` is the whole
 * fleet as it was recorded. An EKS cluster always keeps its name, and otherwise the first to be served.
 */
export function markTwins(found: readonly Cluster[], members: readonly Cluster[]): Cluster[] {
  const current = new Map(members.map((each) => [each.arn, each]));
  return found.map((cluster) => {
    if (cluster.registered === undefined) return cluster;
    const sameAs = twinOf(cluster, [...current.values()])?.arn;
    const marked = { ...cluster, registered: { ...cluster.registered, sameAs } };
    current.set(cluster.arn, marked);
    return marked;
  });
}
