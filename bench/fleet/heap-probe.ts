/** Loaded into a function's process. On SIGUSR2 it collects all garbage and logs what is left. */
process.on("SIGUSR2", () => {
  // The second collection takes what only the weak references of the first were holding.
  globalThis.gc?.();
  globalThis.gc?.();
  console.log(JSON.stringify({ message: "memory retained", ...process.memoryUsage() }));
});
