const [shortestMs, longestMs] = [30_000, 180_000];
const margin = 1.25;

/**
 * How long a watcher keeps running after it has lost its lease, while its successor lists. That will
 * take about as long as the watcher's own start did.
 */
export function overlapAfter(startMs: number): number {
  return Math.min(Math.max(margin * startMs, shortestMs), longestMs);
}
