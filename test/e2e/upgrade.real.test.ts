import { EKS } from "@aws-sdk/client-eks";
import { expect, test } from "vitest";
import { untilInSync } from "../stage/fleet.ts";
import { useStage } from "../stage/use-stage.ts";
import {
  addOldCluster,
  baseConfig,
  budget,
  chart,
  hurryEks,
  kubeletsOf,
  renderedFor,
  untilStill,
  updatesOf,
  upgradeOn,
  upgrades,
  web,
} from "./upgrade-fleet.ts";

const stage = await useStage();
const { eks } = stage.aws;

// One story, as each part needs the cluster that the part before it leaves.
test(
  "each fault halts an upgrade with its cause, and a cluster goes forward, gets patched and goes back",
  { timeout: 900_000 },
  async () => {
    hurryEks(stage);
    const dev = await addOldCluster(stage, { name: "dev", controllers: "workloads" });
    const prod = await addOldCluster(stage, { name: "prod" });
    const project = stage.project(chart);
    async function deploy({ legacy = false, allowed = 1, tag = "crash-on-1.34", floor = "1.34" }) {
      const inDev = { clusters: "env=dev" };
      project.write({
        "trueup.yaml": {
          ...baseConfig,
          kubernetesVersions: ["1.33", "1.34"],
          addons: ["kube-proxy", "metrics-server"].map((name) => ({ name, ...inDev })),
          bundles: [
            { name: "app", path: "app", namespace: "default", ...inDev },
            {
              name: "chart",
              path: "chart",
              namespace: "default",
              helm: { values: { legacy } },
              ...inDev,
            },
          ],
          upgrades: {
            ...upgrades,
            kubernetes: floor,
            approval: false,
            waves: [{ name: "dev", ...inDev }],
          },
        },
        "app/all.yaml": [web(tag), budget(allowed)],
      });
      await stage.deploy(project.config);
      await stage.settle();
    }
    const cli = (...args: string[]) => stage.cli(["upgrade", ...args, "--fleet", "test"]);
    async function halt() {
      const { phase, failures } = await untilStill(stage);
      expect([phase, updatesOf(prod)]).toEqual(["halted", []]);
      return failures;
    }
    const addOns = () => [...dev.addons.values()].map(({ version }) => version).sort();

    // The gate: nothing at all is touched.
    const insight = eks.addInsight(dev, { name: "Deprecated APIs", status: "ERROR" });
    await deploy({ legacy: true, allowed: 0 });
    expect((await halt()).map(({ cluster, code }) => `${cluster} ${code}`).sort()).toEqual([
      "dev api-removed",
      "dev budget-blocks-drain",
      "dev insight-not-passing",
    ]);
    expect(updatesOf(dev)).toEqual([]);
    // The notification of a halt names this command.
    expect(await stage.cli(["status", "--fleet", "test"])).toMatchObject({
      code: 1,
      stdout: expect.stringMatching(/Upgrade to Kubernetes 1\.34\. Halted.*\nCause: dev: /),
    });

    // A workload that breaks on the new version: the soak never ends, so nothing else follows.
    insight.statusAfterRefresh = "PASSING";
    await deploy({});
    await cli("retry");
    expect(await halt()).toMatchObject([{ cluster: "dev", where: "Deployment default/web" }]);
    expect(updatesOf(dev)).toEqual(["metrics-server", "cluster 1.34"]);
    expect([await renderedFor(dev), addOns()]).toEqual([
      "1.33",
      ["v0.8.0-eksbuild.2", "v1.33.0-eksbuild.2"],
    ]);
    const status = await cli("status");
    expect(status.code).toBe(1);
    expect(status.stdout).toMatch(/dev +1\.34 +1\.33 +failed .*held at 1\.33/);
    expect(stage.notifications.map(({ subject }) => subject).join()).toContain(
      "the upgrade to Kubernetes 1.34 halted",
    );

    // A node group's update that fails.
    dev.nodegroups.get("main")!.fails = "NodeCreationFailure";
    await deploy({ tag: "2" });
    await cli("retry");
    expect((await halt())[0]?.what).toContain("NodeCreationFailure");
    expect([await renderedFor(dev), addOns()]).toEqual([
      "1.34",
      ["v0.8.0-eksbuild.2", "v1.34.0-eksbuild.2"],
    ]);

    // Meanwhile EKS upgrades the other cluster by itself, and AWS recommends another image.
    dev.nodegroups.get("main")!.fails = undefined;
    eks.startUpdate(prod, "VersionUpdate");
    eks.recommendRelease("AL2023", "1.34", "1.34.5-20260601");
    await cli("retry");
    expect((await untilStill(stage)).phase).toBe("complete");
    const releases = () =>
      [dev, prod].map(({ nodegroups }) => nodegroups.get("main")!.releaseVersion);
    expect(updatesOf(dev).slice(2)).toEqual(["kube-proxy", "main 1.34 Failed", "main 1.34"]);
    expect(updatesOf(prod)).toEqual(["cluster 1.34", "main 1.34"]);
    expect(releases()).toEqual(["1.34.3-20260302", "1.34.3-20260302"]);
    expect(await kubeletsOf(dev)).toEqual(["1.34", "1.34"]);
    expect((await cli("status", "--wait")).code).toBe(0);

    await cli("patch");
    await untilStill(stage);
    expect(releases()).toEqual(["1.34.5-20260601", "1.34.5-20260601"]);

    // Going back takes a lower floor, which by itself does nothing, and then the command.
    const { caller } = stage.aws.calls({ operation: "UpdateClusterVersion" })[0]!;
    const asFunction = new EKS({ ...stage.aws.settings({ caller }), maxAttempts: 1 });
    await expect(asFunction.updateClusterVersion({ name: "dev", version: "1.33" })).rejects.toThrow(
      /not authorized/,
    );
    expect(stage.aws.denials.pop()).toContain("eks:UpdateClusterVersion");
    expect((await cli("rollback", "dev", "--yes")).stderr).toContain(
      'Set `upgrades.kubernetes` to "1.33"',
    );
    const count = dev.updates.length;
    await deploy({ tag: "2", floor: "1.33" });
    await untilStill(stage);
    expect((await cli("rollback", "dev")).stdout).toMatch(/^dev can go back.*does not restore/s);
    expect((await upgradeOn(stage)).clusters).toEqual({});

    await cli("rollback", "dev", "--yes");
    await stage.until(async () =>
      (await upgradeOn(stage)).track.events.at(-1)?.kind.startsWith("return"),
    );
    expect((await upgradeOn(stage)).track.events.at(-1)?.text).toBe("dev is back at 1.33");
    expect(updatesOf(dev).slice(count, count + 3)).toEqual([
      "kube-proxy",
      "main 1.33",
      "cluster 1.33",
    ]);
    expect([await renderedFor(dev), await kubeletsOf(dev), prod.version]).toEqual([
      "1.33",
      ["1.33", "1.33"],
      "1.34",
    ]);
    await untilInSync(stage, "dev", "prod");
    expect(stage.aws.calls({ service: "eks", where: ({ input }) => input.force === true })).toEqual(
      [],
    );
  },
);
