import { globSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { ensureBuilt } from "../../scripts/ensure-built.ts";
import { compileCache } from "./thrift.ts";

/** Vitest runs this before it starts any worker, so that every test finds dist/ up to date. */
export async function setup(): Promise<void> {
  // Node never drops an entry, and code in a temporary folder adds megabytes with every run.
  for (const file of globSync("*/*", { cwd: compileCache }).map((each) =>
    join(compileCache, each),
  )) {
    const writtenAtMs = statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - writtenAtMs > 3_600_000) rmSync(file, { force: true });
  }
  await ensureBuilt();
}
