import pMap from "p-map";
import { whyNotReady } from "../contracts/unit.ts";
import { digest } from "../digest.ts";
import type { Identity } from "../kube/object.ts";
import { TrueupError } from "../problem.ts";
import { BlockedError } from "../runtime/object-loop.ts";
import { summaryOf } from "../sync/outcome.ts";
import { awaitedUnit } from "../sync/pass/dependencies.ts";
import { hasCode } from "../sync/problem-codes.ts";
import { outOfTime } from "../sync/problems.ts";
import type { SyncReport } from "../sync/report.ts";
import { decideUnit } from "./apply.ts";
import type { Desired, Details, Driver, EksRequest, Listed, Live } from "./driver.ts";
import type { CommonEntry, EntryList } from "./entries.ts";
import { decideLeftovers, type Leftover } from "./leftovers.ts";
import { type Memo, readMemo, type UnitMemo } from "./memo.ts";
import { ownerTags } from "./ownership.ts";
import { problemsAbout, reportOn, type TakenStep } from "./report.ts";
import { stepOfError, take } from "./steps.ts";
import { declaredTwice, type WantedUnit, wantedUnits } from "./wanted.ts";

/** One kind of EKS resource: its function's name, its list in the config, and its driver. */
export interface EksKind<Entry extends CommonEntry, Want extends Desired, Have extends Live> {
  readonly name: string;
  readonly list: EntryList<Entry>;
  /** The `kind` under which its resources appear in plans, status and history. */
  readonly objectKind: string;
  readonly driver: Driver<Entry, Want, Have>;
}

export interface EksReport extends SyncReport {
  readonly memo: Memo;
  readonly recheckAt?: Date;
}

export const eksObject = (kind: string, name: string, namespace?: string): Identity => ({
  group: "eks.amazonaws.com",
  kind,
  namespace,
  name,
});

/** A unit with what it asks for in this cluster, or with the reason why that is not known. */
interface Resolved<Entry, Want> {
  readonly unit: WantedUnit<Entry>;
  readonly desired: Want | TrueupError;
}

const shortId = ({ id }: Listed): string => digest(id).slice(0, 8);

/**
 * One pass over one kind of EKS resource in one cluster. It rejects if it cannot list them or read
 * their tags. Whatever goes wrong with a single unit is in the report.
 */
export async function syncResources<
  Entry extends CommonEntry,
  Want extends Desired,
  Have extends Live,
>(kind: EksKind<Entry, Want, Have>, request: EksRequest): Promise<EksReport> {
  const { driver, list } = kind;
  const { assignment, clock, fleetName, isPlan } = request;
  const before = readMemo(request.memo, clock.now());

  // 1. Work out what the release asks for.
  const resolved = await resolveUnits(kind, request);
  const keys = resolved.map(({ unit, desired }) =>
    desired instanceof TrueupError ? list.resourceOf(unit.entry) : desired.key,
  );

  // 2. Read the resources that are declared, and any other that may be ours.
  const listed = await driver.list();
  const foreign = new Set(before.foreign);
  const read = await pMap(
    listed.filter((each) => keys.includes(each.key) || !foreign.has(shortId(each))),
    async (each) => [each, await driver.describe(each)] as const,
    { concurrency: 2 },
  );
  const lives = new Map(read.flatMap(([{ key }, live]) => (live ? [[key, live] as const] : [])));
  const owned = [...lives].filter(
    ([, live]) => live.tags[ownerTags.fleet] === fleetName && !driver.untouchable?.(live),
  );

  // 3. Apply each unit, after those that it depends on. A plan shows the end state, and neither a
  // rollback nor an observed unit waits for anything.
  const isWaiting = !isPlan && assignment.undo === undefined;
  const dependencies = resolved.flatMap(({ unit }) => unit.entry.dependsOn);
  const unready = new Map(isWaiting ? await request.unreadyUnits(dependencies) : []);
  const steps: TakenStep[] = [];
  const memos: Record<string, UnitMemo> = {};
  for (const [index, each] of resolved.entries()) {
    const { name, entry, isObserved } = each.unit;
    const live = lives.get(keys[index] ?? "");
    const { step, memo } = await applyUnit(
      kind,
      request,
      each,
      live,
      before.units[name],
      isObserved ? undefined : awaitedUnit(entry.dependsOn, unready),
    );
    const summary = summaryOf(reportOn(name, [step], request.isSuspended(name)));
    const reason = whyNotReady(summary);
    if (reason !== undefined && isWaiting) unready.set(name, reason);
    steps.push(step);
    memos[name] = { ...memo, isApplied: memo.isApplied || summary.sync === "in-sync" || undefined };
  }

  // 4. Delete what has left the config, unless an entry that has a problem may claim or replace it.
  const stuck = steps.filter(({ problem }) => problem !== undefined);
  // A dependency may itself be waiting for one of these deletes.
  const holdsAll = stuck.some(
    ({ changedByRelease, state, problem }) =>
      !hasCode(problem, "dependency-not-ready") && (changedByRelease || state === "waiting"),
  );
  const leftovers = owned.flatMap(([key, live]): Leftover[] => {
    const unit = live.tags[ownerTags.unit] ?? `${list.prefix}/${live.object.name}`;
    const isHeld = holdsAll || stuck.some((each) => each.unit === unit);
    const { remove } = driver;
    return keys.includes(key)
      ? []
      : [{ unit, live, isHeld, remove: remove && (() => remove(live)) }];
  });
  const warnings = [];
  for (const [{ unit, live, remove }, step] of decideLeftovers(request, leftovers, owned.length)) {
    const declared = resolved.find((each) => each.unit.name === unit)?.unit;
    const common = { unit, object: live.object, isDryRun: isDryRun(request, unit, declared) };
    const failure = (error: unknown): TakenStep => ({
      ...stepOfError(request, error, clock.now().toISOString()),
      ...common,
    });
    if (remove === undefined) warnings.push(...problemsAbout(live.object, step.warnings));
    else steps.push(await take(request, { ...step, ...common }).catch(failure));
  }

  const ours = new Set([...keys, ...owned.map(([key]) => key)]);
  const hasGone = new Set(read.flatMap(([each, live]) => (live ? [] : each)));
  const rechecks = steps.flatMap(({ recheckAt }) => recheckAt?.getTime() ?? []);
  return {
    bundles: [...Map.groupBy(steps, ({ unit }) => unit)].map(([name, own]) =>
      reportOn(name, own, request.isSuspended(name)),
    ),
    warnings,
    outOfTime: steps.some(({ problem }) => problem === outOfTime),
    recheckAt: rechecks.length > 0 ? new Date(Math.min(...rechecks)) : undefined,
    memo: {
      ...before,
      units: memos,
      foreign: listed.filter((each) => !ours.has(each.key) && !hasGone.has(each)).map(shortId),
    },
  };
}

