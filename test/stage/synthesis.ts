import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { App } from "aws-cdk-lib";
import { checkout } from "../../scripts/ensure-built.ts";
import { isThrifty } from "../support/thrift.ts";
import { readAssembly, type SynthesizedStack } from "./cloudformation/assembly.ts";

/** As `cdk synth` in the checkout, but in this process, so that only the first one loads the CDK. */
export async function synthesize(
  outdir: string,
  define: (app: App) => unknown,
): Promise<SynthesizedStack[]> {
  const { App, AssetStaging } = await import("aws-cdk-lib");
  const { context } = JSON.parse(readFileSync(join(checkout, "cdk.json"), "utf8"));
  // The CDK's own schema check takes seconds to load, and cfn-lint covers the same ground.
  process.env.CDK_VALIDATION = "false";
  // The cache is by path, and a test may have changed what is there.
  AssetStaging.clearAssetHashCache();
  const app = new App({
    outdir,
    stackTraces: false,
    treeMetadata: false,
    context: {
      ...context,
      "aws:cdk:enable-path-metadata": true,
      // Functions then run from dist/ and not from a copy, so Node's compile cache knows their paths.
      "aws:cdk:disable-asset-staging": isThrifty(),
    },
  });
  await define(app);
  return readAssembly(app.synth().directory);
}
