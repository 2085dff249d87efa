import { heartbeatStatusIn } from "../../shared/contracts/liveness.ts";
import { functionNamed } from "../../shared/contracts/wiring.ts";
import { reconcilerHandler } from "../../shared/runtime/handler.ts";
import { providerOf } from "../../shared/clusters/providers.ts";
import { heartbeat } from "./definition.ts";
import { heartbeatReconciler } from "./reconciler.ts";

const { name } = heartbeat;

export const handler = reconcilerHandler(heartbeat, {
  reconciler: ({ config, cluster, deployment, fleet, previous }) =>
    heartbeatReconciler({
      config,
      cluster,
      schedule: (functionNamed(deployment, name) ?? heartbeat).schedule,
      previous: heartbeatStatusIn(previous),
      isDeleted: () => providerOf(cluster).isDeleted(fleet, cluster),
    }),
});
