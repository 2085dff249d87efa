import { deepStrictEqual } from "node:assert";
import { readdirSync } from "node:fs";
import { readSource } from "../../shared/source/read.ts";
import { hasOutsideData, outsideData } from "../../test/support/outside-data.ts";
import { figure, progress, spread, type Suite, table } from "../report.ts";
import { stateOfFolder } from "./end-state.ts";
import { bundleOf, expectQuiet, withRig } from "./rig.ts";

const rounds = 3;

export const corpus: Suite = {
  name: "corpus",
  async run() {
    if (!hasOutsideData)
      return ["Skipped: the real sets are in ../shared/corpus, which is not there.", ""];
    const sets = readdirSync(outsideData("corpus"), { withFileTypes: true }).filter((each) =>
      each.isDirectory(),
    );
    const rows = [];
    for (const { name } of sets) rows.push(await measure(name));
    return table(
      [
        "Set",
        "Objects",
        "Kinds",
        "First `trueup apply`",
        "Quiet `trueup apply`",
        "Warm quiet pass",
        "Its requests",
        "Quiet kubectl",
        "Its requests",
      ],
      rows,
    );
  },
};

/** On a server of its own, as the sets' webhooks and APIServices disturb each other. */
function measure(name: string): Promise<(string | number)[]> {
  progress(`  ${name}`);
  return withRig({ audit: true }, async (rig) => {
    const path = outsideData("corpus", name);
    const objects = readSource({ name, path }).manifests.map(({ object }) => object);
    const bundles = [bundleOf(name, objects)];
    const first = await rig.timed(() => rig.trueup(path, name));
    const ours = expectQuiet(await rig.counted(() => rig.warmPass(bundles)));
    const [whole, warm] = [
      await times(() => rig.trueup(path, name)),
      await times(() => rig.warmPass(bundles)),
    ];
    // kubectl goes last, on the very same objects. Defaults inside atomic fields count as conflicts.
    let refused = false;
    const kubectl = (): Promise<unknown> =>
      rig
        .run("kubectl", ["apply", "--server-side", "--force-conflicts", "-R", "-f", path])
        .catch((error: unknown) => {
          if (!String(error).includes("failed calling webhook")) throw error;
          refused = true;
        });
    const left = await stateOfFolder(rig, path);
    await kubectl();
    await rig.counted(kubectl);
    deepStrictEqual(await stateOfFolder(rig, path), left);
    const theirs = await rig.counted(kubectl);
    const peer = spread(await times(kubectl)) + (refused ? ", refused by the set's webhook" : "");
    const kinds = new Set(objects.map(({ kind }) => kind)).size;
    return [
      name,
      objects.length,
      kinds,
      `${figure(first.ms)} ms`,
      spread(whole),
      spread(warm),
      ours.requests,
      peer,
      theirs.requests,
    ];

    async function times(work: () => Promise<unknown>): Promise<number[]> {
      const samples: number[] = [];
      for (let round = 0; round < rounds; round += 1) samples.push((await rig.timed(work)).ms);
      return samples;
    }
  });
}
