import { truncateSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { openTransport } from "../../shared/kube/transport.ts";
import { type ControlPlane, type ControlPlaneOptions, startControlPlane } from "./control-plane.ts";
import { type EtcdSnapshot, restoreSnapshot, takeSnapshot } from "./etcd-snapshot.ts";

interface Pooled {
  readonly plane: ControlPlane;
  /** What etcd held, and which API groups were served, when the control plane was new. */
  readonly initial: { readonly etcd: EtcdSnapshot; readonly groups: string };
  /** The current borrower's authentication webhook. */
  reviewToken?: ControlPlaneOptions["reviewToken"];
}

/** An idle control plane still uses memory, and few files need more than two. */
const maxIdle = 2;
const idle: Pooled[] = [];

/**
 * A control plane that is as good as new. Starting one takes seconds, so under vitest `stop` resets
 * it and keeps it for the worker's next file. One with `apiServerArgs`, or of the previous minor, is
 * never shared.
 */
export async function borrowControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  const isSpecial = options.apiServerArgs !== undefined || options.previousKubernetes;
  if (process.env.VITEST === undefined || isSpecial) return startControlPlane(options);
  const used = idle.pop();
  const pooled = used ?? (await startPooled());
  const { plane } = pooled;
  try {
    plane.setFrozen(false);
    await servedGroups(plane);
    pooled.reviewToken = options.reviewToken;
    truncateSync(join(plane.folder, "audit.log"));
    if (options.controllers) await plane.startControllers(options.controllers);
  } catch (error) {
    await plane.stop();
    // An API server can die while it is suspended, so another is taken in its place.
    if (used !== undefined) return borrowControlPlane(options);
    throw error;
  }

  async function giveBack() {
    pooled.reviewToken = undefined;
    const isKept = idle.length < maxIdle && (await reset(pooled).catch(() => false));
    if (!isKept || idle.length >= maxIdle) return plane.stop();
    plane.setFrozen(true);
    idle.push(pooled);
  }

  let givenBack: Promise<void> | undefined;
  // A spread would freeze the getters, whose values change when the API server restarts.
  const borrowed = Object.defineProperties({}, Object.getOwnPropertyDescriptors(plane));
  return Object.assign(borrowed as ControlPlane, { stop: () => (givenBack ??= giveBack()) });
}

async function startPooled(): Promise<Pooled> {
  let pooled: Pooled | undefined;
  const plane = await startControlPlane({
    reviewToken: (token) => pooled?.reviewToken?.(token) ?? { authenticated: false },
  });
  const initial = { etcd: await takeSnapshot(plane.etcdUrl), groups: await servedGroups(plane) };
  return (pooled = { plane, initial });
}

/** False, or rejects, if the control plane cannot be used again, as when it was left stopped. */
async function reset({ plane, initial }: Pooled): Promise<boolean> {
  await plane.stopControllers();
  await restoreSnapshot(plane.etcdUrl, initial.etcd);
  // The API server's own controllers may write once more before they see the deletions.
  for (let attempt = 0; attempt < 30; attempt += 1) {
    await sleep(100);
    const isCaughtUp = (await servedGroups(plane)) === initial.groups;
    if ((await restoreSnapshot(plane.etcdUrl, initial.etcd)) === 0 && isCaughtUp) return true;
  }
  return false;
}

async function servedGroups(plane: ControlPlane): Promise<string> {
  const transport = openTransport(plane.endpoint());
  try {
    const signal = AbortSignal.timeout(10_000);
    const { body } = await transport.send({ method: "GET", path: "/apis", headers: {}, signal });
    return await text(body);
  } finally {
    transport.close();
  }
}
