import { after, agentName, declaresAgent } from "../../shared/eks/agent.ts";
import { everyEksCluster, mistakesInEntries, unitsOfEntries } from "../../shared/eks/entries.ts";
import { eventsAbout } from "../../shared/eks/events.ts";
import type { Kind } from "../../shared/kind/definition.ts";
import { addonGrants, readGrants } from "./grants.ts";
import { exactVersion, kindName, list, sections } from "./settings.ts";

export const addon: Kind<typeof sections> = {
  name: kindName,
  sections,
  memoryMb: 256,
  timeoutSeconds: 120,
  schedule: "rate(1 hour)",
  capabilities: ["goes-in-waves", "manages-eks-resources"],
  selectors: ({ addons }) => everyEksCluster(addons),
  units(config) {
    const entries = (config.addons ?? []).map((entry) =>
      entry.podIdentities.length > 0 && !entry.uninstall && declaresAgent(config)
        ? after(`${list.prefix}/${agentName}`, entry)
        : entry,
    );
    return unitsOfEntries(list, entries).map(({ entry: { version, uninstall }, ...unit }) => {
      const tracksVersions = (!uninstall && !exactVersion.test(version)) || undefined;
      return { ...unit, uninstall, released: { ...unit.released, tracksVersions } };
    });
  },
  mistakesIn: (config) => mistakesInEntries(list, config.addons ?? [], config),
  clusterRights: () => "none",
  awsGrants: addonGrants,
  planGrants: readGrants,
  keepsFiles: true,
  runsWhileSuspended: true,
  events: eventsAbout({
    id: "Addon",
    type: "addon",
    calls: ["CreateAddon", "UpdateAddon", "DeleteAddon"],
    notices: [
      "Creation Succeeded",
      "Creation Failed",
      "Update Succeeded",
      "Update Failed",
      "Deletion Succeeded",
      "Health Degraded",
      "Health Restored",
    ].map((what) => `EKS Addon ${what}`),
  }),
  plan: () => import("./plan.ts"),
  drill: () => import("./drill.ts"),
};
