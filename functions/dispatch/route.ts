import { readDeployment } from "../../shared/release/deployment.ts";
import type { Invocation } from "../../shared/runtime/invocation.ts";
import { handleAwsEvent } from "./aws-event.ts";
import { publishFleetMetrics } from "./fleet-metrics.ts";
import { pollCluster } from "./poll-cluster.ts";
import type { Input } from "./input.ts";
import { publishNotifications } from "./publish.ts";
import { warnOfEndingSupport } from "./support.ts";
import { sweep } from "./sweep.ts";
import { sendTestNotification } from "./test-notification.ts";

/** Handles one message from either queue of `dispatch`. */
export async function route(input: Input, invocation: Invocation): Promise<void> {
  const deployment = await readDeployment(invocation.fleet);
  if (deployment === undefined) return invocation.log.info("no release is active yet");
  switch (input.type) {
    case "sweep":
      return sweep(input, deployment, invocation);
    case "release":
      await sweep(input, deployment, invocation);
      // Metrics are published at once, or a new fleet would set off the alarm on missing metrics.
      return publishFleetMetrics(deployment, invocation);
    case "census":
      return publishFleetMetrics(deployment, invocation);
    case "support":
      return warnOfEndingSupport(deployment, invocation);
    case "notices":
      return publishNotifications(invocation, deployment, new Date(input.causedAt));
    case "drill":
      return sendTestNotification(input.code, deployment, invocation);
    case "cluster":
      return pollCluster(input, deployment, invocation);
    case "event":
      if (input.event === undefined) return invocation.log.info("event ignored");
      return handleAwsEvent(input.event, deployment, invocation);
  }
}
