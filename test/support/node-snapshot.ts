import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, mkdirSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";

// It must load no module. With `net` or `v8` in a snapshot, Node aborts when a worker thread loads it.
const script = `
// Node would take this class out of a snapshot, and not put it back.
const { Console } = console;
Object.defineProperty(console, "Console", { get: () => Console, set() {} });
`;

/**
 * Node's options to start from a snapshot, which is made if there is none. It holds only Node's own
 * modules. conda-forge's Node comes without one, and would compile those in every process.
 * A snapshot fits one build of Node and one set of V8's flags, so those are among the options.
 */
export function fromSnapshot(v8Flags: readonly string[] = []): string[] {
  const key = [process.versions, statSync(process.execPath).mtimeMs, script, v8Flags];
  const name = hash("sha256", JSON.stringify(key)).slice(0, 16);
  const file = join(import.meta.dirname, `../../.stage/snapshots/${name}.blob`);
  if (!existsSync(file)) {
    // Another worker may be making the same one.
    const draft = `${file}.${process.pid}`;
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(`${draft}.cjs`, script);
    const args = [...v8Flags, `--snapshot-blob=${draft}`, "--build-snapshot", `${draft}.cjs`];
    execFileSync(process.execPath, args, { env: {} });
    rmSync(`${draft}.cjs`);
    renameSync(draft, file);
  }
  return [...v8Flags, `--snapshot-blob=${file}`];
}
