import { builtInPrefix } from "../../../shared/config/bundle.ts";
import { hasCapability } from "../../../shared/contracts/wiring.ts";
import type { FunctionView } from "../../../shared/status/cluster-view.ts";
import { reportedUnitsOf } from "../status/summary.ts";
import { toneOf } from "../status/tones.ts";
import { byTone, type Indicator, indicatorFor, type Row } from "./rows.ts";

export interface Column {
  /** The title that it shares with its neighbours. */
  readonly group: string;
  readonly name: string;
  /** The name, less what the group's title already says. */
  readonly heading: string;
  /** Undefined if the row's cluster does not have this unit or function. */
  indicatorIn(row: Row): Indicator | undefined;
}

const [ofBundles, ofOthers] = ["Bundles", "Other"];

/**
 * A unit that goes in waves has a column of its own, since a rollout is followed unit by unit. The
 * other units of a function share one column, whose name is in parentheses.
 */
function placeOf(owner: FunctionView, unit: string): Omit<Column, "indicatorIn"> {
  if (!hasCapability(owner, "goes-in-waves"))
    return { group: ofOthers, name: `(${owner.name})`, heading: owner.name };
  if (!hasCapability(owner, "applies-manifests"))
    return { group: owner.name, name: unit, heading: unit.slice(unit.indexOf("/") + 1) };
  const name = unit.startsWith(builtInPrefix) ? "(built in)" : unit;
  return { group: ofBundles, name, heading: name };
}

/** A column that several units share shows the worst of them. */
export function unitColumns(rows: readonly Row[]): Column[] {
  const places = rows
    .flatMap(({ cluster }) => cluster.functions)
    .flatMap((owner) =>
      reportedUnitsOf(owner).map(({ name }) => ({ ...placeOf(owner, name), kind: owner.name })),
    );
  const rankOf = (group: string): number =>
    Number(group === ofOthers) - Number(group === ofBundles);
  const isShared = (name: string): number => Number(name.startsWith("("));
  return [...new Map(places.map((each) => [`${each.kind} ${each.name}`, each])).values()]
    .sort(
      (a, b) =>
        rankOf(a.group) - rankOf(b.group) ||
        a.group.localeCompare(b.group, "en") ||
        isShared(a.name) - isShared(b.name) ||
        a.name.localeCompare(b.name, "en"),
    )
    .map(({ kind, ...place }) => ({
      ...place,
      indicatorIn({ cluster }) {
        const owner = cluster.functions.find((each) => each.name === kind);
        if (owner === undefined) return undefined;
        // A pass that came to no outcome lists no units, which does not mean that there are none.
        if (owner.lastPass?.units === undefined && owner.state !== "in-sync") {
          return { word: "unknown", tone: "unknown" };
        }
        return reportedUnitsOf(owner)
          .filter((unit) => placeOf(owner, unit.name).name === place.name)
          .map(({ sync, health }) => indicatorFor(sync, health))
          .sort(byTone)[0];
      },
    }));
}

export function functionColumns(rows: readonly Row[]): Column[] {
  const names = new Set(rows.flatMap(({ cluster }) => cluster.functions.map(({ name }) => name)));
  return [...names].sort().map((name) => ({
    group: "Functions",
    name,
    heading: name,
    indicatorIn({ cluster }) {
      const word = cluster.functions.find((each) => each.name === name)?.state;
      return word && { word, tone: toneOf(word) };
    },
  }));
}
