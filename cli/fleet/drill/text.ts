import { type Cell, table } from "../../table.ts";
import { problemLine } from "../../terminal.ts";
import { resultMarks } from "../doctor/results.ts";
import type { Assessed } from "./assumptions/assess.ts";
import type { Outcome } from "./outcomes.ts";

export function stepLines(outcomes: readonly Outcome[]): string[] {
  const rows = outcomes.map(({ name, result, durationMs }): Cell[] => [
    resultMarks[result],
    name,
    durationMs === undefined ? "" : `${Math.ceil(durationMs / 1000)} s`,
  ]);
  const problems = outcomes.flatMap((outcome) => outcome.problems ?? []);
  return [...table(rows), ...problems.map((problem) => problemLine("problem", problem))];
}

const marks: Readonly<Record<Assessed["result"], Cell>> = {
  contradicted: { text: "CONTRADICTED", style: "red" },
  confirmed: { text: "confirmed", style: "green" },
  "not-checked": { text: "not checked", style: "yellow" },
};

function rowsOf({ id, result, evidence, assumption, ifWrong, toCheck }: Assessed): Cell[][] {
  const more = {
    contradicted: [`Assumed: ${assumption}`, `If not: ${ifWrong}`],
    confirmed: [],
    "not-checked": [`To check: ${toCheck}`],
  }[result];
  return [[marks[result], id, evidence], ...more.map((text) => ["", "", text])];
}

export function assumptionLines(assessed: readonly Assessed[]): string[] {
  const inOrder = Object.keys(marks).flatMap((mark) =>
    assessed.filter(({ result }) => result === mark),
  );
  return ["What trueup assumes about AWS:", ...table(inOrder.flatMap(rowsOf))];
}
