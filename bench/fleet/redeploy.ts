import { hash } from "node:crypto";
import { join } from "node:path";
import { gunzipSync, gzipSync } from "node:zlib";
import { activate } from "../../functions/activate/activate.ts";
import { buildFolder } from "../../functions/activate/definition.ts";
import { buildId, readBuild, writeBuild } from "../../shared/release/build.ts";
import { makeIndex, objectHashes } from "../../shared/release/format.ts";
import { fleetOf } from "../../test/stage/fleet.ts";
import type { Stage } from "../../test/stage/stage.ts";

/**
 * Returns a way to deploy the latest build again with one text replaced, without the many seconds
 * that a synthesis of 100 MB takes. Each such deploy puts one more blank line before every object
 * file, so no file has a name that a function has seen, and the whole release is loaded afresh.
 */
export function redeployer(stage: Stage, original: string): (text: string) => Promise<void> {
  const { lambda } = stage;
  const folder = join(lambda.find("activate").folder, buildFolder);
  const { event } = lambda.invocations("activate").at(-1) ?? {};
  const build = readBuild(folder);
  const { version: _version, id: _id, ...desiredState } = build.index;
  const stored = objectHashes(build.index).map((name) => {
    const bytes = build.files.get(name) ?? Buffer.of();
    return { name, bytes, content: gunzipSync(bytes) };
  });
  const ignore = (): void => {};
  const invocation = {
    fleet: fleetOf(stage),
    endsAt: new Date("2100-01-01"),
    log: { info: ignore, warn: ignore },
    annotate: ignore,
    measure: ignore,
  };
  let blankLines = "";

  return async (text) => {
    blankLines += "\n";
    const files = new Map(build.files);
    let state = JSON.stringify(desiredState);
    for (const { name, bytes, content } of stored) {
      const edited = content.includes(original)
        ? Buffer.from(content.toString().replace(original, text))
        : undefined;
      const newName = hash("sha256", Buffer.concat([Buffer.from(blankLines), edited ?? content]));
      files.delete(name);
      // Gzip streams can be joined, so the unchanged files need not be compressed again.
      files.set(newName, Buffer.concat([gzipSync(blankLines), edited ? gzipSync(edited) : bytes]));
      state = state.replace(name, newName);
    }
    const next = { ...build, index: makeIndex(JSON.parse(state)), files };
    writeBuild(next, folder);
    await activate({ ...event.ResourceProperties, Build: buildId(next) }, folder, invocation);
    await stage.settle();
  };
}
