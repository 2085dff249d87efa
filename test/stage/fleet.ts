import { connectAws } from "../../shared/aws/clients.ts";
import { readDeployment } from "../../shared/release/deployment.ts";
import { type Fleet, parseLocator } from "../../shared/store/fleet.ts";
import { groupName } from "../../shared/contracts/names.ts";
import { type Overview, readOverview } from "../../shared/status/overview.ts";
import type { ClusterView } from "../../shared/status/cluster-view.ts";
import type { AuditEvent } from "../support/control-plane.ts";
import { readState } from "../../shared/rollout/store.ts";
import { parseArn } from "./aws/call.ts";
import type { DeployedFunction } from "./lambda/environment.ts";
import type { Stage, StageCluster } from "./stage.ts";

/** Tests ask for the fleet at every step of the clock, and new SDK clients cost more than a call. */
const connections = new WeakMap<DeployedFunction, Fleet["aws"]>();

/** The deployed fleet as an administrator's command has it, for use with shared/store. */
export function fleetOf({ aws, lambda, clock }: Stage): Fleet {
  const dispatch = lambda.find("dispatch");
  const { arn, variables } = dispatch;
  const { credentials, ...settings } = aws.settings(parseArn(arn));
  const connection =
    connections.get(dispatch) ?? connectAws({ ...settings, credentials: async () => credentials });
  connections.set(dispatch, connection);
  return {
    ...parseLocator(arn, variables.TRUEUP_FLEET ?? ""),
    aws: connection,
    clock,
    signal: new AbortController().signal,
  };
}

/** What `trueup status` would show, without the cost of a process. */
export async function overviewOf(stage: Stage): Promise<Overview> {
  const fleet = fleetOf(stage);
  const deployment = await readDeployment(fleet);
  if (deployment === undefined) throw new Error("no release has been activated");
  return readOverview(fleet, deployment);
}

export async function viewOf(stage: Stage, name: string): Promise<ClusterView | undefined> {
  return (await overviewOf(stage)).clusters.find((cluster) => cluster.name === name);
}

/** Advances the stage until the rollout has ended and each of these clusters is in sync. */
export async function untilInSync(stage: Stage, ...names: readonly string[]): Promise<void> {
  await stage.until(async () => {
    if ((await readState(fleetOf(stage))).rollout.phase === "running") return false;
    const { clusters } = await overviewOf(stage);
    return names.every((name) => clusters.find((each) => each.name === name)?.state === "in-sync");
  });
}

/** From the cluster's audit log: the requests that one function has made. */
export function requestsBy(stage: Stage, name: string, { apiServer }: StageCluster): AuditEvent[] {
  const username = groupName(fleetOf(stage).name, name);
  return apiServer.signedRequests().filter(({ user }) => user.username === username);
}
