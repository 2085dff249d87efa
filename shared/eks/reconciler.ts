import type { Pass, Reconciler } from "../contracts/reconciler.ts";
import { unreadyUnits } from "../runtime/dependencies.ts";
import { readOverrides } from "../runtime/overrides.ts";
import type { PassContext } from "../runtime/pass.ts";
import { outcomeOf } from "../sync/outcome.ts";
import { eksApi } from "./api.ts";
import type { EksRequest } from "./driver.ts";
import type { EksReport } from "./sync.ts";

/** The reconciler of a kind whose units are EKS resources. */
export function eksReconciler(
  kind: string,
  context: PassContext,
  sync: (request: EksRequest, pass: Pass) => Promise<EksReport>,
): Reconciler {
  const { cluster, config, release, assignment, aws, fleet, previous } = context;
  return {
    async reconcile(pass) {
      const { clock, deadline, signal, onChange } = pass;
      const request: EksRequest = {
        fleetName: config.fleet,
        cluster,
        release,
        assignment,
        aws,
        eks: eksApi(aws, cluster.name, signal),
        fleet,
        clock,
        deadline,
        signal,
        onChange,
        isPlan: false,
        ...(await readOverrides(context)),
        unreadyUnits: (names) => unreadyUnits(context, kind, names),
        memo: previous?.memo,
      };
      const { memo, recheckAt: wanted, ...report } = await sync(request, pass);
      const outcome = { ...outcomeOf(report, clock), memo };
      const isSooner = wanted !== undefined && !(outcome.recheckAt && outcome.recheckAt < wanted);
      return isSooner ? { ...outcome, recheckAt: wanted } : outcome;
    },
  };
}
