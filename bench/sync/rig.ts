import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { later, systemClock as clock } from "../../shared/clock.ts";
import { bundleSettings } from "../../shared/config/bundle-settings.ts";
import { connectKube } from "../../shared/kube/client.ts";
import type { KubeObject } from "../../shared/kube/object.ts";
import { type Endpoint, openTransport } from "../../shared/kube/transport.ts";
import type { Bundle } from "../../shared/sync/bundle.ts";
import { outcomeOf } from "../../shared/sync/outcome.ts";
import type { SyncReport } from "../../shared/sync/report.ts";
import { syncBundles } from "../../shared/sync/sync.ts";
import { cliProgram } from "../../test/stage/cli.ts";
import {
  type ControlPlane,
  type ControlPlaneOptions,
  startControlPlane,
} from "../../test/support/control-plane.ts";
import { asYaml } from "../workload.ts";
import { type Route, startRelay } from "./relay.ts";

export interface Sample {
  readonly ms: number;
  readonly serverCpuMs: number;
}

export interface Traffic {
  readonly requests: number;
  readonly writes: number;
  /** In both directions, with TLS and without TCP's own headers. */
  readonly bytes: number;
}

/** One API server, and the programs that are measured against it. */
export interface Rig {
  readonly cluster: ControlPlane;
  /** A new folder that holds these objects. */
  folderOf(name: string, objects: readonly KubeObject[]): string;
  /** Rejects unless the program succeeds. Resolves to what it printed. */
  run(program: string, args: readonly string[], kubeconfig?: string): Promise<string>;
  trueup(folder: string, name: string, kubeconfig?: string): Promise<string>;
  kubectl(folder: string, kubeconfig?: string): Promise<string>;
  /** What the `bundle` function does between its AWS calls, on a new connection as it has. */
  warmPass(bundles: readonly Bundle[], fleet?: string): Promise<SyncReport>;
  timed(work: () => Promise<unknown>): Promise<Sample>;
  /**
   * Only for a rig that audits. The work goes through a relay, which kubectl takes for a server of
   * its own: so its first count includes API discovery.
   */
  counted(work: () => Promise<unknown>): Promise<Traffic>;
}

/** Times are taken without an audit log, whose cost would fall on whoever makes the most requests. */
export async function withRig<T>(
  options: Pick<ControlPlaneOptions, "controllers"> & { readonly audit: boolean },
  use: (rig: Rig) => Promise<T>,
): Promise<T> {
  const cluster = await startControlPlane(options);
  const relay = await startRelay(cluster);
  let route: Route = cluster;
  async function run(
    program: string,
    args: readonly string[],
    kubeconfig = route.kubeconfig,
  ): Promise<string> {
    const env = { PATH: process.env.PATH, HOME: cluster.folder, KUBECONFIG: kubeconfig };
    return (await promisify(execFile)(program, args, { env, maxBuffer: 2 ** 28 })).stdout;
  }
  try {
    return await use({
      cluster,
      run,
      folderOf(name, objects) {
        const folder = join(cluster.folder, "sources", name);
        mkdirSync(folder, { recursive: true });
        writeFileSync(join(folder, "objects.yaml"), asYaml(objects));
        return folder;
      },
      trueup: (folder, name, kubeconfig) =>
        run(process.execPath, [cliProgram, "apply", folder, "--name", name], kubeconfig),
      kubectl: (folder, kubeconfig) =>
        run("kubectl", ["apply", "--server-side", "-R", "-f", folder], kubeconfig),
      warmPass: (bundles, fleet) =>
        warmPass({ ...cluster.endpoint(), server: route.server }, bundles, fleet),
      async timed(work) {
        const [cpuBefore, before] = [cpuMsOf(cluster.apiServerPid), performance.now()];
        await work();
        return {
          ms: performance.now() - before,
          serverCpuMs: cpuMsOf(cluster.apiServerPid) - cpuBefore,
        };
      },
      async counted(work) {
        const [before, bytesBefore] = [cluster.requests().length, relay.bytes()];
        route = relay;
        await work().finally(() => (route = cluster));
        const requests = cluster.requests().slice(before);
        const writes = requests.filter(
          ({ verb, requestURI }) =>
            !["get", "list"].includes(verb) && !requestURI.includes("dryRun"),
        );
        return {
          requests: requests.length,
          writes: writes.length,
          bytes: relay.bytes() - bytesBefore,
        };
      },
    });
  } finally {
    await cluster.stop();
  }
}

/** Throws if the pass wrote anything, or made more than `most` requests. */
export function expectQuiet(traffic: Traffic, most = Infinity): Traffic {
  const { requests, writes } = traffic;
  if (writes > 0 || requests > most)
    throw new Error(`a pass with nothing to change made ${requests} requests and ${writes} writes`);
  return traffic;
}

export function bundleOf(name: string, objects: readonly KubeObject[], settings = {}): Bundle {
  return {
    name,
    settings: bundleSettings.parse(settings),
    manifests: objects.map((object) => ({ object, source: name })),
  };
}

async function warmPass(
  endpoint: Endpoint,
  bundles: readonly Bundle[],
  fleet?: string,
): Promise<SyncReport> {
  const transport = openTransport(endpoint);
  const { signal } = new AbortController();
  const kube = connectKube(transport, { clock, signal, manager: "trueup" });
  const pass = { kube, clock, signal, deadline: later(clock, 600_000), log: console };
  const report = await syncBundles({ fleet, bundles, kubernetesVersion: "1.34" }, pass).finally(
    () => transport.close(),
  );
  const { kind, problems } = outcomeOf(report, clock);
  if (kind !== "converged") throw new Error(`a pass ended ${kind}: ${JSON.stringify(problems)}`);
  return report;
}

/** In steps of 10 ms, and only on Linux. */
function cpuMsOf(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /, "")
    .split(" ")
    .slice(11);
  return 10 * (Number(user) + Number(system));
}
