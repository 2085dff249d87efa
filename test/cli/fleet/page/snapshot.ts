import type { Snapshot } from "../../../../cli/fleet/page/page.ts";
import type { ClusterView, FunctionView } from "../../../../shared/status/cluster-view.ts";
import type { Problem } from "../../../../shared/problem.ts";
import type { Unit } from "../../../../shared/contracts/unit.ts";
import type { ClusterStanding } from "../../../../shared/upgrade/rollout/progress.ts";
import { functionWith } from "../../../support/fleet.ts";

export const takenAt = new Date("2030-01-01T12:00:00Z");
export const minutesAgo = (minutes: number) =>
  new Date(takenAt.getTime() - minutes * 60_000).toISOString();

const release = "5bcdb8047c443707";

export const bundleWith = (name: string, more: Partial<Unit> = {}): Unit => ({
  name,
  sync: "in-sync",
  health: "healthy",
  counts: { unchanged: 12 },
  objectProblems: [],
  consents: [],
  ...more,
});

export function passWith(
  name: string,
  state: FunctionView["state"] = "in-sync",
  found: { problems?: Problem[]; units?: Unit[]; checkedAt?: string } = {},
): FunctionView {
  const recorded = state === "blocked" || state === "waiting" ? state : "converged";
  const times = { since: minutesAgo(190), startedAt: minutesAgo(3), checkedAt: minutesAgo(3) };
  const rest = { release, sequence: 1, problems: [], warnings: [] };
  const { capabilities } = functionWith(name);
  return { name, capabilities, state, lastPass: { state: recorded, ...times, ...rest, ...found } };
}

export function viewWith(name: string, more: Partial<ClusterView> = {}): ClusterView {
  const { region = "eu-west-1" } = more;
  return {
    id: `123456789012/${region}/${name}/1`,
    name,
    account: "123456789012",
    region,
    arn: `arn:aws:eks:${region}:123456789012:cluster/${name}`,
    version: "1.34",
    eksStatus: "ACTIVE",
    state: "in-sync",
    health: "healthy",
    functions: [passWith("bundle", "in-sync", { units: [bundleWith("baseline")] })],
    ...more,
  };
}

export function snapshotOf(clusters: ClusterView[], more: Partial<Snapshot> = {}): Snapshot {
  const deployed = { id: release, commit: "9f3c2a1be07d", activatedAt: minutesAgo(25) };
  const overview = { release: deployed, clusters, problems: [], warnings: [], suspensions: [] };
  return { fleet: "platform", now: takenAt, overview, records: [], ...more };
}

const bundleNames = [
  "baseline",
  "cert-manager",
  "ingress",
  "logging",
  "metrics",
  "policies",
  "shop",
];
const web = { group: "apps", kind: "Deployment", namespace: "shop", name: "web" };
const refused = {
  code: "webhook-denied",
  where: "Service ingress/gateway",
  what: "the server refused it: load balancers must be internal",
  fix: "Change the manifest or the policy",
};
const silent = {
  code: "nodes-silent",
  where: "the cluster",
  what: "no heartbeat for 2m from 9 of its 9 nodes",
  fix: "Check those instances, their route to the API server and their access entry",
};

/** Of each hundred: two blocked, and one each that is unhealthy, lost, stale, coming up or suspended. */
function nthCluster(index: number): ClusterView {
  const name = `${["prod", "staging", "dev"][index % 3]}-${index}`;
  const region = ["eu-west-1", "us-east-1", "us-west-2", "ap-south-1"][index % 4];
  function view(state: ClusterView["state"], odd: Partial<Unit> = {}, problems: Problem[] = []) {
    const names = [...bundleNames, "trueup-heartbeat"].filter(
      (each) => each !== "shop" || index % 3 < 2,
    );
    const units = [...new Set([...names, odd.name ?? "baseline"])].map((each) =>
      bundleWith(each, each === odd.name ? odd : {}),
    );
    const isLost = state === "unknown";
    const checkedAt = minutesAgo(state === "stale" ? 300 : 3);
    return viewWith(name, {
      region,
      state,
      health: isLost || state === "stale" ? "unknown" : (odd.health ?? "healthy"),
      liveness: isLost
        ? { state: "lost", cause: "nodes-silent", since: minutesAgo(41), heardAt: minutesAgo(43) }
        : { state: "alive", heardAt: minutesAgo(2), nodes: { total: 9, silent: 0 } },
      functions: [
        passWith("access"),
        passWith("bundle", state, { units, problems, checkedAt }),
        passWith("heartbeat", isLost ? state : "in-sync", { problems: isLost ? [silent] : [] }),
        passWith("secret", isLost ? state : "in-sync", { units: [bundleWith("secret/db")] }),
      ],
    });
  }
  const unwell = (state: "failed" | "progressing") => ({
    name: "shop",
    health: state,
    objectProblems: [
      { object: web, state, cause: "0 of 3 replicas are ready", changedByRelease: true },
    ],
  });
  switch (index % 100) {
    case 7:
    case 8:
      return view("blocked", { name: "ingress", sync: "blocked" }, [refused]);
    case 21:
      return view("in-sync", unwell("failed"));
    case 33:
      return view("unknown");
    case 45:
      return view("stale");
    case 57:
      return view("in-sync", unwell("progressing"));
    case 69:
      return view("suspended", { name: "logging", sync: "suspended" });
    default:
      return view("in-sync");
  }
}

