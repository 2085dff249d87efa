import { readFileSync } from "node:fs";
import { load } from "js-yaml";
import { identityOf, type KubeObject } from "../shared/kube/object.ts";
import { hookOf } from "../shared/manifest/hooks.ts";
import type { Source } from "../shared/source/location.ts";
import { readSource } from "../shared/source/read.ts";
import { keyOf } from "../shared/sync/kinds.ts";
import { fill } from "../shared/variables/fill.ts";
import { outsideData } from "../test/support/outside-data.ts";

/** A production cluster, for the variables of the charts' config. */
const variables: Readonly<Record<string, string>> = {
  "cluster.name": "bench",
  "cluster.region": "us-east-1",
  "cluster.account": "111111111111",
  "var.replicas": "3",
  "var.resilient": "true",
  "var.domain": "example.com",
  "var.dnsPolicy": "sync",
};

/**
 * kube-prometheus and the charts of `../shared/charts`, as plain manifests that trueup and kubectl
 * can both apply. It needs `hasOutsideData`.
 */
export function realisticWorkload(): KubeObject[] {
  const charts = chartSources();
  const namespaces = charts
    .flatMap(({ namespace }) => (namespace === "kube-system" ? [] : (namespace ?? [])))
    .map((name) => ({ apiVersion: "v1", kind: "Namespace", metadata: { name } }));
  const corpus = (name: string): KubeObject[] =>
    objectsOf({ name, path: outsideData("corpus", name) });
  const all = [
    ...namespaces,
    // One chart has a Certificate and an Issuer.
    ...corpus("cert-manager").filter(({ kind }) => kind === "CustomResourceDefinition"),
    ...corpus("kube-prometheus"),
    ...charts.flatMap(objectsOf),
  ];
  // Both kube-prometheus and a chart register the metrics API. The later object wins.
  return [...new Map(all.map((object) => [keyOf(identityOf(object)), object])).values()];
}

function chartSources(): Source[] {
  const config = load(readFileSync(outsideData("charts", "trueup.yaml"), "utf8"));
  const { bundles } = fill(config, ({ name }) => variables[name] ?? "").value as {
    bundles: Source[];
  };
  return bundles.map((source) => ({
    ...source,
    base: outsideData("charts"),
    // kube-prometheus has a Grafana of its own in `monitoring`.
    namespace: source.name === "grafana" ? "dashboards" : source.namespace,
    // No container runs on the stage, so this webhook would refuse every Service.
    ...(source.name === "load-balancers" && {
      helm: { values: { ...source.helm?.values, enableServiceMutatorWebhook: false } },
    }),
  }));
}

/** Hooks are left out, as kubectl cannot run them. */
function objectsOf(source: Source): KubeObject[] {
  const { manifests } = readSource({ ...source, kubernetesVersion: "1.34" });
  return manifests
    .map(({ object }) => object)
    .filter((object) => hookOf(object) === undefined)
    .map((object) => {
      const isClusterScoped =
        /^(Cluster|CustomResource|APIService|CSIDriver)|(Class|ClassParams|Configuration)$/.test(
          object.kind,
        );
      const namespace =
        object.metadata.namespace ?? (isClusterScoped ? undefined : source.namespace);
      return { ...object, metadata: { ...object.metadata, namespace } };
    });
}
