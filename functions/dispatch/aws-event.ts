import type { AwsEvent } from "../../shared/contracts/aws-event.ts";
import { functionNamed } from "../../shared/contracts/wiring.ts";
import { settingsOf } from "../../shared/kind/settings.ts";
import type { Deployment } from "../../shared/release/deployment.ts";
import type { Invocation } from "../../shared/runtime/invocation.ts";
import { membersOf, readClusters } from "../../shared/store/table/clusters.ts";
import { builtInKinds } from "../kinds.ts";
import { pollCluster } from "./poll-cluster.ts";
import { enqueuePasses } from "./enqueue.ts";
import { recordEvent } from "./record-event.ts";
import { clusterPoll } from "../../shared/contracts/messages.ts";
import { mayBeSameSecret, secretIdIn } from "../../shared/aws/secret-ids.ts";
import { kubeconfigOf } from "../../shared/config/registered.ts";
import { registeredRegion } from "../../shared/config/selector.ts";

const clusterName = /^[\dA-Za-z][\w-]{0,99}$/;
/** The ARN of a cluster, or of something in one, such as `addon/CLUSTER/NAME/ID`. */
const clusterArn =
  /^arn:[\w-]+:eks:[\w-]+:\d{12}:(?:cluster|addon|podidentityassociation|access-entry)\/([^/]*)/;

/**
 * Acts on an AWS event: reads the cluster that it is about afresh, and enqueues passes of the kinds
 * that asked for such events. Nothing that the event says is taken as fact.
 */
export async function handleAwsEvent(
  event: AwsEvent,
  deployment: Deployment,
  invocation: Invocation,
): Promise<void> {
  const { fleet, log } = invocation;
  const { source, account, region, resource } = event;
  invocation.annotate({ event: { source, account, region, resource } });
  const name = clusterNameIn(event);
  if (name !== undefined) {
    await pollCluster(clusterPoll({ account, region, name }), deployment, invocation);
  }

  let isUsed = (await enqueueForKubeconfig(event, deployment, invocation)) || name !== undefined;
  for (const kind of builtInKinds) {
    const { events } = kind;
    if (events === undefined || functionNamed(deployment, kind.name) === undefined) continue;
    if (!Object.values(events.patterns).some((each) => each.source.includes(source))) continue;
    const config = settingsOf(kind, deployment.config);
    const isConcerned = await (
      await events.load()
    ).clustersConcerned(event, { config, fleet, log });
    if (isConcerned === undefined) continue;
    const idPrefix = name === undefined ? undefined : `${account}/${region}/${name}/`;
    const clusters = membersOf(await readClusters(fleet, idPrefix)).filter(isConcerned);
    await enqueuePasses(fleet, deployment, clusters, (each) =>
      each === kind.name ? "event" : undefined,
    );
    isUsed = true;
  }
  if (!isUsed) log.info("event ignored");
  await recordEvent(fleet, event, name);
}

/** Enqueues each function whose kubeconfig has changed. Resolves to whether there is one. */
async function enqueueForKubeconfig(
  event: AwsEvent,
  deployment: Deployment,
  { fleet }: Invocation,
): Promise<boolean> {
  const id = event.source === "aws.secretsmanager" ? secretIdIn(event) : undefined;
  if (id === undefined) return false;
  let isUsed = false;
  for (const entry of deployment.config.registeredClusters ?? []) {
    const uses = (name: string): boolean => mayBeSameSecret(kubeconfigOf(entry, name) ?? "", id);
    if (!deployment.functions.some(({ name }) => uses(name))) continue;
    const records = await readClusters(
      fleet,
      `${fleet.account}/${registeredRegion}/${entry.name}/`,
    );
    await enqueuePasses(fleet, deployment, membersOf(records), (name) =>
      uses(name) ? "event" : undefined,
    );
    isUsed = true;
  }
  return isUsed;
}

/** The name of the EKS cluster that an event is about, if it is about one. */
export function clusterNameIn({ source, resource, detail }: AwsEvent): string | undefined {
  if (source !== "aws.eks" && source !== "aws.tag") return undefined;
  const request = (key: string): string | undefined => detail("requestParameters", key);
  const arn = detail("responseElements", "cluster", "arn") ?? request("resourceArn") ?? resource;
  // The API calls the parameter `name`, and the samples in the EKS guide call it `clusterName`.
  const name =
    nameInArn(arn) ?? request("name") ?? request("clusterName") ?? detail("clusterName") ?? "";
  return clusterName.test(name) ? name : undefined;
}

/** An ARN that was part of a request's path may still be percent-encoded in CloudTrail's record. */
function nameInArn(arn: string | undefined): string | undefined {
  return clusterArn.exec(arn?.replace(/%3A/gi, ":").replace(/%2F/gi, "/") ?? "")?.[1];
}
