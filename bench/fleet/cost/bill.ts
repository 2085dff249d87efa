import type { Invocation } from "../../../test/stage/lambda/lambda.ts";
import { logsOf } from "../../../test/stage/lambda/telemetry.ts";
import { countersOf, pidsOf } from "../process.ts";
import type { FleetRig } from "../rig.ts";
import { assumed, prices } from "./prices.ts";

/** The lines of a bill, with their headings. `nat` is paid only if the traffic passes a NAT gateway. */
export const billLines = {
  compute: "Lambda's time",
  messages: "Messages and invocations",
  stores: "DynamoDB and S3",
  logs: "Logs",
  nat: "NAT traffic",
};

/** What a piece of work would cost on AWS, in dollars. */
export type Bill = Readonly<Record<keyof typeof billLines, number>>;

export async function billOf(
  { stage, units }: FleetRig,
  work: () => Promise<unknown>,
): Promise<Bill> {
  const { lambda, aws } = stage;
  const earlier = lambda.invocations();
  const counters = new Map(pidsOf(earlier).map((pid) => [pid, countersOf(pid)]));
  const before = { ...units, calls: aws.calls().length };
  await work();
  const invocations = lambda.invocations().slice(earlier.length);
  const calls = aws.calls().slice(before.calls);
  if (invocations.some(({ outcome }) => outcome !== "returned"))
    throw new Error("a function failed");

  let [gbSeconds, bytes] = [0, 0];
  for (const [name, own] of Map.groupBy(invocations, (each) => each.function)) {
    const { memoryMb } = lambda.find(name);
    let cpuMs = 0;
    for (const pid of pidsOf(own)) {
      const [from, to] = [counters.get(pid), countersOf(pid)];
      cpuMs += to.cpuMs - (from?.cpuMs ?? 0);
      bytes += to.bytes - (from?.bytes ?? 0);
    }
    const awsCalls = calls.filter(({ caller }) => caller.origin?.function === name).length;
    const ms =
      sum(own.map(({ durationMs = 0 }) => durationMs)) +
      cpuMs * Math.max(0, assumed.wholeCpuMb / memoryMb - 1) +
      (awsCalls + sum(logsOf(own).map(({ requests = 0 }) => requests))) * assumed.roundTripMs;
    gbSeconds += (memoryMb / 1024) * (ms / 1000);
  }
  const callsTo = (name: string): number => calls.filter(({ service }) => service === name).length;
  return {
    compute: gbSeconds * prices.lambdaGbSecond,
    // Each message is also received and deleted.
    messages:
      (callsTo("sqs") + 2 * invocations.length) * prices.sqsRequest +
      invocations.length * prices.lambdaRequest,
    stores:
      (units.read - before.read) * prices.tableRead +
      (units.write - before.write) * prices.tableWrite +
      callsTo("s3") * prices.s3Get,
    logs: (sum(invocations.map(logBytesOf)) / 2 ** 30) * prices.logGb,
    nat: (bytes / 2 ** 30) * prices.natGb,
  };
}

export function billWith(amountOf: (line: keyof Bill) => number): Bill {
  const lines = Object.keys(billLines) as (keyof Bill)[];
  return Object.fromEntries(lines.map((line) => [line, amountOf(line)])) as Bill;
}

/** Adds up bills, each taken so many times. */
export function total(parts: readonly (readonly [Bill, number])[]): Bill {
  return billWith((line) => sum(parts.map(([bill, times]) => bill[line] * times)));
}

export function withoutNat({ compute, messages, stores, logs }: Bill): number {
  return compute + messages + stores + logs;
}

export function sum(values: readonly number[]): number {
  return values.reduce((all, each) => all + each, 0);
}

function logBytesOf({ logs }: Invocation): number {
  return Buffer.byteLength(logs.join("\n")) + assumed.platformLogBytes;
}
