import { beforeAll, expect, test, vi } from "vitest";
import { tagChange } from "../stage/events/samples.ts";
import { fleetOf, untilInSync, viewOf } from "../stage/fleet.ts";
import { killAfterEachCall } from "../stage/kills.ts";
import { useStage } from "../stage/use-stage.ts";
import { clusterId } from "../../shared/contracts/cluster.ts";
import { workFor } from "../../shared/contracts/messages.ts";
import { readMembers } from "../../shared/store/table/clusters.ts";
import { deployment, object } from "../support/objects.ts";

vi.setConfig({ testTimeout: 900_000, hookTimeout: 600_000 });

// No schedule fires unless a test fires it, so whatever else happens is an event's doing.
const stage = await useStage();
const { eks, iam } = stage.aws;
const cluster = await stage.addCluster({
  name: "new",
  controllers: "workloads",
  likeNewEks: true,
  podIdentityWebhook: true,
  audit: false,
});
const { kube } = cluster.apiServer;
const { arn: role } = iam.addRole({ name: "pods", trusts: "pods.eks.amazonaws.com" });
const { arn: sre } = iam.addRole({ name: "sre" });

const pods = { apiVersion: "v1", plural: "pods" };
const daemonSets = { apiVersion: "apps/v1", plural: "daemonsets" };
const awsNode = { namespace: "kube-system", name: "aws-node" };
const running = (name: string, replicas = 1) => {
  const base = deployment(name, { replicas });
  base.spec.template.spec.serviceAccountName = name;
  return [object("v1", "ServiceAccount", name), base].map((each) => ({
    ...each,
    metadata: { ...each.metadata, namespace: "default" },
  }));
};
const identity = (name: string, more = {}) => ({
  name,
  namespace: "default",
  serviceAccount: name,
  role,
  ...more,
});
const project = stage.project({
  "trueup.yaml": {
    version: 1,
    fleet: "test",
    regions: ["us-east-1"],
    kubernetesVersions: ["1.34"],
    heartbeat: { enabled: false },
    addons: [
      { name: "eks-pod-identity-agent" },
      { name: "vpc-cni", values: { env: { ENABLE_PREFIX_DELEGATION: "true" } }, allow: ["adopt"] },
    ],
    podIdentities: [
      identity("dns"),
      identity("reported"),
      identity("restarted", { earlyPods: "restart" }),
    ],
    accessEntries: [
      {
        name: "sre",
        role: sre,
        policy: "AmazonEKSViewPolicy",
        groups: ["sre"],
        dependsOn: ["dns"],
      },
    ],
    bundles: [{ name: "dns", path: "dns", dependsOn: ["addon/vpc-cni", "podIdentity/dns"] }],
  },
  "dns/Chart.yaml": { apiVersion: "v2", name: "dns", version: "1.0.0" },
  "dns/templates/dns.yaml": running("dns"),
});

async function credentialsOf(app: string) {
  const all = await kube.list<any>(pods, { namespace: "default", labelSelector: `app=${app}` });
  return all.map(({ spec }) => spec.containers[0].env !== undefined);
}
const lastPassOf = async (name: string) =>
  (await viewOf(stage, "new"))!.functions.find((each) => each.name === name)!.lastPass!;

let changes: any[];
let causes: string[];

beforeAll(async () => {
  for (const each of [...running("reported"), ...running("restarted", 2)])
    await kube.create({ apiVersion: each.apiVersion, plural: `${each.kind.toLowerCase()}s` }, each);
  await stage.deploy(project.config);
  await untilInSync(stage);

  cluster.tags = { "trueup.dev/fleet": "test" };
  await stage.events.emit(tagChange(cluster));
  await untilInSync(stage, "new");
  await stage.until(async () => (await credentialsOf("restarted")).join() === "true,true");
  await stage.advance(60_000);
  changes = stage
    .logs()
    .filter(
      ({ message, action, unit }) =>
        message === "object changed" && action === "created" && unit && !unit.startsWith("trueup-"),
    );
  causes = changes.map(({ cause }) => cause);
});

