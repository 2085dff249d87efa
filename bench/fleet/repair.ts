import { valueAt } from "../../shared/json.ts";
import { figure, spread, type Suite, table } from "../report.ts";
import { waitFor, withFleet } from "./rig.ts";
import { openWatches, startWatcher } from "./watcher.ts";

const edits = 40;
const configMaps = { apiVersion: "v1", plural: "configmaps" };

export const repair: Suite = {
  name: "repair",
  run: () =>
    withFleet(async (rig) => {
      const { kube } = rig.first.apiServer;
      await rig.deploy(rig.workloadOf(500), { watch: {} });
      await rig.start();
      await startWatcher(rig, await openWatches(rig));
      const samples: number[] = [];
      // Another object each time: repeated edits of one are a fight, and are slowed on purpose.
      for (let index = 0; index < edits; index += 1) {
        const address = { namespace: `team-${index}`, name: "web" };
        const isRepaired = async (): Promise<boolean> =>
          valueAt(await kube.get(configMaps, address), "data", "level") === "info";
        const before = performance.now();
        await kube.patch(configMaps, address, { data: { level: "debug" } });
        await waitFor("a repair", isRepaired, 10);
        samples.push(performance.now() - before);
      }
      const p95 = samples.toSorted((a, b) => a - b)[Math.ceil(edits * 0.95) - 1] ?? NaN;
      return table(
        ["Edits in a row", "From an edit to its repair", "95th percentile"],
        [[edits, spread(samples), `${figure(p95)} ms`]],
      );
    }),
};
