import type { FleetSettings } from "../../shared/config/schema.ts";
import { labelsOf, matchesSelector } from "../../shared/config/selector.ts";
import type { Cluster } from "../../shared/contracts/cluster.ts";
import { minorOf } from "../../shared/versions.ts";
import { stepsBetween } from "../../shared/upgrade/checks/subject.ts";
import { asRolloutSettings, permittedVersions, upgradesIn } from "../../shared/upgrade/settings.ts";
import { listed } from "../../shared/wording.ts";
import type { Plan } from "../cluster/plan/summary.ts";

/** The control planes that are below a config's floor. Undefined if a deploy would upgrade none. */
export function forecastUpgrade(config: FleetSettings, all: readonly Cluster[]): Plan["upgrade"] {
  const settings = upgradesIn(config);
  if (settings === undefined || config.mode === "observe") return undefined;
  const { kubernetes } = settings;
  const clusters = all
    .filter((each) => !each.registered && matchesSelector(settings.clusters, labelsOf(each)))
    .filter(({ version }) => minorOf(version) < minorOf(kubernetes))
    .map(({ name, version }) => ({
      name,
      from: version,
      through: stepsBetween(version, kubernetes),
    }));
  if (clusters.length === 0) return undefined;

  const permitted = permittedVersions(settings);
  const lines = [...Map.groupBy(clusters, ({ from }) => from)].map(([from, alike]) => {
    const steps = stepsBetween(from, kubernetes);
    const names = listed(alike.map(({ name }) => name));
    return steps.every((each) => permitted.includes(each))
      ? `${[from, ...steps].join(" -> ")}, with their nodes: ${names}`
      : `${from} is too old, and will halt the upgrade until \`upgrades.from\` allows it: ${names}`;
  });
  const waves = [
    ...asRolloutSettings(config, settings).waves,
    { name: "rest", approval: settings.approval },
  ];
  const unapproved = waves.filter(({ approval }) => !approval).map(({ name }) => name);
  const approvals =
    unapproved.length === 0
      ? "Each wave waits for `trueup upgrade approve`."
      : `These waves open WITHOUT approval: ${unapproved.join(", ")}.`;
  return {
    heading: `Kubernetes will be upgraded to ${kubernetes}, and no deploy can undo that`,
    lines: [...lines, approvals, `Check first with \`trueup upgrade check --to ${kubernetes}\`.`],
    json: { kubernetes, clusters, wavesWithoutApproval: unapproved },
  };
}