test("tagging an empty cluster gives a complete one, each part woken by what it depends on", async () => {
  const firstChangeOf = (unit: string) => changes.find((each) => each.unit === unit);
  const chain = ["addon/eks-pod-identity-agent", "podIdentity/dns", "dns", "accessEntry/sre"].map(
    firstChangeOf,
  );
  const times = chain.map(({ timestamp }) => Date.parse(timestamp));

  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(chain[0].cause).toBe("cluster");
  // A waiting function's own timer can overtake the message that wakes it, so this looks for that.
  const wakes = stage.queues.sent().map(({ body }) => JSON.parse(body));
  for (const [index, name] of ["pod-identity", "bundle", "people"].entries()) {
    const isWake = (each: any) =>
      each.function === name &&
      each.cause === "event" &&
      Date.parse(each.causedAt) >= times[index]!;
    expect(wakes.some(isWake), name).toBe(true);
  }
  expect(causes).not.toContain("sweep");
  expect(await credentialsOf("dns")).toEqual([true]);
  expect(
    (await kube.get<any>(daemonSets, awsNode)).spec.template.spec.containers[0].env,
  ).toContainEqual({ name: "ENABLE_PREFIX_DELEGATION", value: "true" });
  expect(await viewOf(stage, "new")).toMatchObject({ state: "in-sync", health: "healthy" });
});

test("pods that started too early are reported, and restarted only where the entry asks", async () => {
  expect([await credentialsOf("reported"), await credentialsOf("restarted")]).toEqual([
    [false],
    [true, true],
  ]);
  expect((await lastPassOf("pod-identity")).warnings).toMatchObject([
    { code: "pods-without-credentials", where: "PodIdentityAssociation default/reported" },
  ]);
});

test("a bundle that would overwrite an add-on's own field is told so", async () => {
  const patch = (name: string, value: string) =>
    object("apps/v1", "DaemonSet", "aws-node", {
      metadata: { ...awsNode, annotations: { "trueup.dev/sync": "declared" } },
      spec: { template: { spec: { containers: [{ name: "aws-node", env: [{ name, value }] }] } } },
    });
  const plan = async (manifest: object) => {
    const { folder } = stage.project({ "cni/patch.yaml": manifest });
    const env = { KUBECONFIG: cluster.apiServer.kubeconfig };
    return (await stage.cli(["plan", "cni", "--name", "cni"], { cwd: folder, env })).stdout;
  };

  expect(await plan(patch("ENABLE_PREFIX_DELEGATION", "false"))).toContain(
    "which an EKS add-on sets",
  );
  expect(await plan(patch("MY_OWN", "1"))).toMatch(/^(?!.*add-on sets).*update DaemonSet/s);
});

test("a field that was set in the cluster is overwritten only with consent, and not while suspended", async () => {
  const trueup = (...args: string[]) => stage.cli([...args, "--fleet", "test"]);
  const envOf = async () =>
    (await kube.get<any>(daemonSets, awsNode)).spec.template.spec.containers[0].env;
  const index = (await envOf()).findIndex(({ name }: any) => name === "ENABLE_PREFIX_DELEGATION");
  const path = `/spec/template/spec/containers/0/env/${index}/value`;
  await kube.patch(daemonSets, awsNode, [{ op: "replace", path, value: "by hand" }]);
  const addon = cluster.addons.get("vpc-cni")!;
  addon.values = {};

  expect(
    (await trueup("suspend", "new", "--bundle", "addon/vpc-cni", "--reason", "test")).code,
  ).toBe(0);
  await stage.sweep("addon");
  await stage.advance(30_000);
  expect(addon.values).toEqual({});

  await trueup("resume", "new");
  await stage.sweep("addon");
  await stage.until(async () => (await lastPassOf("addon")).state === "blocked");
  expect([addon.status, (await envOf())[index].value]).toEqual(["UPDATE_FAILED", "by hand"]);

  const { pending } = JSON.parse((await trueup("approve", "--json")).stdout);
  await trueup("approve", pending[0].id);
  await untilInSync(stage, "new");
  expect([addon.status, (await envOf())[index].value]).toEqual(["ACTIVE", "true"]);
});

