import { setFlagsFromString } from "node:v8";

// Lambda lets V8's heap take all of a function's memory, and sets that limit on the command line,
// where NODE_OPTIONS cannot override it. V8 reads the flags here each time it needs them, so they
// work in a running process. They cost CPU time, and are only for a function that is short of memory.

/** Collects garbage once the heap has grown by 15%. V8 would let it grow by a half or more. */
export function collectGarbageSooner(): void {
  setFlagsFromString("--heap-growing-percent=15");
}

/**
 * For a function that holds much and mostly waits. The young generation keeps its present size
 * rather than growing to 32 MB, and the last and hungriest of V8's compilers stays unused.
 */
export function favorMemoryOverSpeed(): void {
  collectGarbageSooner();
  setFlagsFromString("--semi-space-growth-factor=1 --no-parallel-scavenge --no-turbofan");
}
