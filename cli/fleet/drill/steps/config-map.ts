import { randomUUID } from "node:crypto";
import { clusterId } from "../../../../shared/contracts/cluster.ts";
import { bundleFieldManager } from "../../../../shared/contracts/names.ts";
import { manifestFunction } from "../../../../shared/contracts/wiring.ts";
import { valueAt } from "../../../../shared/json.ts";
import type { Kube } from "../../../../shared/kube/client.ts";
import { type DrillStep, refusal, targetName } from "../../../../shared/kind/drill.ts";
import { readRecords } from "../../history/records.ts";
import { requestPass, type Scene, seeStatus, waitFor } from "../scene.ts";
import { drillManager, findTarget } from "./target.ts";

const configMaps = { apiVersion: "v1", plural: "configmaps", kind: "ConfigMap" };
const key = "state";

/** In order. Each takes those before it for granted. */
export async function configMapSteps(
  scene: Scene,
  kube: Kube,
  namespace: string,
): Promise<DrillStep[]> {
  const { examination, cluster } = scene;
  const target = await findTarget(kube, {
    resource: configMaps,
    namespace,
    fleet: examination.fleet.name,
    manager: bundleFieldManager,
  });
  const { description: object, uid } = target;
  const at = { namespace, name: targetName };
  const readState = async (): Promise<unknown> =>
    valueAt(await kube.get(configMaps, at), "data", key);
  if ((await readState()) === undefined) throw refusal(object, `its data has no key \`${key}\``);

  /** By the fleet's clock, which this machine's need not agree with. */
  async function lastRecordedAt(): Promise<string | undefined> {
    const filter = { limit: 1, object, by: drillManager };
    const [record] = await readRecords(examination, [{ id: clusterId(cluster) }], filter);
    return record?.at;
  }
  let recordedBefore: string | undefined;

  return [
    {
      name: "repair",
      does: `edit ${object}, ask for a pass, and wait for the edit to be undone`,
      async run() {
        recordedBefore = await lastRecordedAt();
        const damaged = `edited-${randomUUID()}`;
        await kube.patch(configMaps, at, { metadata: { uid }, data: { [key]: damaged } });
        await requestPass(scene, manifestFunction(examination.deployment).name);
        async function isUndone(): Promise<boolean> {
          const state = await readState();
          return state !== undefined && state !== damaged;
        }
        await waitFor(scene, "the edit to be undone", isUndone, seeStatus(scene));
      },
    },
    {
      name: "history",
      does: "wait for the history to tell of that edit and its author",
      run: () =>
        waitFor(
          scene,
          "a record of the repair",
          async () => (await lastRecordedAt()) !== recordedBefore,
          "Read the log of the function bundle",
        ),
    },
    {
      name: "unprompted",
      does: `delete ${object}, and wait for the fleet to bring it back unasked`,
      run: async () =>
        waitFor(
          scene,
          "the ConfigMap to come back",
          await target.delete(),
          "Pass a --timeout that outlasts the schedule of bundle, or check that schedule's rule and the log of dispatch",
        ),
    },
  ];
}
