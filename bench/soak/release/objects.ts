import { machines } from "../../../functions/machine/machine.ts";
import type { Resource } from "../../../shared/kube/client.ts";
import type { KubeObject } from "../../../shared/kube/object.ts";
import * as objects from "../../../test/support/objects.ts";
import { namespace, nodeNamespace } from "./names.ts";

export const kinds = {
  ConfigMap: { apiVersion: "v1", plural: "configmaps" },
  Secret: { apiVersion: "v1", plural: "secrets" },
  Service: { apiVersion: "v1", plural: "services" },
  ServiceAccount: { apiVersion: "v1", plural: "serviceaccounts" },
  RoleBinding: { apiVersion: "rbac.authorization.k8s.io/v1", plural: "rolebindings" },
  Machine: machines,
} satisfies Record<string, Resource>;

export interface Declared {
  readonly resource: Resource;
  readonly manifest: KubeObject;
  /** When this changes, the object can only be deleted and made again. */
  readonly incarnation?: number;
}

function declare(object: KubeObject, into = namespace): Declared {
  const metadata = { ...object.metadata, namespace: into };
  return { resource: kinds[object.kind as keyof typeof kinds], manifest: { ...object, metadata } };
}

export function keyOf({ plural }: Pick<Resource, "plural">, at: KubeObject["metadata"]): string {
  return `${plural}/${at.namespace ?? ""}/${at.name}`;
}

/** In every release, so trueup has no reason to delete one, ever. */
export function permanent(release: number, canary: string): Declared[] {
  const maps = Array.from({ length: 16 }, (_, at) =>
    objects.configMap(`map-${at}`, { mode: String(at % 4 === 0 ? release : at) }),
  );
  const others = [objects.secret("inline", { password: canary }), objects.service("web")];
  return [...maps, ...others].map((each) => declare(each));
}

/** In this release and the next. The second one's kind leaves the bundle with it. */
export function passing(release: number): Declared[] {
  const name = `passing-${release}`;
  const ofRareKind =
    release % 4 === 0
      ? objects.roleBinding(name, "view")
      : objects.object("v1", "ServiceAccount", name);
  return [objects.configMap(name), ofRareKind, objects.service(name)].map((each) => declare(each));
}

/** Made by hand before this release, and in no other. */
export function adopted(release: number): Declared {
  return declare(objects.configMap(`adopted-${release}`));
}

export function app(release: number, canary: string): Declared[] {
  const incarnation = Math.floor(release / 2);
  const frozen = objects.configMap("frozen", { mode: String(incarnation) }, { immutable: true });
  return [
    ...permanent(release, canary),
    ...passing(release),
    ...passing(release + 1),
    adopted(release),
    { ...declare(frozen), incarnation },
  ];
}

export function workers(release: number): Declared[] {
  const byName = (name: string, pattern: string): object => ({
    filters: [{ name, values: [pattern] }],
  });
  const value = {
    kind: "AWSMachineProviderConfig",
    instanceType: "m7i.large",
    iamInstanceProfile: { id: "eks-node" },
    userDataSecret: { name: "osc-result-workers" },
    ami: { filters: [{ name: "owner-alias", values: ["amazon"] }] },
    subnet: byName("tag:Name", "prod-private-*"),
    securityGroups: [byName("group-name", "eks-cluster-sg-prod-*")],
  };
  const rest = {
    metadata: { labels: { "machine.openshift.io/cluster-api-cluster": "prod" } },
    spec: { providerSpec: { value } },
  };
  return ["permanent", `passing-${release}`, `passing-${release + 1}`].map((name) =>
    declare(objects.object(machines.apiVersion, "Machine", name, rest), nodeNamespace),
  );
}

/** What a cluster should hold under a release. Only `prod` has Machines. */
export function declaredIn(cluster: string, release: number, canary: string): Declared[] {
  return [...app(release, canary), ...(cluster === "prod" ? workers(release) : [])];
}
