import { intervalMs } from "../../../shared/config/next-run.ts";
import type { Resource, Template } from "../../../test/stage/cloudformation/assembly.ts";
import { sum } from "./bill.ts";
import { assumed, monthMs, prices } from "./prices.ts";

/** How often each schedule fires in a month, by the name that the stage knows it by. */
export function firingsOf({ Resources }: Template): Map<string, number> {
  const rules = Object.values(Resources).flatMap(({ Properties }) =>
    Properties?.ScheduleExpression === undefined ? [] : [Properties],
  );
  return new Map(
    rules.map(({ ScheduleExpression, Targets: [{ Input }] }) => {
      const message = JSON.parse(Input);
      return [
        message.function ?? message.type ?? "watch",
        monthMs / intervalMs(ScheduleExpression),
      ];
    }),
  );
}

/** What the resources of `watch`, or all others, cost in a month in which nothing happens. */
export function standingCostOf(
  { Resources }: Template,
  isOfWatch: boolean,
): Record<"alarms" | "dashboard" | "polling", number> {
  const chosen = Object.values(Resources).filter(
    ({ Metadata }) => /\/watch\//i.test(Metadata?.["aws:cdk:path"] ?? "") === isOfWatch,
  );
  const all = (type: string): Resource[] => chosen.filter(({ Type }) => Type === type);
  const pollsAMonth = (monthMs / 60_000) * assumed.idlePollsAMinute;
  return {
    alarms: sum(all("AWS::CloudWatch::Alarm").map(metricsIn)) * prices.metricInAlarm,
    dashboard: all("AWS::CloudWatch::Dashboard").length * prices.dashboard,
    polling: all("AWS::Lambda::EventSourceMapping").length * pollsAMonth * prices.sqsRequest,
  };
}

function metricsIn({ Properties }: Resource): number {
  const queries: readonly object[] | undefined = Properties?.Metrics;
  return queries?.filter((each) => "MetricStat" in each).length ?? 1;
}
