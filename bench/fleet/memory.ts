import { ok, strictEqual } from "node:assert";
import { randomBytes } from "node:crypto";
import { valueAt } from "../../shared/json.ts";
import type { KubeObject } from "../../shared/kube/object.ts";
import { limits, megabyte } from "../../shared/yaml/limits.ts";
import { hasOutsideData, outsideData } from "../../test/support/outside-data.ts";
import { figure, progress, type Suite, table } from "../report.ts";
import { asYaml } from "../workload.ts";
import { addHeapProbe, retainedMb } from "./heap.ts";
import { peakRssMb, pidsOf } from "./process.ts";
import { redeployer } from "./redeploy.ts";
import { type FleetRig, withFleet } from "./rig.ts";

const quietPasses = 20;
const deploys = 20;
/** Measuring what is retained collects all garbage. After every deploy, that would lower the peak. */
const measuredDeploys = [1, 5, 10, 15, deploys];
/** How much more the last deploy may retain than the fifth. One leaked release is over 100 MB. */
const mostGrowthMb = 5;
const dayMs = 86_400_000;

type Row = readonly (string | number)[];

export const memory: Suite = {
  name: "memory",
  async run() {
    const largest = [
      ...(await ofDeploys(limits.objects, costlyText)),
      ...(await ofDeploys(128, (bytes) => "x".repeat(bytes))),
    ];
    const prometheus = (): string => outsideData("corpus", "kube-prometheus");
    const bundles = [
      ...(hasOutsideData ? [await ofBundle("kube-prometheus", 256, prometheus)] : []),
      await ofBundle("5,000 objects", 512, (rig) => rig.workloadOf(5000)),
    ];
    const steps = ["First apply", `${quietPasses} quiet passes`, "Full verification"];
    return [
      ...table(["Peak so far, MB", "Function's size", ...steps], bundles),
      ...table(["Bundle", "MB", ...measuredDeploys.map((each) => `Deploy ${each}`)], largest),
    ];
  },
};

/** The peak of the `bundle` function so far. It throws if Lambda would have killed the function. */
function checkedPeakMb({ stage: { lambda } }: FleetRig): number {
  const [peakMb, { memoryMb }] = [peakRssMb(lambda.invocations("bundle")), lambda.find("bundle")];
  ok(peakMb <= memoryMb, `bundle took ${figure(peakMb)} MB of its ${memoryMb}`);
  return peakMb;
}

function ofBundle(name: string, memoryMb: number, pathOf: (rig: FleetRig) => string): Promise<Row> {
  progress(`  ${name}`);
  return withFleet(async (rig) => {
    const { stage } = rig;
    /** The most requests of any pass, as a timer's may come before the sweep's. */
    async function sweepAfter(ms: number): Promise<number> {
      const before = stage.logs("bundle").length;
      await stage.clock.jump(ms);
      await stage.sweep("bundle");
      const lines = stage.logs("bundle").slice(before);
      const passes = lines.filter(({ message }) => message === "pass finished");
      if (passes.length === 0 || passes.some(({ changes }) => changes !== 0)) {
        throw new Error(`a sweep was not quiet: ${JSON.stringify(passes)}`);
      }
      return Math.max(...passes.map(({ requests }) => requests));
    }

    await rig.deploy(pathOf(rig));
    Object.assign(stage.lambda.find("bundle"), { memoryMb });
    await rig.start();
    const peaksMb = [checkedPeakMb(rig)];
    let quiet = 0;
    for (let pass = 0; pass < quietPasses; pass += 1) quiet = await sweepAfter(0);
    peaksMb.push(checkedPeakMb(rig));
    if ((await sweepAfter(dayMs)) < 2 * quiet) throw new Error("a day brought no verification");
    return [name, memoryMb, ...peaksMb, checkedPeakMb(rig)];
  });
}

/** Text that hardly compresses. A quarter of it is wide, which fills the limit on memory too. */
function costlyText(bytes: number, index: number): string {
  const random = randomBytes(bytes)
    .toString("base64")
    .slice(0, bytes - 3);
  return random + (index % 4 === 0 ? "€" : "EUR");
}

/** Deploys as many bytes as a bundle may hold, again and again, to one warm process. */
function ofDeploys(
  objects: number,
  textOf: (bytes: number, index: number) => string,
): Promise<Row[]> {
  const name = `${limits.bytes / megabyte} MB in ${figure(objects)} ConfigMaps`;
  progress(`  ${name}`);
  const configMap = (index: number, text: string): KubeObject => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: `part-${index}`, namespace: "default" },
    data: { text },
  });
  const length = Math.floor(limits.bytes / objects) - asYaml([configMap(objects, "")]).length;
  const rest = asYaml(
    Array.from({ length: objects - 1 }, (_, index) => configMap(index + 1, textOf(length, index))),
  );
  return withFleet(async (rig) => {
    const { stage, first } = rig;
    const changing = configMap(0, "deploy 1");
    await rig.deploy(stage.project({ "objects.yaml": asYaml([changing]) + rest }).folder);
    addHeapProbe(stage, "bundle");
    await rig.start();
    // `dispatch` asks for the pass of each deploy. This would ask for a second, which doubles the time.
    stage.queues.pause("rollout");
    const redeploy = redeployer(stage, "deploy 1");
    const [peaks, retained]: [number[], number[]] = [[], []];
    for (let deploy = 1; deploy <= deploys; deploy += 1) {
      if (deploy > 1) await redeploy(`deploy ${deploy}`);
      const configMaps = { apiVersion: "v1", plural: "configmaps" };
      const live = await first.apiServer.kube.get(configMaps, changing.metadata);
      strictEqual(valueAt(live, "data", "text"), `deploy ${deploy}`);
      strictEqual(pidsOf(stage.lambda.invocations("bundle")).length, 1, "it did not stay warm");
      const peakMb = checkedPeakMb(rig);
      progress(`    deploy ${deploy}: ${figure(peakMb)} MB`);
      if (!measuredDeploys.includes(deploy)) continue;
      peaks.push(peakMb);
      retained.push(await retainedMb(stage, "bundle"));
      progress(`      retained: ${figure(retained.at(-1) ?? NaN)} MB`);
    }
    const growthMb = (retained.at(-1) ?? NaN) - (retained[1] ?? NaN);
    ok(growthMb <= mostGrowthMb, `bundle retains ever more: ${retained.map(figure).join(", ")} MB`);
    return [
      [name, "Peak so far", ...peaks],
      ["", "Retained", ...retained],
    ];
  });
}
