import { readShard } from "../../../functions/watch/shards.ts";
import { acquireShardLease } from "../../../functions/watch/shard-lease.ts";
import { fleetOf } from "../../../test/stage/fleet.ts";
import { figure, type Suite, table } from "../../report.ts";
import { declareEksSide } from "../eks-side.ts";
import { type FleetRig, withFleet } from "../rig.ts";
import { type Bill, billLines, billOf, sum, total, withoutNat } from "./bill.ts";
import { measureMonth, type Month } from "./month.ts";
import { assumed, monthMs, prices } from "./prices.ts";
import { standingCostOf } from "./template.ts";

const sizes = [1, 20, 100, 1000];
const detailedSize = 100;
const clustersPerWatcher = 100;
const renewalMs = 15_000;
const ticks = "watch";
const activities: Readonly<Record<string, string>> = {
  [ticks]: "ticks of `watch`",
  census: "fleet metrics",
  support: "ends of support",
  "full verification": "full verification",
};

/** What `watch` adds to a month, besides its ticks. */
interface WatchCost {
  readonly fixed: number;
  readonly eachWatcher: number;
}

export const cost: Suite = {
  name: "cost",
  async run() {
    const [plain, watch] = await withFleet(measureWithWatch);
    const whole = await withFleet(measureWithEksSide);
    const watching = (size: number): number =>
      watch.fixed +
      Math.ceil(size / clustersPerWatcher) * watch.eachWatcher +
      withoutNat(billAt(plain, size, true));
    const details = new Map([...whole.billsAt(detailedSize), ...plain.billsAt(detailedSize)]);
    return [
      ...table(
        [
          "Clusters",
          "A month (a cluster)",
          "With a NAT gateway",
          "With the EKS kinds and upgrades",
          "With `watch`",
        ],
        sizes.map((size) => [
          size,
          ...[
            costAt(plain, size),
            costAt(plain, size) + prices.natGateway + billAt(plain, size).nat,
            costAt(whole, size),
            costAt(plain, size) + watching(size),
          ].map((all) => `${dollars(all)} (${dollars(all / size)})`),
        ]),
      ),
      ...table(
        ["At any size", "Alarms", "Dashboard", "Idle polling", "Metrics"],
        Object.entries({
          "The default functions": plain,
          "With the EKS kinds and upgrades": whole,
        }).map(([name, { fixed }]) => [
          name,
          ...[fixed.alarms, fixed.dashboard, fixed.polling, fixed.metrics].map(dollars),
        ]),
      ),
      ...table(
        [`A month of ${figure(detailedSize)} clusters`, ...Object.values(billLines)],
        [...details]
          .filter(([, bill]) => withoutNat(bill) >= 0.05)
          .sort(([, a], [, b]) => withoutNat(b) - withoutNat(a))
          .map(([name, bill]) => [
            activities[name] ?? `\`${name}\``,
            ...Object.values(bill).map(dollars),
          ]),
      ),
      `Each watcher costs ${dollars(watch.eachWatcher)} a month, and serves ${clustersPerWatcher} clusters.`,
      "",
    ];
  },
};

async function measureWithWatch(rig: FleetRig): Promise<[Month, WatchCost]> {
  const { stage } = rig;
  const template = await rig.deploy(rig.workloadOf(500), { watch: { clustersPerWatcher } });
  await rig.start();
  // With the shard's lease taken, each tick of `watch` returns at once, as all but one in fourteen do.
  const renew = (): Promise<unknown> =>
    acquireShardLease(fleetOf(stage), 0, "bench", new Date("2100"));
  await renew();
  stage.lambda.longRunning.clear();
  const month = await measureMonth(rig, template);
  const renewal = await billOf(rig, () => readShard(fleetOf(stage), 0).then(renew));
  const gbSeconds = (stage.lambda.find("watch").memoryMb / 1024) * (monthMs / 1000);
  const eachWatcher =
    gbSeconds * assumed.watcherOverlap * prices.lambdaGbSecond +
    renewal.stores * (monthMs / renewalMs);
  const fixed = sum(Object.values(standingCostOf(template, true))) + prices.metric;
  return [month, { fixed, eachWatcher }];
}

async function measureWithEksSide(rig: FleetRig): Promise<Month> {
  const { settings, fill } = declareEksSide(rig.stage);
  const upgrades = { kubernetes: rig.first.version };
  const template = await rig.deploy(rig.workloadOf(500), { ...settings, upgrades });
  fill(rig.first);
  await rig.start();
  return measureMonth(rig, template, fill);
}

/** The bill for the ticks of `watch`, or for all else. */
function billAt(month: Month, size: number, isOfWatch = false): Bill {
  const bills = [...month.billsAt(size)].filter(([name]) => (name === ticks) === isOfWatch);
  return total(bills.map(([, bill]) => [bill, 1]));
}

function costAt(month: Month, size: number): number {
  return sum(Object.values(month.fixed)) + withoutNat(billAt(month, size));
}

function dollars(amount: number): string {
  return `$${amount.toFixed(2)}`;
}
