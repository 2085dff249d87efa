/** Limits concurrency: it runs `work` as soon as a slot is free. */
export type Limiter = <T>(work: () => Promise<T>) => Promise<T>;

/**
 * Limits concurrent lists across clusters, which bounds a watcher's memory when it starts. An API
 * server may take 100 ms to confirm that its cache is current, so fewer would leave the CPU idle.
 */
export const fleetListLimiter = (): Limiter => createLimiter(12, 2_000);

/** Limits the concurrent lists of one cluster, so that it cannot take all the fleet-wide slots. */
export const clusterListLimiter = (): Limiter => createLimiter(2, 10_000);

/**
 * A semaphore whose slots time out. Work that takes longer than `slotTimeoutMs` keeps running but
 * gives up its slot, so a list that hangs does not block the others.
 */
function createLimiter(size: number, slotTimeoutMs: number): Limiter {
  const waiting: (() => void)[] = [];
  let free = size;

  return async (work) => {
    if (free > 0) free -= 1;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    let hasSlot = true;
    const release = (): void => {
      if (!hasSlot) return;
      hasSlot = false;
      const next = waiting.shift();
      if (next === undefined) free += 1;
      else next();
    };
    const timer = setTimeout(release, slotTimeoutMs);
    try {
      return await work();
    } finally {
      clearTimeout(timer);
      release();
    }
  };
}
