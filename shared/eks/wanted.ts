import { toDotPath } from "zod/v4/core";
import { readParameters } from "../aws/parameters.ts";
import { labelsOf, matchesSelector } from "../config/selector.ts";
import { digest } from "../digest.ts";
import { canonicalJson } from "../json.ts";
import { TrueupError } from "../problem.ts";
import { readUsedParameters } from "../release/bundles.ts";
import { parseIntact, type ReleasedUnit, unitsOf } from "../release/format.ts";
import { ignoringUnknownKeys } from "../stored.ts";
import { variableNamesIn } from "../variables/derived.ts";
import { fill } from "../variables/fill.ts";
import { lookupFor } from "../variables/scopes.ts";
import type { Details, EksRequest } from "./driver.ts";
import { type CommonEntry, type EntryList, mistakesInForm } from "./entries.ts";

/** A unit that the cluster's release declares for it. */
export interface WantedUnit<Entry> {
  readonly name: string;
  /** Its variables are filled in, unless there is a `problem`. */
  readonly entry: Entry;
  readonly problem?: Details;
  readonly isObserved: boolean;
  /** Changes whenever a release changes what the unit asks for. */
  readonly digest: string;
}

export const declaredTwice: Details = {
  code: "duplicate-object",
  what: "two entries of the config declare it for this cluster",
  fix: "Give them `clusters` that do not overlap",
};

const parametersIn = ({ settings }: ReleasedUnit): string[] =>
  [...variableNamesIn(settings)].flatMap((name) => /^ssm\.(.*)/.exec(name)?.[1] ?? []);

/** The units that select the cluster, each after those that it depends on. */
export async function wantedUnits<Entry extends CommonEntry>(
  kind: string,
  list: EntryList<Entry>,
  { cluster, release: { index, stackValues }, assignment, aws, signal }: EksRequest,
): Promise<WantedUnit<Entry>[]> {
  const selected = unitsOf(index, kind).filter(({ clusters }) =>
    matchesSelector(clusters, labelsOf(cluster)),
  );
  const ssm = await readUsedParameters(new Set(selected.flatMap(parametersIn)), index, cluster, {
    readParameters: (names) => readParameters(aws, names, signal),
  });
  const isUnread = ssm instanceof TrueupError;
  const lookup = lookupFor(index, cluster, { stack: stackValues, ssm: isUnread ? {} : ssm });

  function wanted(unit: ReleasedUnit): WantedUnit<Entry> {
    const { name, settings, mode = index.mode, tracksVersions } = unit;
    const stored = parseIntact(ignoringUnknownKeys(list.schema), settings, name);
    const { value, problems } = fill(stored, lookup);
    const [problem] = [
      ...(selected.some((other) => other !== unit && other.name === name) ? [declaredTwice] : []),
      ...(isUnread && parametersIn(unit).length > 0 ? ssm.problems : []),
      ...problems,
      ...mistakesInForm(list, value).map(({ path, message, fix }) => ({
        code: "invalid-variable",
        what: `\`${toDotPath(path)}\` ${message}`,
        fix,
      })),
    ];
    return {
      name,
      entry: problem ? stored : (value as Entry),
      problem,
      isObserved: mode === "observe",
      digest: digest(canonicalJson([value, tracksVersions && assignment.versionsAsOf])),
    };
  }

  const byName = new Map(selected.map((unit) => [unit.name, wanted(unit)]));
  const ordered = new Set<WantedUnit<Entry>>();
  // Synthesis has refused every cycle.
  function add(unit: WantedUnit<Entry> | undefined): void {
    if (unit === undefined || ordered.has(unit)) return;
    for (const name of unit.entry.dependsOn) add(byName.get(name));
    ordered.add(unit);
  }
  byName.forEach(add);
  return [...ordered];
}