export function largeSnapshot(size: number): Snapshot {
  const clusters = Array.from({ length: size }, (_, index) => nthCluster(index));
  const wave = (name: string, state: any, from: number, to: number, verdict: any) => ({
    name,
    state,
    counts: { [verdict]: to - from },
    clusters: clusters.slice(from, to).map((each) => ({ ...each, state: verdict })),
  });
  return snapshotOf(clusters, {
    rollout: {
      release,
      commit: "9f3c2a1be07d",
      phase: "running",
      summary: "Rolling out: progressing in 50 clusters",
      startedAt: minutesAgo(25),
      waves: [
        wave("canary", "done", 0, 2, "passed"),
        wave("early", "open", 2, 52, "soaking"),
        wave("rest", "ahead", 52, size, "expected"),
      ],
      failures: [],
      left: [],
      rollingBack: [],
      behind: [],
      deferrals: [],
      overrides: [],
      warnings: [],
      releases: [],
      events: [],
    },
    records: clusters.slice(0, 40).map(({ name }, index) => ({
      type: "change",
      at: minutesAgo(index),
      cluster: name,
      function: "bundle",
      unit: "shop",
      cause: "event",
      release,
      action: "updated",
      object: web,
      reason: "spec.replicas differed",
      causedBy: ["kubectl-scale"],
    })),
  });
}

const eksUnits = {
  addon: ["aws-ebs-csi-driver", "coredns", "eks-pod-identity-agent", "kube-proxy", "vpc-cni"].map(
    (name) => `addon/${name}`,
  ),
  "pod-identity": ["podIdentity/cert-manager", "podIdentity/external-dns", "podIdentity/karpenter"],
  people: ["accessEntry/pipeline", "accessEntry/shop-team", "accessEntry/sre"],
};
const otherKinds = ["custom-quota", "machine", "os-config", "seed", "upgrade"];

/** The large fleet with every kind. It is being upgraded, and the last 20 clusters are at work. */
export function everyKindSnapshot(size: number): Snapshot {
  const { overview, rollout, ...rest } = largeSnapshot(size);
  const begun = size - 20;
  const clusters = overview.clusters.map((cluster, index) => {
    const ofEks = Object.entries(eksUnits).map(([kind, names]) => {
      const version = kind === "addon" ? `v1.${index < begun ? 19 : 20}.4-eksbuild.2` : undefined;
      const units = names.map((name) => bundleWith(name, { version, counts: { unchanged: 1 } }));
      return passWith(kind, "in-sync", { units });
    });
    const functions = [...cluster.functions, ...ofEks, ...otherKinds.map((name) => passWith(name))];
    return { ...cluster, version: index < begun ? "1.33" : "1.34", functions };
  });
  const standings = clusters.map(({ id, name, version }, index): ClusterStanding => {
    const common = { id, name, version, oldestNode: "1.33", problems: [] };
    if (index < begun)
      return { ...common, state: "pending", step: "next: updating the control plane to 1.34" };
    return index === size - 1
      ? { ...common, state: "upgrading", step: "updating node group main to 1.34" }
      : { ...common, state: "soaking", heldAt: "1.33", soaksUntil: minutesAgo(begun - index) };
  });
  const round = { ...rollout!, release: "Kubernetes 1.34", commit: undefined };
  return {
    ...rest,
    overview: { ...overview, clusters },
    rollout,
    upgrade: {
      kubernetes: "1.34",
      images: {},
      round,
      clusters: standings,
      unselected: [],
      isComplete: true,
    },
  };
}
