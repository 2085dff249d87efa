import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { load } from "js-yaml";
import { spread, type Suite, table } from "../report.ts";

const source = join(import.meta.dirname, "../../../shared/charts");
const program = join(import.meta.dirname, "../../bin/trueup.js");
const bundleCount = 15;
const runs = 3;

interface ChartBundle {
  readonly name: string;
  readonly path: string;
  readonly helm: { readonly values: object };
}

function secondsOf(work: () => void): number {
  const start = performance.now();
  work();
  return (performance.now() - start) / 1000;
}

/** The real charts, taken in turn. Each copy has a name of its own, so no two share a rendering. */
function fleetConfig(): { readonly bundles: readonly ChartBundle[]; readonly variables: object[] } {
  const config = load(readFileSync(join(source, "trueup.yaml"), "utf8")) as {
    bundles: ChartBundle[];
    variables: object[];
  };
  const real = config.bundles.filter(({ name }) => name !== "pager");
  const bundles = Array.from(
    { length: bundleCount },
    (_, index) => real[index % real.length],
  ).flatMap((each, index) =>
    each
      ? {
          ...each,
          name: `${each.name}-${index}`,
          path: resolve(source, each.path),
          clusters: `team=${index}`,
          // This makes three distinct renderings even of a chart whose own variable has two values.
          helm: {
            values: { ...each.helm.values, global: { environment: "${trueup.var.domain}" } },
          },
        }
      : [],
  );
  const staging = {
    clusters: "env=staging",
    values: { replicas: 2, domain: "staging.example.com" },
  };
  return { ...config, variables: [...config.variables, staging], bundles };
}

export const charts: Suite = {
  name: "charts",
  run() {
    if (!existsSync(source)) return Promise.resolve(["Skipped, as `../shared/charts` is missing."]);
    const folder = mkdtempSync(join(tmpdir(), "trueup-bench-"));
    const config = fleetConfig();
    writeFileSync(join(folder, "trueup.yaml"), JSON.stringify(config));
    const validate = (run: number): void =>
      void execFileSync(process.execPath, [program, "validate"], {
        cwd: folder,
        env: { ...process.env, TRUEUP_CACHE_DIR: join(folder, `cache-${run}`) },
        stdio: "pipe",
      });
    function helmAlone(): void {
      for (const { name, path } of config.bundles.flatMap((each) => [each, each, each])) {
        const args = [
          "template",
          name,
          path,
          "--kube-version=1.34.0",
          "--set=clusterName=a,policy=sync",
          "--skip-schema-validation",
        ];
        execFileSync("helm", args, { stdio: "pipe" });
      }
    }
    const samples = Array.from({ length: runs }, (_, run) => ({
      cold: secondsOf(() => validate(run)),
      warm: secondsOf(() => validate(run)),
      helm: secondsOf(helmAlone),
    }));
    rmSync(folder, { recursive: true });
    const of = (key: keyof (typeof samples)[number]): number[] => samples.map((each) => each[key]);
    return Promise.resolve(
      table(
        [
          "Empty cache",
          "Nothing changed",
          `${3 * bundleCount} runs of \`helm template\`, one after the other`,
        ],
        [[spread(of("cold"), "s"), spread(of("warm"), "s"), spread(of("helm"), "s")]],
      ),
    );
  },
};
