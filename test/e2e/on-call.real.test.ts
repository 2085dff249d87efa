import { execFileSync } from "node:child_process";
import { AccountRootPrincipal, Role } from "aws-cdk-lib/aws-iam";
import { expect, test, vi } from "vitest";
import { ask } from "../../cli/fleet/ask.ts";
import { readDeployment } from "../../shared/release/deployment.ts";
import { TrueupStack } from "../../infra/index.ts";
import { readState } from "../../shared/rollout/store.ts";
import { fleetOf, untilInSync } from "../stage/fleet.ts";
import type { Files } from "../stage/project.ts";
import type { StageCluster } from "../stage/stage.ts";
import { useStage } from "../stage/use-stage.ts";
import { configMap, secret } from "../support/objects.ts";

vi.setConfig({ testTimeout: 400_000 });

const stage = await useStage();
const start = (name: string) =>
  stage.addCluster({ name, tags: { "trueup.dev/fleet": "test", env: name, team: "red" } });
const [dev, prod] = await Promise.all([start("dev"), start("prod")]);

const base = {
  version: 1,
  fleet: "test",
  regions: ["us-east-1"],
  heartbeat: { enabled: false },
  parameters: { role: "/role" },
  bundles: [{ name: "app", path: "app" }],
};
const waves = [{ name: "dev", clusters: "env=dev" }];
const project = stage.project({});
const git = (...args: string[]) =>
  execFileSync(
    "git",
    [
      "-c",
      "user.name=Ops",
      "-c",
      "user.email=ops@example.com",
      "-c",
      "commit.gpgsign=false",
      ...args,
    ],
    { cwd: project.folder },
  );
git("init", "--quiet", "--initial-branch=main");

let version = 0;
/** Writes a release that no earlier test has had, and returns its version. */
function writeRelease(config: object = {}, files: Files = {}) {
  const data = { version: `value-${++version}`, team: "${trueup.tag.team}" };
  project.write({
    "trueup.yaml": { ...base, rollout: { soak: "10s", waves }, ...config },
    "app/all.yaml": [configMap("settings", data), secret("token", { token: `hunter-${version}` })],
    "app/more.yaml": null,
    ...files,
  });
  return data.version;
}

const deploy = () =>
  stage.deployApp((app) => {
    const stack = new TrueupStack(app, "Trueup", { config: project.config });
    const role = (roleName: string) =>
      new Role(stack, roleName, { roleName, assumedBy: new AccountRootPrincipal() });
    stack.fleet.grantView(role("viewer"));
    stack.fleet.grantPlan(role("planner"));
    stack.fleet.grantOperate(role("operator"));
  });

async function release(config?: object, files?: Files) {
  const written = writeRelease(config, files);
  await deploy();
  await untilInSync(stage, "dev", "prod");
  return written;
}

const as =
  (name: string) =>
  (command: string, ...more: string[]) => {
    const role = stage.aws.iam.roles.get(`arn:aws:iam::123456789012:role/${name}`)!;
    const caller = stage.aws.iam.startSession(role, "on-call");
    return stage.cli([...command.split(" "), ...more], { cwd: project.folder, caller });
  };
const [viewer, planner, operator] = [as("viewer"), as("planner"), as("operator")];

const configMaps = { apiVersion: "v1", plural: "configmaps" };
const at = { namespace: "default", name: "settings" };
const state = () => readState(fleetOf(stage));
const versionIn = async ({ apiServer }: StageCluster) =>
  (await apiServer.kube.get<any>(configMaps, at)).data.version;
const editIn = ({ apiServer }: StageCluster) =>
  apiServer.kube.patch(configMaps, at, { data: { version: "by-hand" } });

await release();

