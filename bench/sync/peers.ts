import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { cliProgram } from "../../test/stage/cli.ts";
import { docsFolder, progress, type Suite, table } from "../report.ts";
import { workload, workloadKinds } from "../workload.ts";
import { chartOf } from "./chart.ts";
import { expectSameEndState } from "./end-state.ts";
import { fluxDiffOf } from "./flux.ts";
import { startRelay } from "./relay.ts";
import { bundleOf, expectQuiet, type Rig, type Sample, type Traffic, withRig } from "./rig.ts";
import { cells, times } from "./samples.ts";

const objects = 500;
const rounds = 9;
/** A single pass is too short for the 10 ms steps in which the server's CPU time is counted. */
const warmPassesASample = 10;

const labels = {
  warm: "trueup, warm function",
  trueup: "trueup apply",
  kubectl: "kubectl apply --server-side",
  flux: "flux diff kustomization",
};
type Tool = keyof typeof labels;
type Rivals = Record<"trueup" | "kubectl", Sample[]>;
const tools = Object.keys(labels) as Tool[];

export const peers: Suite = {
  name: "peers",
  async run(publishing) {
    const { traffic, drifted } = await withRig({ audit: true }, countRequests);
    const quiet = await withRig({ audit: false }, timeQuietPasses);
    const [near, far] = await withRig(
      { audit: false },
      async (rig) =>
        [
          await timeFirstApplies(rig, "near", rig.cluster.kubeconfig),
          await timeFirstApplies(rig, "far", (await startRelay(rig.cluster, 20)).kubeconfig),
        ] as const,
    );
    const panels = [
      {
        title: "A pass with nothing to change",
        bars: tools.map((tool) => ({ label: labels[tool], ms: times(quiet[tool]) })),
      },
      { title: "First apply", bars: barsOf(near) },
      { title: "First apply, 20 ms added to each round trip", bars: barsOf(far) },
    ];
    if (publishing) writeFileSync(join(docsFolder, "performance.svg"), chartOf(panels));
    const rivals = ["trueup", "kubectl"] as const;
    return [
      ...table(
        ["Pass", "Tool", "Time", "Times as fast as kubectl", "API server CPU", "Requests", "kB"],
        [
          ...tools.map((tool) => [
            "Nothing to change",
            labels[tool],
            ...cells(quiet[tool], quiet.kubectl),
            traffic[tool].requests,
            traffic[tool].bytes / 1000,
          ]),
          ...Object.entries({ "First apply": near, "First apply, +20 ms": far }).flatMap(
            ([pass, samples]) =>
              rivals.map((tool) => [
                pass,
                labels[tool],
                ...cells(samples[tool], samples.kubectl),
                "",
                "",
              ]),
          ),
        ],
      ),
      `Repairing one drifted object takes ${drifted.requests - traffic.warm.requests} more requests than a pass with nothing to change.`,
      "",
    ];
  },
};

/** Each tool gets its own copy of the workload, so that none finds another's marks. */
async function quietPassesOn(rig: Rig): Promise<Record<Tool, () => Promise<unknown>>> {
  const [ours, theirs] = [workload(objects, "trueup"), workload(objects, "kubectl")];
  const folders = {
    trueup: rig.folderOf("trueup", ours),
    kubectl: rig.folderOf("kubectl", theirs),
  };
  const bundles = [bundleOf("tenants", ours)];
  const passes = {
    trueup: () => rig.trueup(folders.trueup, "tenants"),
    warm: () => rig.warmPass(bundles),
    kubectl: () => rig.kubectl(folders.kubectl),
    flux: await fluxDiffOf(rig, workload(objects, "flux")),
  };
  for (const pass of Object.values(passes)) await pass();
  await expectSameEndState(rig, objects, ["trueup", "kubectl", "flux"]);
  return passes;
}

async function countRequests(
  rig: Rig,
): Promise<{ traffic: Record<Tool, Traffic>; drifted: Traffic }> {
  progress("  counting requests");
  const passes = await quietPassesOn(rig);
  await rig.counted(passes.kubectl);
  const counts: [Tool, Traffic][] = [];
  for (const tool of tools) counts.push([tool, await rig.counted(passes[tool])]);
  const traffic = Object.fromEntries(counts) as Record<Tool, Traffic>;
  for (const ours of [traffic.warm, traffic.trueup]) expectQuiet(ours, workloadKinds + 3);
  await rig.run("kubectl", ["set", "env", "deployment/web", "--namespace=trueup-7", "DEBUG=1"]);
  const drifted = await rig.counted(passes.warm);
  await expectSameEndState(rig, objects, ["trueup", "kubectl"]);
  return { traffic, drifted };
}

async function timeQuietPasses(rig: Rig): Promise<Record<Tool, Sample[]>> {
  progress("  timing passes with nothing to change");
  const passes = await quietPassesOn(rig);
  const samples: Record<Tool, Sample[]> = { warm: [], trueup: [], kubectl: [], flux: [] };
  async function warmPasses(): Promise<void> {
    for (let pass = 0; pass < warmPassesASample; pass += 1) await passes.warm();
  }
  await warmPasses();
  for (let round = 0; round < rounds; round += 1) {
    const { ms, serverCpuMs } = await rig.timed(warmPasses);
    samples.warm.push({ ms: ms / warmPassesASample, serverCpuMs: serverCpuMs / warmPassesASample });
    for (const tool of ["trueup", "kubectl", "flux"] as const)
      samples[tool].push(await rig.timed(passes[tool]));
  }
  return samples;
}

async function timeFirstApplies(rig: Rig, place: string, kubeconfig: string): Promise<Rivals> {
  progress(`  timing first applies (${place})`);
  const samples: Rivals = { trueup: [], kubectl: [] };
  // kubectl keeps the server's API discovery on disk, and a user's would have it.
  await rig.run("kubectl", ["api-resources"], kubeconfig);
  for (let round = 0; round < rounds; round += 1) {
    const [ours, theirs] = [`t${place}${round}`, `k${place}${round}`];
    const folders = {
      ours: rig.folderOf(ours, workload(objects, ours)),
      theirs: rig.folderOf(theirs, workload(objects, theirs)),
    };
    samples.kubectl.push(await rig.timed(() => rig.kubectl(folders.theirs, kubeconfig)));
    samples.trueup.push(await rig.timed(() => rig.trueup(folders.ours, ours, kubeconfig)));
    if (round === 0) await expectSameEndState(rig, objects, [ours, theirs]);
    // Or the next round would not be a first apply: it would list this round's objects.
    await rig.run(process.execPath, [cliProgram, "uninstall", "--name", ours]);
  }
  return samples;
}

function barsOf(rivals: Rivals): { label: string; ms: number[] }[] {
  return (["trueup", "kubectl"] as const).map((tool) => ({
    label: labels[tool],
    ms: times(rivals[tool]),
  }));
}
