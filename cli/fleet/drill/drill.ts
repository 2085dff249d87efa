import { type FileHandle, open } from "node:fs/promises";
import type { Contact } from "../../../shared/clusters/provider.ts";
import { providerOf } from "../../../shared/clusters/providers.ts";
import { manifestFunction } from "../../../shared/contracts/wiring.ts";
import { valueAt } from "../../../shared/json.ts";
import { connectKube, type Kube } from "../../../shared/kube/client.ts";
import { readEventRecords } from "../../../shared/store/table/events.ts";
import type { DrillStep } from "../../../shared/kind/drill.ts";
import { misuse } from "../../command.ts";
import { type ExitCode, exitCode, print, printJson, progress } from "../../terminal.ts";
import { prepareExamination } from "../doctor/examine.ts";
import { openFleet } from "../locate.ts";
import type { FleetOptions } from "../options.ts";
import { pickCluster } from "../pick-cluster.ts";
import { assess } from "./assumptions/assess.ts";
import { skipped, take } from "./outcomes.ts";
import { reportOf } from "./report.ts";
import type { Scene } from "./scene.ts";
import { configMapSteps } from "./steps/config-map.ts";
import { eventsStep } from "./steps/events.ts";
import { notificationStep } from "./steps/notification.ts";
import { stepsOfKinds } from "./steps/of-kinds.ts";
import { reachStep } from "./steps/reach.ts";
import { drillManager } from "./steps/target.ts";
import { assumptionLines, stepLines } from "./text.ts";

interface DrillOptions extends FleetOptions {
  readonly namespace?: string;
  readonly secret?: string;
  readonly addon?: string;
  readonly updateAddon?: boolean;
  readonly notify?: boolean;
  readonly events?: boolean;
  readonly creator?: string;
  readonly report?: string;
  readonly yes?: boolean;
  readonly timeout: string;
}

/** Checks a deployed fleet by its effect on one cluster. Without `yes` it only says how it would. */
export async function drill(name: string, options: DrillOptions): Promise<ExitCode> {
  checkFlags(options);
  const examination = await prepareExamination(await openFleet(options), false);
  const { fleet, deployment, members } = examination;
  const { clock, signal } = fleet;
  const cluster = pickCluster(members, name);
  const scene: Scene = {
    examination,
    cluster,
    timeout: options.timeout,
    earlierEvents: await readEventRecords(fleet),
    trials: { expectedEvents: new Set() },
  };
  let contact: Contact | undefined;
  /** Only the steps that damage an object need a route to the cluster. */
  async function connect(): Promise<Kube> {
    contact ??= await providerOf(cluster).contact(
      fleet,
      cluster,
      manifestFunction(deployment).name,
    );
    return connectKube(contact.transport, { clock, signal, manager: drillManager });
  }
  let reportFile: FileHandle | undefined;
  try {
    const steps = await stepsOf(scene, connect, options);
    if (options.report !== undefined) reportFile = await openReport(options.report);
    progress(`A drill of ${cluster.arn} takes these steps:`);
    for (const [index, { does }] of steps.entries()) progress(`  ${index + 1}. ${does}`);

    const outcomes = options.yes ? await take(steps, clock) : steps.map(skipped);
    const assessment = await assess(scene, options.creator);
    const { assumptions } = assessment;
    const ok = outcomes.every(({ result }) => result === "passed");
    if (options.json) printJson({ ok, cluster: cluster.arn, steps: outcomes, assumptions });
    else {
      const ending = options.yes
        ? stepLines(outcomes)
        : "Nothing was changed. Add --yes to go ahead.";
      print([assumptionLines(assumptions), "", ending].flat());
    }
    if (reportFile !== undefined) {
      const report = reportOf(scene, outcomes, assessment);
      await reportFile.writeFile(`${JSON.stringify(report, undefined, 2)}\n`);
      progress(`Wrote the report to ${options.report}`);
    }
    return ok ? exitCode.inSync : exitCode.notInSync;
  } finally {
    contact?.transport.close();
    await reportFile?.close();
  }
}

function checkFlags(options: DrillOptions): void {
  const { namespace, secret, addon, updateAddon, notify, events, creator, report } = options;
  if (updateAddon && addon === undefined)
    throw misuse("--update-addon", "it does not say which add-on", "Add --addon");
  if ((namespace ?? secret ?? addon ?? notify ?? events ?? creator ?? report) === undefined) {
    const fix = "Pass --namespace, or another flag of `trueup drill --help`";
    throw misuse("trueup drill", "it has been given nothing to check", fix);
  }
}

/** Every target is found, or refused, before the first step does any damage. */
async function stepsOf(
  scene: Scene,
  connect: () => Promise<Kube>,
  options: DrillOptions,
): Promise<DrillStep[]> {
  const { namespace, notify, events } = options;
  const steps = [reachStep(scene)];
  if (namespace !== undefined)
    steps.push(...(await configMapSteps(scene, await connect(), namespace)));
  if (notify) steps.push(notificationStep(scene));
  steps.push(...(await stepsOfKinds(scene, connect, options)));
  if (events) steps.push(eventsStep(scene));
  return steps;
}

/** It is opened before the first step, so that a wrong path does not cost a whole drill. */
function openReport(path: string): Promise<FileHandle> {
  return open(path, "w").catch((error: unknown) => {
    const what = `${path} cannot be written (${String(valueAt(error, "code"))})`;
    throw misuse("--report", what, "Name a file in a folder that exists");
  });
}
