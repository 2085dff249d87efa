import { pathOf } from "../../../shared/kube/client.ts";
import { labelUpdate } from "../../../test/stage/events/samples.ts";
import { kubeconfigWith } from "../../../test/support/kubeconfig.ts";
import { object } from "../../../test/support/objects.ts";
import { kubeconfigSecret } from "../release/names.ts";
import { kinds } from "../release/objects.ts";
import type { World } from "./world.ts";

const rbac = "rbac.authorization.k8s.io";
const at = { namespace: "kube-system", name: "trueup" };
const account = object("v1", "ServiceAccount", at.name, { metadata: at });
const binding = object(`${rbac}/v1`, "ClusterRoleBinding", at.name, {
  roleRef: { apiGroup: rbac, kind: "ClusterRole", name: "cluster-admin" },
  subjects: [{ kind: "ServiceAccount", ...at }],
});

/** Stores a kubeconfig for the registered cluster, with its current CA and a new token. */
export async function renewKubeconfig({ stage, edge, tokens }: World): Promise<void> {
  const { kube, server, ca } = edge.apiServer;
  await kube.apply(kinds.ServiceAccount, account);
  await kube.apply({ apiVersion: binding.apiVersion, plural: "clusterrolebindings" }, binding);
  const { status } = await kube.send<{ status: { token: string } }>({
    method: "POST",
    path: pathOf(kinds.ServiceAccount, { ...at, subresource: "token" }),
    body: { spec: { expirationSeconds: 365 * 86_400 } },
  });
  const { token } = status;
  tokens.push(token);
  const kubeconfig = kubeconfigWith({ server, "certificate-authority-data": btoa(ca) }, { token });
  const input = { SecretId: kubeconfigSecret, SecretString: JSON.stringify(kubeconfig) };
  const { ARN: arn } = await stage.aws.call("secretsmanager", "PutSecretValue", input);
  await stage.events.emit(labelUpdate({ arn }));
}
