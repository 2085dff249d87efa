import { strictEqual } from "node:assert";
import { figure, progress, spread, type Suite, table } from "../report.ts";
import { workload, workloadKinds } from "../workload.ts";
import { bundleOf, expectQuiet, withRig } from "./rig.ts";

export const scale: Suite = {
  name: "scale",
  run: async () => [
    ...table(
      ["In a warm function", "First pass (one run)", "Quiet pass", "Its requests", "Its kB"],
      [
        ["500 objects", ...(await measure(500, 1))],
        ["5,000 objects", ...(await measure(5000, 1))],
        ["500 objects in 20 bundles", ...(await measure(500, 20))],
      ],
    ),
    ...table(["Pruning", "Requests", "Writes among them", "kB"], [await measurePrune(500, 200)]),
  ],
};

function measure(objects: number, bundleCount: number): Promise<(string | number)[]> {
  progress(`  ${objects} objects in ${bundleCount} bundles`);
  return withRig({ audit: true }, async (rig) => {
    const tenants = Map.groupBy(
      workload(objects, "team"),
      (_, index) => Math.floor(index / workloadKinds) % bundleCount,
    );
    const bundles = [...tenants].map(([index, share]) => bundleOf(`tenants-${index}`, share));
    const pass = (): Promise<unknown> => rig.warmPass(bundles, "bench");
    const first = await rig.timed(pass);
    const { requests, bytes } = expectQuiet(await rig.counted(pass), workloadKinds + 3);
    const quietMs: number[] = [];
    for (let round = 0; round < 15; round += 1) quietMs.push((await rig.timed(pass)).ms);
    return [`${figure(first.ms)} ms`, spread(quietMs), requests, bytes / 1000];
  });
}

function measurePrune(objects: number, leaving: number): Promise<(string | number)[]> {
  progress(`  pruning ${leaving} of ${objects} objects`);
  return withRig({ audit: true }, async (rig) => {
    async function deletesOfPass(size: number): Promise<number | undefined> {
      const bundle = bundleOf("tenants", workload(size, "team"), { allow: ["prune"] });
      const [report] = (await rig.warmPass([bundle], "bench")).bundles;
      return report?.objects.filter(({ state }) => state === "deleted").length;
    }
    await deletesOfPass(objects);
    const { requests, writes, bytes } = await rig.counted(async () =>
      strictEqual(await deletesOfPass(objects - leaving), leaving),
    );
    const name = `${leaving} of ${objects} objects, ${leaving / workloadKinds} of them Namespaces`;
    return [name, requests, writes, bytes / 1000];
  });
}
