import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { bundling, minified, root, withKindParts } from "../../scripts/bundling.ts";
import { median, spread, type Suite, table } from "../report.ts";

const rounds = 41;
const shipped = join(root, "dist/functions/bundle/index.mjs");

export const load: Suite = {
  name: "load",
  async run() {
    const folder = mkdtempSync(join(tmpdir(), "trueup-load-"));
    try {
      const baselines = [
        { name: "Its packages alone", file: await baseline(folder, "packages") },
        { name: "Those and its Node modules", file: await baseline(folder, "all") },
      ];
      const ours = { name: "`bundle`", file: shipped, ms: [] as number[] };
      const theirs = baselines.map((each) => ({ ...each, ms: [] as number[] }));
      for (let round = 0; round < rounds; round += 1) {
        for (const { file, ms } of [ours, ...theirs]) ms.push(loadMs(file));
      }
      return table(
        ["Code", "Loads in", "Times its packages alone", "MB"],
        [ours, ...theirs].map(({ name, ms, file }) => [
          name,
          spread(ms),
          (median(ms) / median(theirs[0]?.ms ?? [])).toFixed(2),
          megabytesOf(file).toFixed(2),
        ]),
      );
    } finally {
      rmSync(folder, { recursive: true });
    }
  },
};

type Imports = "packages" | "all";

async function baseline(folder: string, kept: Imports): Promise<string> {
  const outfile = join(folder, `${kept}.mjs`);
  const stdin = { contents: await importsOnly(kept), resolveDir: root };
  await build({ ...bundling, ...minified, stdin, outfile });
  return outfile;
}

/** A module that keeps just what the function uses of each import, and has no code of its own. */
async function importsOnly(kept: Imports): Promise<string> {
  const { outputFiles } = await build({
    ...bundling,
    entryPoints: ["functions/bundle/handler.ts"],
    packages: "external",
    // Like the function's own bundle, this leaves out the parts of its kind that others load.
    plugins: withKindParts().plugins?.filter((each) => !bundling.plugins.includes(each)),
    banner: {},
    write: false,
  });
  const statement = /^import ([^;]+) from ("[^"]+");$/gm;
  const text = outputFiles.map((file) => file.text).join("\n");
  const code = text.replace(statement, "");
  const imports = [...text.matchAll(statement)].filter(
    ([, , from]) => kept === "all" || !from?.startsWith('"node:'),
  );
  const names = imports.flatMap(
    ([, clause = ""]) => clause.match(/[\w$]+(?=\s*(?:[,}]|$))/g) ?? [],
  );
  // A namespace counts member by member, and a name that only unused code mentions not at all.
  const used = names.flatMap((name) => {
    const member = text.includes(`* as ${name} `) ? "\\.\\w+" : "\\b";
    return [...new Set(code.match(new RegExp(`(?<![\\w$]|\\w\\.)${name}${member}`, "g")))];
  });
  return [...imports.map(([line]) => line), `export default [${used.join(", ")}];`].join("\n");
}

/** In a new process, without the start of Node itself. */
function loadMs(file: string): number {
  const script = `
    const before = performance.now();
    await import(${JSON.stringify(pathToFileURL(file))});
    process.stdout.write(String(performance.now() - before));`;
  const locator = {
    version: 1,
    name: "bench",
    partition: "aws",
    account: "",
    table: "",
    bucket: "",
  };
  const env = { TRUEUP_FLEET: JSON.stringify(locator), AWS_REGION: "us-east-1" };
  return Number(execFileSync(process.execPath, ["--input-type=module", "--eval", script], { env }));
}

function megabytesOf(file: string): number {
  return statSync(file).size / 1e6;
}
