// Keeps what this release stores and prints, for later releases to be tested against:
//   scripts/with-tools.sh all node scripts/format-samples.ts
import { cpSync, existsSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import manifest from "../package.json" with { type: "json" };
import { derivedValues } from "../test/compatibility/derived.ts";
import { surface } from "../test/compatibility/surface.ts";
import { tourCommands } from "../test/compatibility/tour.ts";
import { checkout, ensureBuilt } from "./ensure-built.ts";
import { cleanUpOnAnyExit } from "../test/stage/exit.ts";
import { type Stage, startStage } from "../test/stage/stage.ts";
import { sampleAppliedBundle } from "./samples/applied.ts";
import { sampleFleet } from "./samples/fleet.ts";
import { saverInto } from "./samples/folder.ts";
import { sampleRegistered } from "./samples/registered.ts";
import { sampleUpgrade } from "./samples/upgrade.ts";

const folder = join(checkout, "test/fixtures/formats", manifest.version);
if (existsSync(folder)) throw new Error(`${folder} exists. A release's samples never change.`);

async function onNewStage(use: (stage: Stage) => Promise<void>): Promise<void> {
  const stage = await startStage();
  await use(stage).finally(() => stage.stop());
}

cleanUpOnAnyExit();
// A run that fails leaves no half of a set.
const draft = mkdtempSync(join(tmpdir(), "samples-"));
const save = saverInto(draft);
await ensureBuilt();
save("surface.json", surface());
save("derived.json", derivedValues());
await onNewStage((stage) => sampleAppliedBundle(stage, save));
await onNewStage((stage) => sampleFleet(stage, save));
await onNewStage((stage) => sampleRegistered(stage, save));
await onNewStage((stage) => sampleUpgrade(stage, save));
await onNewStage(async (stage) => save("commands.json", await tourCommands(stage)));
cpSync(draft, folder, { recursive: true });
