import { clusterLabel } from "../../functions/machine/gce/instance.ts";
import { bundleOf, managedSecretsOf } from "../../functions/secret/managed-secret.ts";
import { sections } from "../../functions/secret/settings.ts";
import { adoptedAsOwnIn, adoptedOrigin } from "../../shared/eks/ownership.ts";
import { withHooksAsObjects } from "../../shared/release/former-hooks.ts";
import { catalogOf } from "../../shared/sync/observe/catalog.ts";
import { desiredObjectsOf, valuesHash } from "../../shared/sync/observe/desired.ts";
import { annotated, configMap, job, secret } from "../support/objects.ts";

/**
 * Hashes and names that are stored, then worked out again and compared, here from fixed input. If
 * one changed, an upgrade would run Jobs again, rewrite Secrets, or disown Secrets and instances.
 */
export function derivedValues(): Record<string, unknown> {
  const secrets = [{ name: "a.sample", namespaces: ["apps"], data: [{ from: "sample" }] }];
  const config = sections.secrets.parse(secrets);
  const placement = managedSecretsOf(config[0]!)[0]!;
  const bundle = bundleOf(placement, { source: "source", data: { key: "c2FtcGxl" } });
  const target = desiredObjectsOf(bundle, catalogOf([], []))[0]!;

  const hook = annotated(job("migrate"), { "helm.sh/hook": "pre-upgrade" });
  const chart = [hook, configMap("settings"), secret("password", { key: "sample" })];
  const manifests = withHooksAsObjects(chart.map((object) => ({ object, source: "chart" })));

  return {
    bundleOfSecret: placement.id,
    hashOfSecret: target.hash,
    hashOfSecretValues: valuesHash(target, "nonce"),
    jobOfHelmHook: manifests[0]!.object,
    originsOfAdopted: [adoptedOrigin, adoptedAsOwnIn("release@1")],
    labelOfCluster: clusterLabel("arn:aws:eks:us-east-1:123456789012:cluster/prod"),
  };
}
