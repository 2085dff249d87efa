export const schemaFile = "trueup.schema.json";

/** Files to write, by their path from the project's folder, and what the user has to do then. */
export interface Scaffold {
  readonly files: Readonly<Record<string, string>>;
  readonly next: readonly string[];
}

const json = (value: unknown): string => `${JSON.stringify(value, undefined, 2)}\n`;

/** The config and its example bundle, by path. */
export function projectFiles(fleet: string, regions: readonly string[]): Record<string, string> {
  return {
    "trueup.yaml": `# yaml-language-server: $schema=./${schemaFile}
version: 1

# Manages the EKS clusters in these regions that are tagged trueup.dev/fleet=${fleet}.
fleet: "${fleet}"
regions: [${regions.join(", ")}]

# To try trueup on clusters that matter, have it report drift and change nothing:
# mode: observe

# Undoes a hand edit within seconds, not at the next sweep. It is a function that always runs,
# and is billed for the whole month: see docs/performance.md in the trueup package.
watch: {}

bundles:
  - name: baseline
    path: ./baseline # plain manifests, a kustomization or a Helm chart
    # clusters: env in (staging, prod)
`,
    "baseline/example.yaml": `apiVersion: v1
kind: Namespace
metadata:
  name: trueup-example
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
  namespace: trueup-example
data:
  message: Change this in the cluster, and trueup changes it back.
`,
  };
}

/** The CDK app, by path. `.mts` runs as a module whatever an existing package.json says. */
export function appFiles(fleet: string): Record<string, string> {
  return {
    "cdk.json": json({ app: "node app.mts" }),
    "app.mts": `import { App, Stack } from "aws-cdk-lib";
import { Trueup } from "trueup";

const app = new App();
const stack = new Stack(app, "trueup-${fleet}");

new Trueup(stack, "Fleet", { config: "trueup.yaml" });
`,
  };
}

/** Written only where the folder has none of its own. */
export const optionalFiles: Readonly<Record<string, string>> = {
  "package.json": json({ private: true, type: "module" }),
  ".gitignore": "node_modules/\ncdk.out/\n",
};
