import { deepStrictEqual } from "node:assert";
import { describeObject, type KubeObject } from "../../shared/kube/object.ts";
import type { SyncReport } from "../../shared/sync/report.ts";
import { hasOutsideData } from "../../test/support/outside-data.ts";
import { realisticWorkload } from "../realistic-workload.ts";
import { figure, median, progress, type Suite, table } from "../report.ts";
import { startChurn } from "./churn.ts";
import { bundleOf, expectQuiet, type Rig, type Sample, type Traffic, withRig } from "./rig.ts";
import { cells } from "./samples.ts";

const rounds = 3;
const name = "platform";
/** Each tool has a cluster of its own, as many of the objects are cluster-scoped. */
const cluster = { audit: true, controllers: "workloads" } as const;

interface Measured {
  readonly samples: Sample[];
  readonly traffic: Traffic;
}

export const realistic: Suite = {
  name: "realistic",
  async run() {
    if (!hasOutsideData)
      return ["Skipped: its manifests are in ../shared, which is not there.", ""];
    const objects = realisticWorkload();
    const ours = await withRig(cluster, (rig) => measureTrueup(rig, objects));
    const theirs = await withRig(cluster, (rig) => measureKubectl(rig, objects));
    const row = (
      pass: string,
      tool: string,
      own: Measured,
      peer: Measured,
    ): (string | number)[] => {
      const { requests, writes, bytes } = own.traffic;
      return [pass, tool, ...cells(own.samples, peer.samples), requests, writes, bytes / 1000];
    };
    const kubectl = "kubectl apply --server-side";
    const kinds = new Set(objects.map(({ kind }) => kind)).size;
    return [
      ...table(
        [
          "Pass",
          "Tool",
          "Time",
          "Times as fast as kubectl",
          "API server CPU",
          "Requests",
          "Writes",
          "kB",
        ],
        [
          row("Nothing to change", "trueup, warm function", ours.warm, theirs.quiet),
          row("Nothing to change", "trueup apply", ours.quiet, theirs.quiet),
          row("Nothing to change", kubectl, theirs.quiet, theirs.quiet),
          row("First apply", "trueup apply", ours.first, theirs.first),
          row("First apply", kubectl, theirs.first, theirs.first),
        ],
      ),
      `The workload has ${objects.length} objects of ${kinds} kinds. From one round to the next, the controllers changed the status of ${figure(median(ours.changed))} Deployments and DaemonSets.`,
      "",
    ];
  },
};

async function measureTrueup(
  rig: Rig,
  objects: readonly KubeObject[],
): Promise<Record<"first" | "quiet" | "warm", Measured> & { changed: number[] }> {
  progress("  trueup");
  await using churn = await startChurn(rig.cluster);
  const folder = rig.folderOf(name, objects);
  const bundles = [bundleOf(name, objects)];
  const apply = (): Promise<unknown> => rig.trueup(folder, name);
  const warmPass = (): Promise<SyncReport> => rig.warmPass(bundles);
  const first = await measureOnce(rig, apply);
  // A CRD that was slow to be established is recorded in the ledger only by the next pass.
  await warmPass();
  await churn.settle();

  const [quiet, warm, changed]: [Sample[], Sample[], number[]] = [[], [], []];
  async function round(): Promise<void> {
    // One pass while pods come and go, and one when they have settled.
    const traffic = await rig.counted(async () => {
      changed.push(await churn.stir(warmPass));
      expectHealthyWorkloads(await warmPass());
    });
    expectQuiet(traffic);
    for (let pass = 0; pass < 5; pass += 1) warm.push(await rig.timed(warmPass));
    quiet.push(await rig.timed(apply));
  }
  for (let done = 0; done < rounds; done += 1) await round();
  return {
    first,
    quiet: { samples: quiet, traffic: expectQuiet(await rig.counted(apply)) },
    warm: { samples: warm, traffic: expectQuiet(await rig.counted(warmPass)) },
    changed,
  };
}

async function measureKubectl(
  rig: Rig,
  objects: readonly KubeObject[],
): Promise<Record<"first" | "quiet", Measured>> {
  progress("  kubectl");
  await using churn = await startChurn(rig.cluster);
  // kubectl does not order what it applies, so the first time it takes two runs.
  const isEarly = ({ kind }: KubeObject): boolean =>
    kind === "Namespace" || kind === "CustomResourceDefinition";
  const early = rig.folderOf("early", objects.filter(isEarly));
  const late = rig.folderOf(
    "late",
    objects.filter((each) => !isEarly(each)),
  );
  const all = rig.folderOf(name, objects);
  // A user's kubectl would have the server's API discovery on disk.
  await rig.counted(() => rig.run("kubectl", ["api-resources"]));
  const first = await measureOnce(rig, () => rig.kubectl(early).then(() => rig.kubectl(late)));
  await churn.settle();

  // Defaults inside atomic fields count as conflicts.
  const apply = (): Promise<unknown> =>
    rig.run("kubectl", ["apply", "--server-side", "--force-conflicts", "-f", all]);
  await apply();
  const samples: Sample[] = [];
  for (let done = 0; done < rounds; done += 1) {
    await churn.stir();
    samples.push(await rig.timed(apply));
  }
  await rig.counted(apply);
  return { first, quiet: { samples, traffic: await rig.counted(apply) } };
}

/** For work that cannot be repeated, and so is timed while it is counted. */
async function measureOnce(rig: Rig, work: () => Promise<unknown>): Promise<Measured> {
  const samples: Sample[] = [];
  const traffic = await rig.counted(async () => samples.push(await rig.timed(work)));
  return { samples, traffic };
}

/** The stage has no controller for custom objects, load balancers or APIServices. */
function expectHealthyWorkloads({ bundles }: SyncReport): void {
  const unhealthy = bundles
    .flatMap(({ objects }) => objects)
    .filter(({ object, health }) => object.group === "apps" && health?.state !== "healthy")
    .map(({ object, health }) => `${describeObject(object)}: ${health?.reason}`);
  deepStrictEqual(unhealthy, []);
}
