import { isDeepStrictEqual } from "node:util";
import { readShard } from "../../functions/watch/shards.ts";
import { acquireShardLease } from "../../functions/watch/shard-lease.ts";
import { readMemo } from "../../shared/eks/memo.ts";
import type { Fleet } from "../../shared/store/fleet.ts";
import { readDeliveries } from "../../shared/store/table/deliveries.ts";
import { deploymentDigestAddress } from "../../shared/store/table/deployment-digest.ts";
import { readEventRecords } from "../../shared/store/table/events.ts";
import { readKnownFunctions } from "../../shared/store/table/functions.ts";
import { historyFormat } from "../../shared/store/table/history-format.ts";
import { getItem } from "../../shared/store/table/items.ts";
import { takeLease } from "../../shared/store/table/leases.ts";
import {
  readLegacyNotifications,
  readNotification,
  sourceKey,
} from "../../shared/store/table/notifications.ts";
import { readRefresh } from "../../shared/store/table/refreshes.ts";
import { readStatus } from "../../shared/store/table/statuses.ts";

/** `name` is what follows the `#` in the partition key. */
type Reader = (
  fleet: Fleet,
  item: { pk: string; name: string; sk: string; data?: string },
) => Promise<unknown>;

const history: Reader = (fleet, { pk, sk }) => getItem(fleet, historyFormat, { pk, sk });

/** By the start of the partition key. Each resolves to something truthy if it has read the item. */
export const readers: Record<string, Reader> = {
  history,
  "history-by": history,
  deployment: (fleet, { pk, sk }) => getItem(fleet, deploymentDigestAddress.format, { pk, sk }),
  function: async (fleet, { sk }) => (await readKnownFunctions(fleet)).includes(sk),
  event: async (fleet, { sk }) =>
    (await readEventRecords(fleet)).some(({ type }) => sk.endsWith(`/${type}`)),
  refresh: (fleet, { sk }) => readRefresh(fleet, sk),
  share: (fleet, { sk }) => readShard(fleet, Number(sk)),
  shift: async (fleet, { sk }) =>
    !(await acquireShardLease(fleet, Number(sk), "another", fleet.clock.now())),
  notification: (fleet, { name, sk }) => readNotification(fleet, { function: name, about: sk }),
  notice: async (fleet, { sk }) =>
    (await readLegacyNotifications(fleet)).map(sourceKey).includes(sk),
  receipt: async (fleet, { sk }) => (await readDeliveries(fleet)).map(sourceKey).includes(sk),
  async lease(fleet, { name, sk, data = "{}" }) {
    const { wakeId, startedAt } = JSON.parse(data);
    const { state } = (await takeLease(fleet, name, sk, fleet.clock.now()))!;
    return state.timerId === wakeId && state.startedAt === startedAt;
  },
  async status(fleet, { name, sk }) {
    const { memo } = (await readStatus(fleet, name, sk))!;
    const isOfEks = ["addon", "pod-identity", "people"].includes(name);
    return !isOfEks || isDeepStrictEqual(readMemo(memo, fleet.clock.now()), memo);
  },
};

/** These show in the status, or have a test of their own. */
export const readElsewhere = ["cluster", "search", "suspension", "approval"];