const hasUnit = ({ tags }: { tags: object }) => "trueup.dev/unit" in tags;
const stale = { "trueup.dev/owner": "test", "trueup.dev/unit": "gone/away" };

test.for([
  {
    name: "addon",
    spoil: () => {
      cluster.addons.delete("eks-pod-identity-agent");
      cluster.addons.get("vpc-cni")!.values = {};
    },
    result: () =>
      [...cluster.addons.values()]
        .filter(hasUnit)
        .map(({ name, values = {} }) => `${name} ${Object.keys(values).length}`),
    wanted: ["eks-pod-identity-agent 0", "vpc-cni 1"],
    writes: ["CreateAddon", "UpdateAddon"],
  },
  {
    name: "pod-identity",
    spoil: () => {
      for (const { id, serviceAccount } of cluster.podIdentities.values())
        if (serviceAccount === "dns") cluster.podIdentities.delete(id);
      eks.addPodIdentity(cluster, {
        namespace: "old",
        serviceAccount: "old",
        roleArn: role,
        tags: stale,
      });
    },
    result: () =>
      [...cluster.podIdentities.values()].map((each) => hasUnit(each) && each.serviceAccount),
    wanted: ["dns", "reported", "restarted"],
    writes: ["CreatePodIdentityAssociation", "DeletePodIdentityAssociation"],
  },
  {
    name: "people",
    spoil: () => void (cluster.accessEntries.get(sre)!.kubernetesGroups = ["admins"]),
    result: () =>
      [...cluster.accessEntries.values()]
        .filter(hasUnit)
        .map((each) => `${each.kubernetesGroups.join()} ${each.policies.size}`),
    wanted: ["sre 1"],
    writes: ["DeleteAccessEntry", "AssociateAccessPolicy"],
  },
])(
  "killing $name after each AWS call of a pass duplicates and leaks nothing",
  async ({ name, spoil, result, wanted, writes }) => {
    eks.appliesAddons = false;
    eks.delays.addonMs = 15_000;
    const id = clusterId((await readMembers(fleetOf(stage)))[0]!);
    // The call after which the function dies has no status, but has taken effect.
    const accepted = () =>
      stage.aws
        .calls({ service: "eks" })
        .filter(({ operation, status = 0 }) => status < 400 && writes.includes(operation));
    let passEndsAt = Infinity;

    const fatal = await killAfterEachCall(stage, name, {}, async (round) => {
      if (round > passEndsAt) return;
      const [before, seen, startedAt] = [
        accepted().length,
        stage.aws.calls().length,
        stage.clock.now(),
      ];
      spoil();
      await stage.queues.send(name, JSON.stringify(workFor(name, id, "event", startedAt)));
      await stage.settle();
      // The first round in which the function lives to release its lease has covered a whole pass.
      const own = stage.aws
        .calls()
        .slice(seen)
        .filter(({ caller }) => caller.origin?.function === name);
      if (own.filter(({ operation }) => operation === "UpdateItem").length > 1) passEndsAt = round;
      await stage.until(async () => {
        const { state, startedAt: at, units = [] } = await lastPassOf(name);
        return (
          state === "converged" &&
          new Date(at) >= startedAt &&
          units.every(({ health }) => health === "healthy")
        );
      });

      expect(result().map(String).sort()).toEqual(wanted);
      expect(
        accepted()
          .slice(before)
          .map(({ operation }) => operation),
      ).toEqual(writes);
    });

    expect(fatal.map(({ operation }) => operation)).toEqual(
      expect.arrayContaining([...writes, "PutItem"]),
    );
    eks.appliesAddons = true;
  },
);
