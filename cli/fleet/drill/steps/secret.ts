import { secret } from "../../../../functions/secret/definition.ts";
import { secretBundleName } from "../../../../functions/secret/settings.ts";
import { labelsOf, matchesSelector } from "../../../../shared/config/selector.ts";
import { fieldManagerName } from "../../../../shared/contracts/names.ts";
import { settingsOf } from "../../../../shared/kind/settings.ts";
import type { Kube } from "../../../../shared/kube/client.ts";
import { secrets } from "../../../../shared/sync/kinds.ts";
import {
  refusal,
  requestPass,
  requireInSync,
  type Scene,
  seeStatus,
  type Step,
  waitFor,
} from "../scene.ts";
import { findTarget, targetName } from "./target.ts";

/** It deletes the Secret rather than editing it, because that takes no look at its values. */
export async function secretStep(scene: Scene, kube: Kube, namespace: string): Promise<Step> {
  const { examination, cluster } = scene;
  const target = await findTarget(kube, {
    resource: secrets,
    namespace,
    fleet: examination.fleet.name,
    manager: fieldManagerName(secret.name),
  });
  // A Secret that has left the config keeps its stamp, and would not come back.
  const entry = settingsOf(secret, examination.config).secrets.find(
    ({ name, namespaces, clusters }) =>
      name === targetName &&
      namespaces.includes(namespace) &&
      matchesSelector(clusters, labelsOf(cluster)),
  );
  if (entry === undefined || entry.uninstall)
    throw refusal(target.description, "no entry in `secrets` puts it there any more");

  return {
    name: "secret",
    does: `delete ${target.description}, ask for a pass, and wait for it to come back`,
    async run() {
      await requireInSync(scene, secret.name, secretBundleName(entry));
      const isBack = await target.delete();
      await requestPass(scene, secret.name);
      await waitFor(scene, "the Secret to come back", isBack, seeStatus(scene));
    },
  };
}
