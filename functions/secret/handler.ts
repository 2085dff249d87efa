import type { AwsSettings } from "../../shared/aws/clients.ts";
import { readOverrides } from "../../shared/runtime/overrides.ts";
import type { PassContext } from "../../shared/runtime/pass.ts";
import { reconcilerHandler } from "../../shared/runtime/handler.ts";
import { secret } from "./definition.ts";
import { accountRegionOfSource } from "./sources.ts";
import { secretReconciler } from "./reconciler.ts";
import { createValueCache, openStore } from "./store.ts";

const values = createValueCache();

export const handler = reconcilerHandler(secret, {
  async reconciler(context) {
    const { config, cluster, fleet, release, assignment } = context;
    return secretReconciler({
      config,
      cluster,
      store: openStore((from) => awsFor(context, from), values, fleet.signal),
      release: { id: release.id, sequence: assignment.sequence },
      ...(await readOverrides(context)),
    });
  },
});

/**
 * Chooses the region and credentials for reading a source. trueup has no role in an account outside
 * the fleet, so there it uses the function's own role, which the source's resource policy must
 * allow.
 */
function awsFor({ config, fleet }: PassContext, from: string): AwsSettings {
  const location = accountRegionOfSource(from);
  if (location === undefined) return fleet.aws.home;
  const isInMember = config.accounts.some(({ id }) => id === location.account);
  return fleet.aws.at(isInMember ? location : { ...location, account: fleet.account });
}
