import { expect, onTestFinished, test, vi } from "vitest";
import { fleetListLimiter } from "../../../functions/watch/cluster/limiter.ts";

test("only a few lists run at once, and those that hang give up their slots", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const limiter = fleetListLimiter();
  let started = 0;
  for (let list = 0; list < 30; list += 1) void limiter(() => new Promise(() => (started += 1)));

  await vi.advanceTimersByTimeAsync(1_000);
  const atFirst = started;
  await vi.advanceTimersByTimeAsync(1_000);

  expect([atFirst, started]).toEqual([12, 24]);
});
