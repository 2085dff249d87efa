import { deepStrictEqual } from "node:assert";
import { setTimeout as sleep } from "node:timers/promises";
import { fleetTag } from "../../shared/contracts/names.ts";
import { forwardTo } from "../../test/stage/aws/http.ts";
import type { Template } from "../../test/stage/cloudformation/assembly.ts";
import { overviewOf } from "../../test/stage/fleet.ts";
import { renewNodes } from "../../test/stage/leases.ts";
import { type Stage, type StageCluster, startStage } from "../../test/stage/stage.ts";
import { markDeploymentsReady } from "../../test/stage/workloads.ts";
import { asYaml, workload } from "../workload.ts";
import { cachingReads } from "./stores/bucket.ts";
import { queuesInMemory } from "./stores/queues.ts";
import { tableInMemory, type Units } from "./stores/table.ts";

/** The stage with one API server, which all clusters of the fleet share. */
export interface FleetRig {
  readonly stage: Stage;
  readonly first: StageCluster;
  readonly units: Readonly<Units>;
  /** A new folder with that many objects of the workload. */
  workloadOf(objects: number): string;
  /** Deploys one bundle, with these settings beside the defaults. No cluster is found yet. */
  deploy(path: string, settings?: object): Promise<Template>;
  /** Lets the first cluster join, and waits until a pass changes nothing. No pod ever runs. */
  start(): Promise<void>;
  /** Adds clusters up to that number, and lets a sweep find them. Each is first given to `prepare`. */
  growTo(size: number, prepare?: (cluster: StageCluster) => void): Promise<void>;
  /** Fires these schedules at the same moment, and waits for the last of the passes that they spread out. */
  sweepAll(functions: readonly string[]): Promise<void>;
}

const fleetName = "bench";
const tags = { [fleetTag]: fleetName };
const nodes = Array.from({ length: 10 }, (_, index) => `node-${index}`);

/** moto takes longer over a call than a function takes over a pass, so the stores are in memory. */
export async function withFleet<T>(use: (fleet: FleetRig) => Promise<T>): Promise<T> {
  const stage = await startStage();
  try {
    const units = { read: 0, write: 0 };
    const moto = forwardTo(stage.moto.endpoint);
    stage.aws.serve("dynamodb", tableInMemory(units, moto));
    stage.aws.serve("sqs", queuesInMemory(stage, moto));
    stage.aws.serve("s3", cachingReads(moto));
    stage.queues.concurrency = 1;
    const first = await stage.addCluster({ name: "cluster-0", audit: false });
    await renewNodes(first.apiServer.kube, nodes, new Date("2100-01-01"));
    const result = await use(fleetOn(stage, first, units));
    deepStrictEqual([...stage.aws.denials, ...stage.lambda.violations], []);
    return result;
  } finally {
    await stage.stop();
  }
}

function fleetOn(stage: Stage, first: StageCluster, units: Units): FleetRig {
  const { apiServer } = first;
  const { clusters } = stage.aws.eks;

  async function untilConverged(name: string): Promise<void> {
    await stage.until(async () => {
      const views = (await overviewOf(stage)).clusters.flatMap(({ functions }) => functions);
      const converged = views.filter(
        (each) => each.name === name && each.lastPass?.state === "converged",
      );
      return converged.length === clusters.size;
    });
  }

  /** One function after another, so that how many passes it takes does not depend on a race. */
  async function discover(untilApplied: () => Promise<unknown>): Promise<void> {
    const [resumeBundle, resumeHeartbeat] = [
      stage.queues.pause("bundle"),
      stage.queues.pause("heartbeat"),
    ];
    await stage.sweep("bundle");
    await untilConverged("access");
    resumeBundle();
    await stage.advance(6_000);
    await untilApplied();
    resumeHeartbeat();
    await untilConverged("heartbeat");
  }

  async function isApplied(): Promise<boolean> {
    await markDeploymentsReady(apiServer.kube);
    await stage.sweep("bundle");
    const pass = stage.logs("bundle").findLast(({ message }) => message === "pass finished");
    return pass?.changes === 0 && ["converged", "waiting"].includes(pass.state);
  }

  return {
    stage,
    first,
    units,
    workloadOf: (objects) =>
      stage.project({ "objects.yaml": asYaml(workload(objects, "team")) }).folder,
    async deploy(path, settings) {
      const config = {
        version: 1,
        fleet: fleetName,
        regions: [first.region],
        // The clusters share their objects, and so cannot have different releases.
        rollout: { enabled: false },
        bundles: [{ name: "tenants", path }],
        ...settings,
      };
      const { template } = await stage.deploy(stage.project({ "trueup.yaml": config }).config);
      await stage.settle();
      return template;
    },
    start() {
      first.tags = tags;
      return discover(() => stage.until(isApplied));
    },
    async growTo(size, prepare) {
      while (clusters.size < size) {
        const cluster = await stage.addCluster({
          name: `cluster-${clusters.size}`,
          tags,
          apiServer,
        });
        prepare?.(cluster);
      }
      await discover(() => untilConverged("bundle"));
    },
    async sweepAll(functions) {
      const before = stage.queues.sent().length;
      await Promise.all(functions.map((name) => stage.events.fire(name)));
      await stage.settle();
      const delaysMs = stage.queues
        .sent()
        .slice(before)
        .filter(({ chain }) => chain.at(-1) === "dispatch")
        .map(({ delayMs }) => delayMs);
      // The extra half minute is for the retry of a last pass that was throttled.
      await stage.advance(Math.max(0, ...delaysMs) + 30_000);
    },
  };
}

/** In real time, as a jump of the stage's clock would end a watcher's shift. */
export async function waitFor(
  what: string,
  check: () => Promise<boolean>,
  everyMs: number,
): Promise<void> {
  const endMs = performance.now() + 300_000;
  while (!(await check())) {
    if (performance.now() > endMs) throw new Error(`waited five minutes for ${what}`);
    await sleep(everyMs);
  }
}
