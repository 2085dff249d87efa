import type { KubeObject } from "../../shared/kube/object.ts";
import { workload, workloadKinds } from "../workload.ts";

const group = "bench.example.com";
/** The CRDs themselves, and the ClusterRoles and bindings of trueup's built-in bundle. */
const otherKinds = 3;

/**
 * A bundle that gives a cluster that many kinds of managed objects. Half of its objects are the
 * usual workload, in the namespaces `team-0` and up. The rest are CRDs and their custom objects.
 */
export function manyKinds(objects: number, kinds: number): KubeObject[] {
  const customKinds = kinds - workloadKinds - otherKinds;
  const crds = Array.from({ length: customKinds }, (_, index) => crdOf(`Part${index}`));
  const parts = Array.from({ length: objects / 2 - customKinds }, (_, index) => ({
    apiVersion: `${group}/v1`,
    kind: `Part${index % customKinds}`,
    metadata: { name: `part-${index}`, namespace: "team-0" },
    spec: { size: index, selector: { matchLabels: { app: "web" } }, interval: "30s" },
  }));
  return [...workload(objects / 2, "team"), ...crds, ...parts];
}

function crdOf(kind: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  return {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: "Namespaced",
      names: { kind, plural },
      versions: [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }],
    },
  };
}
