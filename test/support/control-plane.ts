import { execFileSync } from "node:child_process";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { systemClock } from "../../shared/clock.ts";
import { connectKube, type Kube } from "../../shared/kube/client.ts";
import { type Endpoint, openTransport } from "../../shared/kube/transport.ts";
import { jsonReply } from "../stage/aws/call.ts";
import { serveHttp } from "../stage/aws/http.ts";
import { freePort, type Server, startServer } from "./processes.ts";
import { isThrifty } from "./thrift.ts";

export interface ControlPlaneOptions {
  /**
   * Also run the garbage collector and the controllers of namespaces, roles and Deployments.
   * `workloads` adds kube-scheduler, and the controllers of the other workloads and of quotas.
   */
  readonly controllers?: boolean | "workloads";
  /** Keep the audit log that `requests` reads. @default true */
  readonly audit?: boolean;
  /** The authentication webhook: returns the status of a TokenReview for an unknown bearer token. */
  readonly reviewToken?: (token: string) => object;
  readonly apiServerArgs?: readonly string[];
  /** Start as Kubernetes 1.33, and follow `switchVersion`. It needs `hasPreviousKubernetes`. */
  readonly previousKubernetes?: boolean;
}

export interface AuditEvent {
  readonly verb: string;
  readonly requestURI: string;
  readonly userAgent?: string;
  readonly user: { readonly username: string };
}

/** A real etcd and kube-apiserver on loopback. */
export interface ControlPlane {
  readonly folder: string;
  readonly server: string;
  readonly etcdUrl: string;
  readonly apiServerPid: number;
  /** The PEM bundle that the server's certificate verifies against. */
  readonly ca: string;
  /** The path of an administrator's kubeconfig. */
  readonly kubeconfig: string;
  /** An administrator whose writes have the field manager `test`. */
  readonly kube: Kube;
  /** An administrator or, given groups, a user who has only what RBAC grants to those. */
  endpoint(...groups: readonly string[]): Endpoint;
  /** From the audit log: every request but those of the control plane's own components. */
  requests(): AuditEvent[];
  stopApiServer(): Promise<void>;
  /** Starts a stopped API server again. `newCertificate` simulates a rotation of the CA. */
  startApiServer(options?: { readonly newCertificate?: boolean }): Promise<void>;
  /** Starts kube-controller-manager, as the `controllers` option does. */
  startControllers(which?: true | "workloads"): Promise<void>;
  stopControllers(): Promise<void>;
  /**
   * If it was started with `previousKubernetes`, restarts the server and its controllers as that
   * minor, on the same etcd, address and CA. Any other control plane stays as it is.
   */
  switchVersion(minor: string): Promise<void>;
  /** Suspends or resumes all of its processes. Even an idle control plane uses CPU time. */
  setFrozen(isFrozen: boolean): void;
  stop(): Promise<void>;
}

export const previousMinor = "1.33";
/** The folder of that minor's programs. `scripts/with-tools.sh previous` installs them, and sets this. */
const previousPrograms = process.env.TRUEUP_PREVIOUS_KUBERNETES;
export const hasPreviousKubernetes = previousPrograms !== undefined;

const controllers =
  "garbagecollector,namespace,clusterrole-aggregation,serviceaccount,pvc-protection,deployment,replicaset";
const workloadControllers = "statefulset,daemonset,job,disruption,resourcequota";

const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitStages: ["ResponseStarted", "ResponseComplete"],
  rules: [{ level: "None", users: ["system:apiserver", "controllers"] }, { level: "Metadata" }],
};

