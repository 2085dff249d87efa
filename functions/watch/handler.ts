import "./small-heap.ts";
import { lambdaHandler } from "../../shared/runtime/invocation.ts";
import { parseWatchEvent } from "./event.ts";
import { assignShards } from "./assign.ts";
import { watchShard } from "./watcher.ts";

export const handler = lambdaHandler<unknown>("watch", async (event, invocation) => {
  const { share: shard } = parseWatchEvent(event);
  if (shard === undefined)
    await assignShards(process.env.AWS_LAMBDA_FUNCTION_NAME ?? "", invocation);
  // The scheduled invocation itself watches shard 0, which in most fleets is the only shard.
  await watchShard(shard ?? 0, invocation);
});
