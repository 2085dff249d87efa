import type { Template } from "../../../test/stage/cloudformation/assembly.ts";
import type { StageCluster } from "../../../test/stage/stage.ts";
import type { FleetRig } from "../rig.ts";
import { type Bill, billOf, billWith, total } from "./bill.ts";
import { monthMs, prices } from "./prices.ts";
import { firingsOf, standingCostOf } from "./template.ts";

const measuredSize = 8;
const rounds = 3;
const dayMs = 86_400_000;

/** A month's bills, by the name of the schedule that causes them. */
type Bills = ReadonlyMap<string, Bill>;

/** A month in which nothing changes. */
export interface Month {
  /** What the fleet costs at any size, without `watch`. */
  readonly fixed: Readonly<Record<"alarms" | "metrics" | "dashboard" | "polling", number>>;
  billsAt(size: number): Bills;
}

/** Measures a fleet of one cluster, which must be in sync, and then lets it grow. */
export async function measureMonth(
  rig: FleetRig,
  template: Template,
  prepare?: (cluster: StageCluster) => void,
): Promise<Month> {
  const { stage } = rig;
  const firings = firingsOf(template);
  const one = await billsOf(rig, firings);
  await stage.advance(dayMs);
  const verification = await billOf(rig, () => stage.sweep("bundle"));
  await rig.growTo(measuredSize, prepare);
  await rig.sweepAll([...firings.keys()]);
  const earlier = stage.metrics().length;
  const several = await billsOf(rig, firings);
  // CloudWatch bills a metric only for the hours in which it has values.
  const published = stage.metrics().slice(earlier);
  const metrics = new Set(published.map((each) => each.name + each.dimensions.service));
  return {
    fixed: { ...standingCostOf(template, false), metrics: metrics.size * prices.metric },
    billsAt: (size) =>
      extended(one, several, size).set(
        "full verification",
        total([[verification, (size * monthMs) / dayMs]]),
      ),
  };
}

async function billsOf(rig: FleetRig, firings: ReadonlyMap<string, number>): Promise<Bills> {
  const bills = new Map<string, Bill>();
  for (const [name, times] of firings) {
    const fire = (): Promise<void> => rig.sweepAll([name]);
    const parts: [Bill, number][] = [];
    await fire();
    for (let round = 0; round < rounds; round += 1) {
      parts.push([await billOf(rig, fire), times / rounds]);
    }
    bills.set(name, total(parts));
  }
  return bills;
}

/** Along the line through both measured sizes. Noise never makes a further cluster a saving. */
function extended(one: Bills, several: Bills, size: number): Map<string, Bill> {
  const steps = (size - 1) / (measuredSize - 1);
  return new Map(
    [...one].map(([name, low]) => {
      const high = several.get(name) ?? low;
      return [name, billWith((line) => low[line] + steps * Math.max(0, high[line] - low[line]))];
    }),
  );
}