function isDryRun(
  { isPlan, isSuspended, release }: EksRequest,
  name: string,
  unit?: WantedUnit<unknown>,
): boolean {
  return isPlan || isSuspended(name) || (unit?.isObserved ?? release.index.mode === "observe");
}

async function resolveUnits<Entry extends CommonEntry, Want extends Desired, Have extends Live>(
  { name, list, driver }: EksKind<Entry, Want, Have>,
  request: EksRequest,
): Promise<Resolved<Entry, Want>[]> {
  const blocked = (details: Details): TrueupError => new BlockedError({ ...details, where: name });
  async function resolve(unit: WantedUnit<Entry>): Promise<Resolved<Entry, Want>> {
    try {
      return {
        unit,
        desired: unit.problem ? blocked(unit.problem) : await driver.resolve(unit.entry),
      };
    } catch (error) {
      if (error instanceof TrueupError) return { unit, desired: error };
      throw error;
    }
  }
  const all = await pMap(await wantedUnits(name, list, request), resolve, { concurrency: 4 });
  const byKey = Map.groupBy(all, ({ desired }) =>
    desired instanceof TrueupError ? desired : desired.key,
  );
  const clashing = new Set([...byKey.values()].filter((alike) => alike.length > 1).flat());
  return all.map((each) =>
    clashing.has(each) ? { ...each, desired: blocked(declaredTwice) } : each,
  );
}

async function applyUnit<Entry extends CommonEntry, Want extends Desired, Have extends Live>(
  { driver, objectKind }: EksKind<Entry, Want, Have>,
  request: EksRequest,
  { unit, desired }: Resolved<Entry, Want>,
  live: Have | undefined,
  old: UnitMemo | undefined,
  waitingFor: Details | undefined,
): Promise<{ readonly step: TakenStep; readonly memo: UnitMemo }> {
  const { assignment, clock } = request;
  const memo: UnitMemo =
    old?.digest === unit.digest
      ? old
      : { digest: unit.digest, changedIn: assignment.tag, note: old?.note };
  const common = {
    unit: unit.name,
    object:
      desired instanceof TrueupError
        ? (live?.object ?? eksObject(objectKind, unit.entry.name))
        : desired.object,
    isDryRun: isDryRun(request, unit.name, unit),
    changedByRelease: [assignment.tag, ...(assignment.progressing ?? [])].includes(memo.changedIn),
  };
  try {
    if (desired instanceof TrueupError) throw desired;
    const decided = await decideUnit(driver, request, { unit, desired, live, memo, waitingFor });
    const step = await take(request, { ...common, ...decided });
    return { step, memo: { ...memo, failingSince: undefined, note: step.note } };
  } catch (error) {
    const { failingSince = clock.now().toISOString() } = memo;
    const failure = stepOfError(request, error, failingSince);
    const observed = live && (await driver.observe?.(live));
    return { step: { ...common, ...observed, ...failure }, memo: { ...memo, failingSince } };
  }
}
