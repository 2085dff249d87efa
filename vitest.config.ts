import { devNull } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { thriftyEnvironment } from "./test/support/thrift.ts";

// Whatever the developer's shell holds, no test can find a real account or cluster by default.
const env = {
  AWS_ACCESS_KEY_ID: "testing",
  AWS_SECRET_ACCESS_KEY: "testing",
  AWS_SESSION_TOKEN: "",
  AWS_PROFILE: "",
  AWS_REGION: "us-east-1",
  AWS_CONFIG_FILE: devNull,
  AWS_SHARED_CREDENTIALS_FILE: devNull,
  AWS_EC2_METADATA_DISABLED: "true",
  AWS_ENDPOINT_URL: "no endpoint was given to this test",
  KUBECONFIG: devNull,
  // Tests must see what Helm does now, and must leave nothing in the home folder.
  TRUEUP_CACHE_DIR: "off",
};

/** Files start in this order, the longest first, so that the run does not end on one core. */
const order = [
  /\/test\/e2e\/(eks-|upgrade|package|bad-releases|field-cases)|\/kills\./,
  /\/test\/(e2e|compatibility|cli\/fleet|functions\/machine)\//,
  /\/(values|render|hooks|convergence|health|templates)\.real\./,
  /\.real\./,
  /\/(troubled-fleets|simulation)\./,
  /^/,
];

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number =>
      order.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    env: { ...env, ...thriftyEnvironment() },
    // Two for each of two cores, as many tests also wait for a controller.
    maxWorkers: 4,
    // A worker then loads the CDK and the AWS SDK once.
    isolate: false,
    globalSetup: ["test/support/build-once.ts"],
    setupFiles: ["test/support/after-each-file.ts"],
    sequence: { sequencer: LongestFirst },
    testTimeout: 120_000,
    hookTimeout: 180_000,
    projects: [
      {
        extends: true,
        test: { name: "quick", include: ["test/**/*.test.ts"], exclude: ["**/*.real.test.ts"] },
      },
      { extends: true, test: { name: "real", include: ["test/**/*.real.test.ts"] } },
    ],
  },
});
