import { type DrillTarget, refusal, targetName } from "../../../../shared/kind/drill.ts";
import type { Kube, Resource } from "../../../../shared/kube/client.ts";
import { hasStatus } from "../../../../shared/kube/errors.ts";
import { describeObject, type ObjectMeta } from "../../../../shared/kube/object.ts";
import { TrueupError } from "../../../../shared/problem.ts";
import { stampOn } from "../../../../shared/sync/stamp.ts";

/** The field manager of the damage, by which the history has to name it. */
export const drillManager = "trueup-drill";

interface Wanted {
  readonly resource: Resource & { readonly kind: string };
  readonly namespace: string;
  readonly fleet: string;
  /** The field manager of the function that has to put it back. */
  readonly manager: string;
}

/** Refuses an object that this fleet does not manage. It asks only for metadata, so for no Secret's values. */
export async function findTarget(
  kube: Kube,
  { resource, namespace, fleet, manager }: Wanted,
): Promise<DrillTarget> {
  const identity = { group: "", kind: resource.kind, namespace, name: targetName };
  const where = describeObject(identity);
  async function read(): Promise<(ObjectMeta & { readonly uid: string }) | undefined> {
    const fieldSelector = `metadata.name=${targetName}`;
    const [found] = await kube.list(resource, { namespace, fieldSelector, metadataOnly: true });
    return found?.metadata;
  }
  const found = await read().catch((error: unknown) => {
    if (!hasStatus(error, 401, 403)) throw error;
    throw new TrueupError({
      code: "drill-denied",
      where,
      what: "the cluster does not let you read it, and a drill does its damage as you",
      fix: "Give your own role an access entry that may edit this namespace",
    });
  });
  if (found === undefined) throw refusal(where, "it is not in the cluster");
  const stamp = stampOn(found, identity);
  if (stamp?.fleet !== fleet || stamp.manager !== manager)
    throw refusal(where, `it is not managed by ${manager} for the fleet ${fleet}`);
  const { uid } = found;
  return {
    description: where,
    uid,
    async delete() {
      await kube.delete(resource, { namespace, name: targetName }, { uid });
      return async () => ![undefined, uid].includes((await read())?.uid);
    },
  };
}
