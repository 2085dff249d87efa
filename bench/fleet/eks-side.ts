import { addAccessEntry, policyArnOf } from "../../test/stage/aws/eks/access-entries.ts";
import type { EksCluster } from "../../test/stage/aws/eks.ts";
import type { Stage } from "../../test/stage/stage.ts";

const addons = ["vpc-cni", "coredns", "kube-proxy", "aws-ebs-csi-driver", "eks-pod-identity-agent"];
const names = ["a", "b", "c", "d"];
const policy = "AmazonEKSViewPolicy";
const ownedAs = (unit: string): Record<string, string> => ({
  "trueup.dev/owner": "bench",
  "trueup.dev/unit": unit,
  "trueup.dev/origin": "bench",
});

/** Five add-ons, four pod identities and four access entries. `fill` gives a cluster all of them at once. */
export function declareEksSide({ aws: { iam, eks, clock } }: Stage): {
  settings: object;
  fill: (cluster: EksCluster) => void;
} {
  eks.appliesAddons = false;
  const roles = names.map((name) => ({
    name,
    ...iam.addRole({ name, trusts: "pods.eks.amazonaws.com" }),
  }));
  const settings = {
    addons: addons.map((name) => ({ name })),
    podIdentities: roles.map(({ name, arn }) => ({
      name,
      namespace: name,
      serviceAccount: name,
      role: arn,
    })),
    accessEntries: roles.map(({ name, arn }) => ({ name, role: arn, policy, username: name })),
  };
  function fill(cluster: EksCluster): void {
    for (const name of addons) eks.addAddon(cluster, { name, tags: ownedAs(`addon/${name}`) });
    for (const { name, arn } of roles) {
      const at = { namespace: name, serviceAccount: name, modifiedAt: new Date(0) };
      eks.addPodIdentity(cluster, { ...at, roleArn: arn, tags: ownedAs(`podIdentity/${name}`) });
      addAccessEntry(cluster, {
        principalArn: arn,
        username: name,
        createdAt: clock.now(),
        policies: new Map([[policyArnOf(policy, cluster.region), 0]]),
        tags: ownedAs(`accessEntry/${name}`),
      });
    }
  }
  return { settings, fill };
}