test("a cluster gets no release outside its window, is still repaired, and can be overridden", async () => {
  const before = await versionIn(prod);
  const opens = new Date(stage.clock.now().getTime() + 5 * 3_600_000).toISOString();
  const [from, to] = [`${opens.slice(11, 13)}:00`, `${opens.slice(11, 13)}:30`];
  const typo = { name: "big", clusters: "env=production", approval: true };
  const rollout = {
    soak: "10s",
    waves: [...waves, typo],
    windows: [{ clusters: "env=prod", from, to }],
  };
  const next = writeRelease({ rollout });
  const closed = `prod: outside its maintenance window, which opens at ${opens.slice(0, 10)} ${from} UTC`;

  const { stdout: plan } = await planner("plan");
  expect(plan).toMatch(
    /wave dev: dev \(soaks for 10s\)\n +wave big: no cluster .*needs approval.*\n +wave rest: prod/,
  );
  expect(plan).toContain(closed);
  expect(plan).toMatch(/warning: wave big: its selector `env=production` matches no cluster/);
  expect((await planner("plan --markdown")).stdout).toContain(`- \`${closed}\``);

  await deploy();
  await stage.until(async () => (await state()).rollout.waitsFor === "approval");
  expect((await viewer("rollout status")).stdout).toMatch(/warning: wave big: its selector/);
  await operator("rollout approve");
  await stage.until(async () => (await state()).rollout.waitsFor === "window");
  await editIn(prod);
  await stage.sweep("bundle");
  expect([await versionIn(dev), await versionIn(prod)]).toEqual([next, before]);
  for (const command of ["status", "status prod", "rollout status"])
    expect(await viewer(command), command).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(closed),
    });

  const lifted = /warning: prod: the deploy lifts a maintenance window or freeze/;
  expect((await planner("plan")).stdout).not.toMatch(/the deploy lifts/);
  project.write({ "trueup.yaml": { ...base, rollout: { ...rollout, windows: [] } } });
  expect((await planner("plan")).stdout).toMatch(lifted);

  expect((await operator("rollout override windows")).code, "it needs a reason").toBe(2);
  expect((await operator("rollout override windows prod --reason", "a hot-fix")).code).toBe(0);
  await untilInSync(stage, "prod");
  expect(await versionIn(prod)).toBe(next);
  expect((await viewer("history")).stdout).toMatch(
    /rollout overridden.*operator\/on-call.* in prod: a hot-fix/,
  );
});

test("a pinned cluster keeps its release, is still repaired, and follows when the pin expires", async () => {
  const before = await versionIn(prod);
  expect((await operator("pin prod --for 20m --reason", "a demo")).code).toBe(0);
  const next = await release();
  await editIn(prod);
  await stage.sweep("bundle");

  expect([await versionIn(dev), await versionIn(prod)]).toEqual([next, before]);
  expect(await viewer("status")).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /prod: pinned to release \w+ until .* by arn:\S+operator\/on-call: a demo/,
    ),
  });
  expect((await viewer("diff prod --names-only")).code, "it is compared with its own release").toBe(
    0,
  );

  await stage.advance(10 * 60_000);
  await stage.sweep("rollout");
  await stage.until(async () => (await versionIn(prod)) === next);
  expect((await operator("unpin prod")).stderr).toContain("it is not pinned");
});

