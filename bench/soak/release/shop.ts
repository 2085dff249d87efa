import type { KubeObject } from "../../../shared/kube/object.ts";
import { annotated, deployment, job } from "../../../test/support/objects.ts";
import type { Release } from "./flaws.ts";
import { namespace } from "./names.ts";

export const shopBundle = "shop";
export const deployments = { apiVersion: "apps/v1", plural: "deployments" };
export const jobs = { apiVersion: "batch/v1", plural: "jobs" };
/** By these, the audit log tells which release an object is from, and which hook a Job is. */
export const marks = { release: "soak.example.com/release", hook: "soak.example.com/hook" };

/** The first is deleted once it has succeeded. The second stays until its next run. */
const hooks = {
  migrate: {
    "helm.sh/hook": "pre-install,pre-upgrade",
    "helm.sh/hook-delete-policy": "hook-succeeded",
  },
  announce: { "helm.sh/hook": "post-install,post-upgrade" },
};

export const hookNames = Object.keys(hooks);

function marked(object: KubeObject, { number }: Release): KubeObject {
  const placed = { ...object, metadata: { ...object.metadata, namespace } };
  return annotated(placed, { [marks.release]: String(number) });
}

/** The stage's kubelet goes by the tag. The name makes each release's image a new one. */
const containerOf = ({ number }: Release, tag: string): object => ({
  image: `example.invalid/shop-${number}:${tag}`,
});

export function webOf(release: Release): KubeObject {
  const { flaw } = release;
  const tag = flaw === "missing image" ? "missing" : flaw === "crashing container" ? "crash" : "1";
  return marked(deployment("web", { container: containerOf(release, tag) }), release);
}

export function jobOf(release: Release, hook: string, name = hook): KubeObject {
  const tag = release.flaw === "failing hook" && hook === "migrate" ? "crash" : "1";
  const plain = job(name, { container: containerOf(release, tag), backoffLimit: 0 });
  return marked(annotated(plain, { [marks.hook]: hook }), release);
}

/** A workload and its hooks, for the clusters that have controllers. */
export function shopOf(release: Release): KubeObject[] {
  const all = Object.entries(hooks).map(([name, when]) => annotated(jobOf(release, name), when));
  return [webOf(release), ...all];
}
