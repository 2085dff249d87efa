import type { FleetSettings } from "../../../shared/config/schema.ts";
import { expiringCode } from "../../../shared/contracts/cluster.ts";
import { type Check, failed, passed } from "../../../shared/doctor/check.ts";
import type { ClusterView } from "../../../shared/status/cluster-view.ts";
import type { StoredNotification } from "../../../shared/store/table/notifications.ts";

export function checkListed({ registeredClusters = [] }: FleetSettings, name: string): Check {
  const entry = registeredClusters.find((each) => each.name === name);
  if (entry?.enabled) return passed("pins", "the config lists it");
  return failed("pins", {
    code: "not-pinned",
    where: name,
    what: `\`registeredClusters\` in the deployed config ${entry ? "has it turned off" : "does not list it"}`,
    fix: `${entry ? "Remove its `enabled: false`" : "Add it there"} and deploy`,
  });
}

/**
 * Judged by what the functions have stored, as each may read only its own kubeconfig. The function
 * that watches makes no passes, so its last notification stands in for a status.
 */
export function checkExpiry(
  { id, functions }: ClusterView,
  ofWatcher: readonly StoredNotification[],
): Check[] {
  const expiring = [
    ...ofWatcher.flatMap(({ about, problems }) => (about === id ? problems : [])),
    ...functions.flatMap(({ lastPass }) => lastPass?.warnings ?? []),
  ].filter(({ code }) => code === expiringCode);
  const bySecret = new Map(expiring.map((each) => [each.where, failed("expiry", each)]));
  return bySecret.size > 0
    ? [...bySecret.values()]
    : [passed("expiry", "no function has found its credential about to expire")];
}
