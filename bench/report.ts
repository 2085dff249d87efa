import { readFileSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";

export interface Suite {
  readonly name: string;
  /** Resolves to Markdown, which replaces the suite's part of docs/performance.md. */
  run(publishing: boolean): Promise<readonly string[]>;
}

export const docsFolder = join(import.meta.dirname, "../docs");

export function median(samples: readonly number[]): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

/** The median, with the least and the greatest: `412 ms (398–440)`. */
export function spread(samples: readonly number[], unit = "ms"): string {
  return `${figure(median(samples))} ${unit} (${figure(Math.min(...samples))}–${figure(Math.max(...samples))})`;
}

export function figure(value: number): string {
  return value.toLocaleString("en-US", {
    maximumFractionDigits: value < 2 ? 2 : value < 20 ? 1 : 0,
  });
}

export function table(
  heading: readonly string[],
  rows: readonly (readonly (string | number)[])[],
): string[] {
  const line = (cells: readonly (string | number)[]): string =>
    `| ${cells.map((cell) => (typeof cell === "number" ? figure(cell) : cell)).join(" | ")} |`;
  return [line(heading), line(heading.map(() => "---")), ...rows.map(line), ""];
}

export function progress(line: string): void {
  process.stderr.write(`${line}\n`);
}

/** Puts a suite's figures between its two markers in docs/performance.md. */
export function publish(name: string, markdown: readonly string[]): void {
  const page = join(docsFolder, "performance.md");
  const [start, end] = [`<!-- bench ${name} -->`, `<!-- end ${name} -->`];
  const text = readFileSync(page, "utf8");
  if (!text.includes(start) || !text.includes(end))
    throw new Error(`${page} lacks ${start} and ${end}`);
  const machine = `${availableParallelism()} cores (${cpus()[0]?.model ?? "unknown"}), Node ${process.versions.node}`;
  const part = [
    start,
    "",
    ...markdown,
    `Measured by \`npm run bench -- ${name}\` on ${machine}.`,
    "",
    "",
  ];
  writeFileSync(
    page,
    text.slice(0, text.indexOf(start)) + part.join("\n") + text.slice(text.indexOf(end)),
  );
}
