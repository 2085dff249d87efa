import { labelsOf, matchesSelector } from "../../shared/config/selector.ts";
import { type Drill, type DrillStep, refusal, targetName } from "../../shared/kind/drill.ts";
import { settingsOf } from "../../shared/kind/settings.ts";
import { secrets } from "../../shared/sync/kinds.ts";
import { secretBundleName, sections } from "./settings.ts";

/** It deletes the Secret rather than editing it, because that takes no look at its values. */
export async function steps(
  drill: Drill,
  { secret: namespace }: { readonly secret?: string },
): Promise<DrillStep[]> {
  if (namespace === undefined) return [];
  const target = await drill.findTarget(secrets, namespace);
  // A Secret that has left the config keeps its stamp, and would not come back.
  const entry = settingsOf({ name: "secret", sections }, drill.deployment.config).secrets.find(
    ({ name, namespaces, clusters }) =>
      name === targetName &&
      namespaces.includes(namespace) &&
      matchesSelector(clusters, labelsOf(drill.cluster)),
  );
  if (entry === undefined || entry.uninstall)
    throw refusal(target.description, "no entry in `secrets` puts it there any more");

  return [
    {
      name: "secret",
      does: `delete ${target.description}, ask for a pass, and wait for it to come back`,
      async run() {
        await drill.requireInSync(secretBundleName(entry));
        const isBack = await target.delete();
        await drill.requestPass();
        await drill.waitFor("the Secret to come back", isBack);
      },
    },
  ];
}
