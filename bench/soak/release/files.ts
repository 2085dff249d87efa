import { osConfigs } from "../../../shared/kube/gardener.ts";
import type { Files } from "../../../test/stage/project.ts";
import { configMap, object } from "../../../test/support/objects.ts";
import { eksSectionsOf } from "./eks.ts";
import type { Release } from "./flaws.ts";
import {
  firstWave,
  fleetName,
  home,
  kubeconfigSecret,
  member,
  namespace,
  newMinor,
  nodeNamespace,
  oldMinor,
  parameter,
} from "./names.ts";
import { app, type Declared, workers } from "./objects.ts";
import { shopBundle, shopOf } from "./shop.ts";

const common = {
  version: 1,
  fleet: fleetName,
  regions: [home.region],
  accounts: [{ id: member.account }],
  registeredClusters: [{ name: "edge", kubeconfig: kubeconfigSecret, labels: { env: "edge" } }],
  logDiffs: true,
  parameters: { tier: parameter.name },
  watch: {},
  seed: { clusters: "env=dev", syncPeriod: "1m" },
  osConfig: { clusters: "env=prod", namespaces: [nodeNamespace] },
  machine: {
    clusters: "env=prod",
    namespaces: [nodeNamespace],
    instanceProfiles: [{ name: "eks-node", role: "eks-node" }],
  },
  secrets: [
    { name: "database", namespaces: [namespace], data: [{ from: "database" }], clusters: "env" },
    { name: "join", namespaces: [nodeNamespace], data: [{ from: "join" }], clusters: "env=prod" },
  ],
  bundles: [
    { name: "app", path: "app", namespace, clusters: "env" },
    { name: shopBundle, path: "shop", namespace, clusters: "env in (dev, prod)" },
    { name: "workers", path: "workers", namespace: nodeNamespace, clusters: "env=prod" },
  ],
};

function configOf(release: Release): object {
  // Some flaws fail only at the deadline, and a good release may need a long one on a slow machine.
  const deadline = release.flaw === undefined ? "10m" : "3m";
  const waves = [{ name: "first", clusters: `env in (${firstWave.join(", ")})` }];
  // The first deploy under faults raises the floor.
  const kubernetes = release.number === 0 ? oldMinor : newMinor;
  const upgrades = { kubernetes, clusters: "env", approval: false, soak: "2s", deadline: "10m" };
  return {
    ...common,
    ...eksSectionsOf(release),
    rollout: { soak: "2s", deadline, waves },
    upgrades,
  };
}

export function filesOf(release: Release, canary: string): Files {
  const manifests = (all: Declared[]): object[] => all.map(({ manifest }) => manifest);
  const token = { path: "/etc/token", content: { secretRef: { name: "join", dataKey: "token" } } };
  const spec = { type: "al2023", purpose: "provision", files: [token] };
  return {
    "trueup.yaml": configOf(release),
    "app/objects.yaml": manifests(app(release.number, canary)),
    "app/tier.yaml": configMap("tier", { tier: "${trueup.ssm.tier}" }),
    "shop/objects.yaml": shopOf(release),
    "workers/machines.yaml": manifests(workers(release.number)),
    "workers/os.yaml": object(osConfigs.apiVersion, "OperatingSystemConfig", "workers", { spec }),
  };
}
