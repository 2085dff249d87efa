import { randomBytes, randomUUID } from "node:crypto";
import type { Contents, Entry, HookRun } from "../../shared/sync/ledger/format.ts";
import {
  defaultLedgerNamespace,
  ledgerLabel,
  readLedgers,
  writeLedger,
} from "../../shared/sync/ledger/store.ts";
import type { Stage } from "../../test/stage/stage.ts";
import type { ControlPlane } from "../../test/support/control-plane.ts";
import { annotated, deployment, job } from "../../test/support/objects.ts";
import type { Save } from "./folder.ts";

const secrets = { apiVersion: "v1", plural: "secrets" };
const jobs = { apiVersion: "batch/v1", plural: "jobs" };
const deployments = { apiVersion: "apps/v1", plural: "deployments" };
const at = { namespace: "default", name: "sample" };

/** What `trueup apply` leaves of a failed Job, a Deployment that it is recreating, and a running hook. */
export async function sampleAppliedBundle(stage: Stage, save: Save): Promise<void> {
  const { apiServer } = await stage.addCluster({ name: "local", audit: false });
  const { kube, kubeconfig } = apiServer;
  const once: unknown = job(at.name, { ttlSecondsAfterFinished: 600 });
  const project = stage.project({});
  async function apply(app: string): Promise<void> {
    project.write({ "app/all.yaml": [once, deployment(at.name, { app, replicas: 3 })] });
    const args = ["apply", "app", "--name", "app", "--allow", "recreate", "--timeout", "20s"];
    await stage.cli(args, { cwd: project.folder, env: { KUBECONFIG: kubeconfig } });
  }

  await apply("before");
  const conditions = ["FailureTarget", "Failed"].map((type) => ({
    type,
    status: "True",
    reason: "BackoffLimitExceeded",
  }));
  const status = { startTime: new Date().toISOString(), conditions };
  await kube.patch(jobs, { ...at, subresource: "status" }, { status });
  // The old one then lingers, and the pass ends before it has made the new one.
  await kube.patch(deployments, at, { metadata: { finalizers: ["example.com/sample"] } });
  await apply("after");

  const ledger = { namespace: defaultLedgerNamespace, name: "trueup.app" };
  save("applied/ledger.json", await kube.get(secrets, ledger));
  save("applied/job-manifest.json", once);
  save("applied/job.json", await kube.get(jobs, at));
  await sampleLedgerInParts(apiServer, save);

  // No controller runs the Job, so the command ends while the hook is under way.
  project.write({ "hooked/all.yaml": annotated(job("hook"), { "helm.sh/hook": "pre-install" }) });
  await stage.cli(["apply", "hooked", "--name", "hooked", "--timeout", "5s"], {
    cwd: project.folder,
    env: { KUBECONFIG: kubeconfig },
  });
  save("marks/hook-job.json", await kube.get(jobs, { ...at, name: "hook" }));
  save("marks/hook-ledger.json", await kube.get(secrets, { ...ledger, name: "trueup.hooked" }));
}

/** A field that is added to the format fails the type check until it is here. */
const fullEntry: Required<Entry> = {
  group: "apps",
  kind: "Deployment",
  ...at,
  uid: randomUUID(),
  intent: true,
  refused: true,
  hash: "hash",
  values: "values",
  mark: "mark",
  adopted: true,
  createdIn: "release-1",
  changedIn: "release-2",
  unwanted: true,
  cleared: true,
  deleting: true,
  absentAt: 1,
  declaredKeys: ["/spec/selector/app"],
  recreateRetries: 1,
  spared: true,
  confirmed: true,
  inputs: { "tag.env": "hash" },
  failedRecreate: "hash",
  replicas: 3,
  failure: "BackoffLimitExceeded",
  repairs: { paths: ["/spec/paused"], count: 2, at: 1 },
  warnings: [{ code: "sample", what: "what", fix: "fix" }],
};

const hookRun: Required<HookRun> = {
  id: "run",
  revision: "hash",
  event: "upgrade",
  done: ["pre", "post Job.batch/default/first hash"],
  failed: { key: "Job.batch/default/second", reason: "the Job failed", release: "release-2" },
  isInstalled: true,
  isComplete: false,
};

/** A ledger just too large for one Secret. Its entries are made up, and the first has every field. */
async function sampleLedgerInParts(apiServer: ControlPlane, save: Save): Promise<void> {
  const kube = { ...apiServer.kube, manager: "trueup" };
  const [model] = await readLedgers(kube, defaultLedgerNamespace);
  if (model?.contents === undefined) throw new Error("there is no ledger to take a header from");
  const fillers = Array.from({ length: 4_200 }, () => ({
    group: "",
    kind: "ConfigMap",
    name: randomBytes(120).toString("hex"),
  }));
  const contents: Contents = { ...model.contents, hookRun, entries: [fullEntry, ...fillers] };
  const owner = { manager: kube.manager, bundle: "large" };
  const namespace = "large";
  const { parts } = await writeLedger(kube, namespace, { owner, sequence: 1, contents }, undefined);
  if (parts.length === 0) throw new Error("the large ledger fits into one Secret");
  save("ledger-in-parts.json", await kube.list(secrets, { namespace, labelSelector: ledgerLabel }));
}
