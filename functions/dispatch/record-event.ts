import type { AwsEvent } from "../../shared/contracts/aws-event.ts";
import type { Fleet } from "../../shared/store/fleet.ts";
import { writeEventRecord } from "../../shared/store/table/events.ts";

const eksArn = /^arn(:|%3A)[\w-]+\1eks\1[\w-]+\1\d{12}\1/i;

/** Notes that an event about EKS has come, and which cluster `dispatch` took it to be about. */
export async function recordEvent(
  fleet: Fleet,
  { source, account, region, type, keys, detail }: AwsEvent,
  cluster: string | undefined,
): Promise<void> {
  if (source !== "aws.eks" && source !== "aws.tag") return;
  // The tags of a node group, say, are passed over on purpose.
  if (cluster === undefined && eksArn.test(detail("requestParameters", "resourceArn") ?? ""))
    return;
  const at = fleet.clock.now().toISOString();
  await writeEventRecord(fleet, { account, region, type, cluster, keys, at });
}