export async function startControlPlane(options: ControlPlaneOptions = {}): Promise<ControlPlane> {
  if (options.previousKubernetes && !hasPreviousKubernetes) {
    throw new Error(
      `Kubernetes ${previousMinor} is missing. Run this with scripts/with-tools.sh previous.`,
    );
  }
  let isPrevious = options.previousKubernetes ?? false;
  const program = (name: string) => (isPrevious ? `${previousPrograms}/${name}` : name);
  const folder = mkdtempSync(join(tmpdir(), "trueup-cluster-"));
  const at = (name: string) => join(folder, name);
  const write = (name: string, text: string) => (writeFileSync(at(name), text), at(name));
  const [etcdUrl, peerUrl] = [await loopbackUrl(), await loopbackUrl()];
  const port = await freePort();
  const server = `https://127.0.0.1:${port}`;
  const tokens = { admin: randomUUID(), controllers: randomUUID() };
  const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey;
  const keyFile = write("accounts.key", key.export({ type: "sec1", format: "pem" }).toString());
  const users = Object.entries(tokens).map(
    ([user, token]) => `${token},${user},${user},system:masters`,
  );
  const webhook = options.reviewToken && (await serveTokenReviews(options.reviewToken));
  const apiServerArgs = [
    `--etcd-servers=${etcdUrl}`,
    `--secure-port=${port}`,
    "--bind-address=127.0.0.1",
    "--advertise-address=127.0.0.1",
    "--endpoint-reconciler-type=none",
    `--cert-dir=${at("certs")}`,
    `--service-account-key-file=${keyFile}`,
    `--service-account-signing-key-file=${keyFile}`,
    `--service-account-issuer=${server}`,
    `--token-auth-file=${write("tokens.csv", users.join("\n"))}`,
    "--authorization-mode=RBAC",
    "--service-cluster-ip-range=10.96.0.0/16",
    "--allow-privileged",
    "--disable-admission-plugins=ServiceAccount",
    // Webhooks and APIServices then fail at once on empty endpoints; no cluster IP is dialled.
    "--enable-aggregator-routing=true",
    // No test sends enough requests to fill the queues of API Priority and Fairness.
    ...(isThrifty() ? ["--enable-priority-and-fairness=false"] : []),
    ...(webhook === undefined
      ? []
      : [
          `--authentication-token-webhook-config-file=${write("webhook.kubeconfig", webhook.kubeconfig)}`,
          "--authentication-token-webhook-version=v1",
          // The server still remembers an accepted token for ten seconds, which no flag changes.
          "--authentication-token-webhook-cache-ttl=0s",
        ]),
    ...(options.audit === false
      ? []
      : [
          `--audit-policy-file=${write("audit.json", JSON.stringify(auditPolicy))}`,
          `--audit-log-path=${at("audit.log")}`,
        ]),
    ...(options.apiServerArgs ?? []),
  ];
  const ca = () => readFileSync(at("certs/apiserver.crt"), "utf8");
  const kubeconfigOf = (user: keyof typeof tokens) =>
    write(
      `${user}.kubeconfig`,
      JSON.stringify({
        apiVersion: "v1",
        kind: "Config",
        "current-context": "local",
        clusters: [
          {
            name: "local",
            cluster: { server, "certificate-authority": at("certs/apiserver.crt") },
          },
        ],
        users: [{ name: user, user: { token: tokens[user] } }],
        contexts: [{ name: "local", context: { cluster: "local", user } }],
      }),
    );
  const endpoint = (...groups: readonly string[]): Endpoint => ({
    server,
    tls: { ca: ca() },
    headers: async () => ({
      authorization: `Bearer ${tokens.admin}`,
      ...(groups.length > 0 && {
        "impersonate-user": "limited",
        "impersonate-group": groups as any,
      }),
    }),
  });

  const servers: Server[] = [];
  let apiServer: Server;
  let components: Server[] = [];
  let transport: ReturnType<typeof openTransport> | undefined;
  let kube: Kube;

  async function startApiServer({ newCertificate = false } = {}) {
    if (newCertificate) rmSync(at("certs"), { recursive: true });
    if (isThrifty()) ensureEcCertificate(at("certs"));
    apiServer = startServer(program("kube-apiserver"), apiServerArgs, at("apiserver.log"));
    servers.push(apiServer);
    await apiServer.until(async () => {
      transport?.close();
      transport = openTransport(endpoint());
      const signal = new AbortController().signal;
      kube = connectKube(transport, { clock: systemClock, signal, manager: "test" });
      const ready = await transport.send({ method: "GET", path: "/readyz", headers: {}, signal });
      ready.body.resume();
      // The server creates this Service, and the namespace for it, after it calls itself ready.
      const services = { apiVersion: "v1", plural: "services" };
      const own = { namespace: "default", name: "kubernetes" };
      return ready.status === 200 && (await kube.get(services, own)) !== undefined;
    });
  }

  async function startControllers(which: true | "workloads" = true) {
    const common = [
      `--kubeconfig=${kubeconfigOf("controllers")}`,
      "--secure-port=0",
      "--leader-elect=false",
    ];
    const names = which === "workloads" ? `${controllers},${workloadControllers}` : controllers;
    const args = [...common, `--controllers=${names}`];
    const manager = startServer(program("kube-controller-manager"), args, at("controllers.log"));
    components = [manager];
    if (which === "workloads")
      components.push(startServer(program("kube-scheduler"), common, at("scheduler.log")));
    servers.push(...components);
    const accounts = { apiVersion: "v1", plural: "serviceaccounts" };
    const first = { namespace: "default", name: "default" };
    await manager.until(async () => (await kube.get(accounts, first)) !== undefined);
  }

  async function stopControllers() {
    await Promise.all(components.map((each) => each.stop()));
  }

  async function switchVersion(minor: string) {
    if (!options.previousKubernetes || isPrevious === (minor === previousMinor)) return;
    await stopControllers();
    await apiServer.stop();
    isPrevious = !isPrevious;
    await startApiServer();
    if (options.controllers) await startControllers(options.controllers);
  }

  async function stop() {
    transport?.close();
    await Promise.all(servers.map((each) => each.stop()));
    await webhook?.stop();
    rmSync(folder, { recursive: true, force: true });
  }

  try {
    const etcdArgs = [
      `--data-dir=${at("etcd")}`,
      `--listen-client-urls=${etcdUrl}`,
      `--advertise-client-urls=${etcdUrl}`,
      `--listen-peer-urls=${peerUrl}`,
      `--initial-advertise-peer-urls=${peerUrl}`,
      `--initial-cluster=default=${peerUrl}`,
      "--unsafe-no-fsync",
      ...(isThrifty() ? ["--backend-batch-interval=5s"] : []),
    ];
    const etcd = startServer("etcd", etcdArgs, at("etcd.log"));
    servers.push(etcd);
    await etcd.until(async () => (await fetch(`${etcdUrl}/health`)).ok);
    await startApiServer();
    if (options.controllers) await startControllers(options.controllers);
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    folder,
    server,
    etcdUrl,
    kubeconfig: kubeconfigOf("admin"),
    get apiServerPid() {
      return apiServer.pid;
    },
    get ca() {
      return ca();
    },
    get kube() {
      return kube;
    },
    endpoint,
    requests: () =>
      readFileSync(at("audit.log"), "utf8")
        .split("\n")
        .slice(0, -1)
        .map((line) => JSON.parse(line)),
    stopApiServer: () => apiServer.stop(),
    startApiServer,
    startControllers,
    stopControllers,
    switchVersion,
    setFrozen: (isFrozen) =>
      servers.forEach((each) => each.signal(isFrozen ? "SIGSTOP" : "SIGCONT")),
    stop,
  };
}

async function loopbackUrl(): Promise<string> {
  return `http://127.0.0.1:${await freePort()}`;
}

async function serveTokenReviews(review: (token: string) => object) {
  const server = await serveHttp(({ body }) => {
    const { apiVersion, kind, spec } = JSON.parse(body.toString());
    return jsonReply({ apiVersion, kind, status: review(spec.token) });
  });
  const kubeconfig = JSON.stringify({
    "current-context": "webhook",
    clusters: [{ name: "webhook", cluster: { server: server.url } }],
    contexts: [{ name: "webhook", context: { cluster: "webhook" } }],
  });
  return { ...server, kubeconfig };
}

/** Left to itself, kube-apiserver makes RSA keys, which slow its start and every TLS handshake. */
function ensureEcCertificate(folder: string) {
  if (mkdirSync(folder, { recursive: true }) === undefined) return;
  const args = [
    "req -x509 -nodes -days 365 -subj /CN=kube-apiserver",
    "-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -pkeyopt ec_param_enc:named_curve",
    "-addext subjectAltName=IP:127.0.0.1,DNS:localhost -keyout apiserver.key -out apiserver.crt",
  ].flatMap((line) => line.split(" "));
  execFileSync("openssl", args, { cwd: folder, stdio: "pipe" });
}
