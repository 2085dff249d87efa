import pMap from "p-map";
import type { ServedKind } from "../../kube/discovery.ts";
import { ApiError } from "../../kube/errors.ts";
import { kindKey } from "../../kube/group-kind.ts";
import type { Identity, LiveObject } from "../../kube/object.ts";
import { concurrency } from "../concurrency.ts";
import { crdNameOf, groupKindOf, kindsToSearch } from "../observe/catalog.ts";
import { observeObject, type ObservedObject } from "../observe/observed.ts";
import type { BundleContext } from "../pass/context.ts";
import { isOutage } from "../problems.ts";

/** All the cluster's objects of each kind. A kind that has many, or whose list failed, is absent. */
type Survey = ReadonlyMap<ServedKind, readonly ObservedObject[]>;

/** A kind with more objects than this in the whole cluster is listed in each namespace instead. */
const fewObjects = 500;
const surveysUnderWay = new WeakMap<BundleContext, Promise<Survey>>();

/**
 * Every object in a Namespace, or of a CRD's kind, whoever owns it. Rejects if any kind cannot be
 * read.
 */
export async function contentsOf(
  context: BundleContext,
  container: Identity,
): Promise<ObservedObject[]> {
  const namespace = kindKey(container) === "Namespace" ? container.name : undefined;
  const kinds = kindsToSearch(await context.sync.discovery()).filter((each) =>
    namespace === undefined ? crdNameOf(each) === container.name : each.namespaced,
  );
  const isOneOfMany = namespace !== undefined && leavingNamespaces(context) > 1;
  const survey = isOneOfMany ? await sharedSurvey(context, kinds) : undefined;
  async function read(resource: ServedKind): Promise<ObservedObject[]> {
    const surveyed = survey?.get(resource);
    if (surveyed) return surveyed.filter(({ identity }) => identity.namespace === namespace);
    const { items } = await context.kube.scan(resource, { namespace, metadataOnly: true }, (live) =>
      observe(context, resource, live),
    );
    return items;
  }
  return (await pMap(kinds, read, { concurrency })).flat();
}

/**
 * When several Namespaces are leaving, one list of each kind in the whole cluster serves all that
 * are being checked at that moment. A finished survey is never used again, so the delete that
 * relies on it follows at once, however long the whole prune takes.
 */
function sharedSurvey(context: BundleContext, kinds: readonly ServedKind[]): Promise<Survey> {
  const survey =
    surveysUnderWay.get(context) ??
    surveyOf(context, kinds).finally(() => surveysUnderWay.delete(context));
  surveysUnderWay.set(context, survey);
  return survey;
}

function leavingNamespaces({ ledger }: BundleContext): number {
  return ledger.entries().filter((each) => each.unwanted && kindKey(each) === "Namespace").length;
}

async function surveyOf(context: BundleContext, kinds: readonly ServedKind[]): Promise<Survey> {
  const survey = new Map<ServedKind, ObservedObject[]>();
  async function read(resource: ServedKind): Promise<void> {
    const options = { metadataOnly: true, pageSize: fewObjects };
    const all = await context.kube.listIfFew(resource, options).catch((error: unknown) => {
      // RBAC, for one, may allow in each namespace what it forbids for the whole cluster.
      if (isOutage(error) || !(error instanceof ApiError)) throw error;
    });
    if (all)
      survey.set(
        resource,
        all.map((live) => observe(context, resource, live)),
      );
  }
  await pMap(kinds, read, { concurrency });
  return survey;
}

function observe({ sync }: BundleContext, resource: ServedKind, live: LiveObject): ObservedObject {
  const { name, namespace } = live.metadata;
  return observeObject({ ...groupKindOf(resource), namespace, name }, live, sync.observeOptions);
}
