import { execFile } from "node:child_process";
import {
  existsSync,
  globSync,
  mkdirSync,
  mkdtempSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { Lambda } from "@aws-sdk/client-lambda";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { startAws } from "../stage/aws/aws.ts";
import { jsonReply } from "../stage/aws/call.ts";
import { serveHttp } from "../stage/aws/http.ts";
import { checkout } from "../../scripts/ensure-built.ts";
import { readAssembly } from "../stage/cloudformation/assembly.ts";
import { startEnvironment } from "../stage/lambda/environment.ts";
import { sandboxUrl } from "../stage/sandboxed-process.ts";
import { useCluster } from "../support/cluster.ts";
import { awsEnvironment, startMoto } from "../support/moto.ts";

const home = mkdtempSync(join(tmpdir(), "trueup-package-"));
afterAll(() => rmSync(home, { recursive: true, force: true }));

const cluster = await useCluster({ audit: false });
const cdk = join(checkout, "node_modules/.bin/cdk");

function run(cwd, program, args, env = {}) {
  const isolated = {
    PATH: process.env.PATH,
    HOME: home,
    KUBECONFIG: cluster.kubeconfig,
    NODE_OPTIONS: `${process.env.NODE_OPTIONS} --import=${sandboxUrl}`,
    AWS_EC2_METADATA_DISABLED: "true",
    CDK_DISABLE_CLI_TELEMETRY: "true",
    CDK_VALIDATION: "false",
    NODE_COMPILE_CACHE: join(home, "compile-cache"),
    GOGC: process.env.GOGC,
    GOMAXPROCS: process.env.GOMAXPROCS,
    npm_config_offline: "true",
    npm_config_update_notifier: "false",
  };
  return promisify(execFile)(program, args, { cwd, env: { ...isolated, ...env } });
}

async function tarball() {
  const { stdout } = await run(home, "npm", ["pack", checkout, "--json", "--ignore-scripts"]);
  return join(home, JSON.parse(stdout)[0].filename);
}

/**
 * A repository of the working tree, which npm clones and builds. It names no development packages,
 * as unpacking them is most of a real install: the clone finds the checkout's in a folder above it.
 */
async function gitUrl() {
  const repository = join(home, "repository");
  const git = (...args) => run(repository, "git", args);
  mkdirSync(repository);
  await git("init");
  await git("--work-tree", checkout, "add", "--all");
  // Where the first two are links, git does not ignore them, and npm would prune what they lead to.
  await git(
    "rm",
    "--cached",
    "--force",
    "--ignore-unmatch",
    "node_modules",
    ".tools",
    "package-lock.json",
  );
  const bare = { ...manifest, devDependencies: undefined };
  writeFileSync(join(repository, "package.json"), JSON.stringify(bare));
  await git("add", "package.json");
  await git(
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.invalid",
    "commit",
    "-qm",
    "all",
  );
  mkdirSync(join(home, ".npm"), { recursive: true });
  symlinkSync(join(checkout, "node_modules"), join(home, ".npm/node_modules"));
  return `git+${pathToFileURL(repository).href}`;
}

describe.for([
  { from: "a tarball", source: tarball },
  { from: "a git URL", source: gitUrl },
])("installed from $from into an empty folder", ({ source }) => {
  const folder = mkdtempSync(join(home, "project-"));
  const program = join(folder, "node_modules/.bin/trueup");
  const trueup = (args, env) => run(folder, program, args, env);
  const synthesized = () => readAssembly(join(folder, "cdk.out"))[0];
  const functionsOf = ({ template }) =>
    Object.values(template.Resources).filter(({ Type }) => Type === "AWS::Lambda::Function");

  beforeAll(async () => {
    await run(folder, "npm", ["init", "--yes"]);
    await run(folder, "npm", ["install", await source(), "--no-audit"]);
    await trueup(["init", "--fleet", "packed", "--region", "us-east-1"]);
  });

  test("the package holds what was built and the manual, and no sources, tests or stage", () => {
    const paths = globSync("**/*.*", { cwd: join(folder, "node_modules/trueup") });
    const expected =
      /^(bin|docs|dist\/(cli|exports|functions|infra|types))\/|^(README\.md|package\.json)$/;

    expect(paths.filter((path) => !expected.test(path))).toEqual([]);
    expect(paths).toEqual(
      expect.arrayContaining(["dist/functions/bundle/index.mjs", "dist/types/infra/index.d.ts"]),
    );
  });

  test("what init wrote is validated, planned and applied, with no CDK installed", async () => {
    const bundle = ["baseline", "--name", "baseline"];
    const configMaps = { apiVersion: "v1", plural: "configmaps" };
    const greeting = { namespace: "trueup-example", name: "greeting" };

    await trueup(["validate"]);
    await expect(trueup(["plan", ...bundle])).rejects.toMatchObject({
      code: 1,
      stdout: expect.stringContaining("ConfigMap trueup-example/greeting"),
    });
    await trueup(["apply", ...bundle]);

    const applied = await cluster.kube.get(configMaps, greeting);
    expect(applied).toBeDefined();
    expect(existsSync(join(folder, "node_modules/aws-cdk-lib"))).toBe(false);
    await cluster.kube.delete(configMaps, greeting, { uid: applied.metadata.uid });
  });

  test("on a Node that is too old, the command says so in one line", async () => {
    const pretend =
      'data:text/javascript,Object.defineProperty(process.versions,"node",{value:"20.1.0"})';

    await expect(
      run(folder, "node", ["--import", pretend, program, "--help"]),
    ).rejects.toMatchObject({
      code: 2,
      stdout: "",
      stderr: "trueup needs Node 24 or later, and this is Node 20.1.0.\n",
    });
  });

  describe("and given the CDK", () => {
    beforeAll(async () => {
      const peers = ["aws-cdk-lib", "constructs"].map((name) => join("node_modules", name));
      for (const peer of peers) symlinkSync(join(checkout, peer), join(folder, peer));
      await run(folder, cdk, ["synth", "--quiet", "--no-notices"]);
      return () => peers.forEach((peer) => rmSync(join(folder, peer)));
    });

    test("the app synthesizes from the prebuilt functions, with no credentials", () => {
      const stack = synthesized();
      const code = functionsOf(stack).map(({ Properties }) =>
        stack.assets.get(Properties.Code.S3Key),
      );

      expect(code.length).toBeGreaterThanOrEqual(4);
      expect(code.filter((each) => !existsSync(join(each, "index.mjs")))).toEqual([]);
    });

    if (source === tarball)
      test("cdk bootstrap and cdk deploy leave a fleet that trueup status finds", async () => {
        const logs = [];
        const asked = Promise.withResolvers();
        const runner = await serveHttp(({ body }) => {
          asked.resolve(JSON.parse(body));
          return jsonReply({});
        });
        onTestFinished(() => runner.stop());
        const moto = await startMoto({ lambdaRunner: runner.url });
        onTestFinished(() => moto.stop());
        const aws = await startAws(moto);
        onTestFinished(() => aws.stop());

        /** Runs the function of the custom resource, with the environment that moto gave it. */
        async function activate(event) {
          const { Handler, Environment, Description, Role } = await new Lambda(
            moto.settings,
          ).getFunctionConfiguration({ FunctionName: event.ServiceToken });
          const stack = synthesized();
          const { Properties } = functionsOf(stack).find(
            (each) => each.Properties.Description === Description,
          );
          const environment = startEnvironment(
            {
              arn: event.ServiceToken,
              role: aws.iam.createRole(Role, { Statement: { Effect: "Allow", Action: "*" } }),
              folder: stack.assets.get(Properties.Code.S3Key),
              handler: Handler,
              variables: Environment.Variables,
              memoryMb: Properties.MemorySize,
              timeoutMs: Properties.Timeout * 1000,
            },
            aws,
          );
          return environment.run(event, [], logs).finally(() => environment.kill());
        }

        const env = {
          ...awsEnvironment(moto.settings),
          // moto would take the start of an IP address in a template's URL for a bucket's name.
          AWS_ENDPOINT_URL_S3_FOR_CLOUDFORMATION: moto.endpoint.replace("127.0.0.1", "localhost"),
        };
        await run(folder, cdk, ["bootstrap", "aws://123456789012/us-east-1", "--no-notices"], env);
        await run(
          folder,
          cdk,
          ["deploy", "--app", "cdk.out", "--require-approval", "never", "--no-notices"],
          env,
        );

        // Unlike CloudFormation, moto calls a stack complete without waiting for its custom resource.
        await activate(await asked.promise);

        const status = await trueup(["status", "--json"], env).catch((error) => error);
        expect(JSON.parse(status.stdout), logs.join("\n")).toMatchObject({
          fleet: "packed",
          release: { id: expect.any(String) },
        });
      });
  });
});