test("`diff` compares releases, and a cluster with its release, and shows a viewer no values", async () => {
  const before = await release();
  const variables = [{ values: { size: "2" } }];
  const after = await release({ variables }, { "app/more.yaml": configMap("more") });
  await editIn(prod);

  const [releases, cluster] = [await planner("diff"), await planner("diff prod")];
  expect([releases.code, cluster.code, (await planner("diff dev")).code]).toEqual([1, 1, 0]);
  expect(releases.stdout).toMatch(new RegExp(`- +version: ${before}\\n.*\\+ +version: ${after}`));
  expect(cluster.stdout).toMatch(new RegExp(`- +version: by-hand\\n.*\\+ +version: ${after}`));
  expect(releases.stdout).not.toContain("hunter");

  const [to = "", from = ""] = (await state()).attempts.map((each) => each.release);
  const seen = [await viewer(`diff ${from.slice(0, 8)} ${to}`), await viewer("diff prod --json")];
  expect(seen[0]!.stdout).toMatch(/variable size: \(none\) -> "2"/);
  expect(seen[0]!.stdout).toMatch(
    /changed ConfigMap settings \(app: data.version\)[^]*added ConfigMap more/,
  );
  expect(JSON.parse(seen[1]!.stdout).objects).toMatchObject([{ change: "changed" }]);
  expect(JSON.stringify(seen)).not.toMatch(/value-|by-hand|hunter/);
  expect(seen[0]!.stderr).toContain("grantPlan");
  expect(stage.aws.denials.splice(0)).toEqual(
    seen.map(() => expect.stringContaining("s3:PutObject")),
  );

  const fleet = fleetOf(stage);
  const answer = await ask(fleet, (await readDeployment(fleet))!, {
    question: "diff",
    between: { from, to },
    ticket: "0".repeat(64),
  });
  expect(
    answer.map((each) => each.diff),
    "a made-up ticket shows no more",
  ).toEqual([undefined, undefined, undefined]);
  await stage.sweep("bundle");
});

test("the history names a changed tag or SSM parameter as the cause of a change", async () => {
  const put = (Value: string) =>
    stage.aws.call("ssm", "PutParameter", {
      Name: "/role",
      Value,
      Type: "String",
      Overwrite: true,
    });
  await put("one");
  const more = configMap("role", { role: "${trueup.ssm.role}" });
  await release({}, { "app/more.yaml": more });

  await put("two");
  dev.tags.team = dev.tags.team === "red" ? "blue" : "red";
  await stage.sweep("bundle");
  await stage.advance(60_000);

  const { stdout } = await viewer("history dev");
  expect(stdout).toMatch(
    /updated ConfigMap default\/settings .* the cluster's tag team changed: data.team/,
  );
  expect(stdout).toMatch(
    /updated ConfigMap default\/role .* the SSM parameter role changed: data.role/,
  );
  expect(stdout).toMatch(
    /updated ConfigMap default\/settings .* the manifest changed: data.version/,
  );
});

test("a deploy from a checkout with uncommitted changes shows that, with its commit's author", async () => {
  git("add", ".");
  git("commit", "--quiet", "--allow-empty", "--message=Raise the version");
  await release();

  for (const command of ["status", "rollout status", "history"])
    expect((await viewer(command)).stdout, command).toMatch(
      /commit \w{12}-dirty by Ops: Raise the version/,
    );
  expect((await viewer("releases")).stdout).toMatch(/\w{12}-dirty .* Ops +Raise the version/);
  expect((await viewer("history dev")).stdout).toMatch(/\(\w{7}-dirty\)/);
});

test("a halt arrives in the chat format, although another notification replaces it at once", async () => {
  const rollout = { soak: "10s", waves, onFailure: "halt" };
  const invalid = configMap("bad", {}, { immutable: "no" });
  writeRelease({ rollout, notifications: { format: "chat" } }, { "app/more.yaml": invalid });
  const sent = stage.notifications.length;
  await deploy();
  await stage.until(async () => (await state()).rollout.phase === "halted");
  await operator("rollback");
  await stage.advance(60_000);

  const own = stage.notifications
    .slice(sent)
    .filter(({ attributes }) => attributes.function === "rollout");
  expect(own.map(({ attributes }) => attributes.event)).toEqual(["halted", "ok"]);
  const byProtocol = JSON.parse(own[0]!.message);
  expect(byProtocol.email).toContain("dev: ConfigMap default/bad");
  expect(JSON.parse(byProtocol.default)).toMatchObject({
    version: "1.0",
    source: "custom",
    content: {
      textType: "client-markdown",
      description: expect.stringContaining("dev: ConfigMap default/bad"),
    },
  });
  await untilInSync(stage, "dev");
});
