import { retry } from "../retry.ts";
import { ApiError, hasStatus } from "./errors.ts";
import type { KubeObject, LiveObject } from "./object.ts";
import { unlessGone } from "./races.ts";
import { type Request, type RequestOptions, type Requests, requestsOver } from "./requests.ts";
import type { Transport } from "./transport.ts";

/** A collection on the API server, such as `{ apiVersion: "apps/v1", plural: "deployments" }`. */
export interface Resource {
  readonly apiVersion: string;
  readonly plural: string;
}

/** Names one object of a resource, or one of its subresources. */
export interface Address {
  readonly namespace?: string;
  readonly name: string;
  readonly subresource?: string;
}

interface ListOptions {
  /** @default all namespaces */
  readonly namespace?: string;
  readonly labelSelector?: string;
  readonly fieldSelector?: string;
  readonly metadataOnly?: boolean;
  /** @default 2000 */
  readonly pageSize?: number;
}

interface WriteOptions {
  readonly dryRun?: boolean;
}

interface PatchOptions extends WriteOptions {
  /** Makes the server reject unknown fields instead of dropping them. */
  readonly strict?: boolean;
}

interface DeleteOptions extends WriteOptions {
  /** A required precondition, so that a delete never hits a newer object of the same name. */
  readonly uid: string;
  readonly resourceVersion?: string;
  /** @default "Background" */
  readonly propagationPolicy?: "Background" | "Orphan";
}

export interface JsonPatchStep {
  readonly op: "add" | "replace" | "remove";
  readonly path: string;
  readonly value?: unknown;
}

/**
 * A client for one cluster that sends and receives plain JSON. Every call has a timeout, is retried
 * on transient errors, and stops when the client's abort signal fires.
 */
export interface Kube extends Requests {
  /** The field manager of every write. */
  readonly manager: string;
  /**
   * Resolves to undefined on a 404, which the server also answers for a kind that it does not
   * serve.
   */
  get<T extends KubeObject = LiveObject>(resource: Resource, at: Address): Promise<T | undefined>;
  /**
   * Lists all items. If any page fails the call rejects, so the result is never partial. For
   * built-in kinds, the server omits each item's `apiVersion` and `kind`.
   */
  list<T extends KubeObject = LiveObject>(resource: Resource, options?: ListOptions): Promise<T[]>;
  /**
   * Like `list`, but saves memory by keeping only what `transform` returns for each item. It also
   * returns the resourceVersion from which a watch can start.
   */
  scan<T>(
    resource: Resource,
    options: ListOptions,
    transform: (item: LiveObject) => T,
  ): Promise<Scan<T>>;
  /** Like `list`, in one request. Resolves to undefined if the items do not fit in one page. */
  listIfFew(resource: Resource, options: ListOptions): Promise<readonly LiveObject[] | undefined>;
  create(resource: Resource, object: KubeObject, options?: WriteOptions): Promise<LiveObject>;
  replace(resource: Resource, object: KubeObject): Promise<LiveObject>;
  /** Server-side apply, taking over conflicting fields as `--force-conflicts` does. */
  apply(resource: Resource, object: KubeObject, options?: WriteOptions): Promise<LiveObject>;
  /** Sends an array as a JSON patch, and an object as a JSON merge patch. */
  patch<T extends KubeObject = LiveObject>(
    resource: Resource,
    at: Address,
    patch: readonly JsonPatchStep[] | Readonly<Record<string, unknown>>,
    options?: PatchOptions,
  ): Promise<T>;
  /**
   * Resolves to the object if it is still terminating, as when it has finalizers, and otherwise to
   * undefined. Deleting an object that does not exist succeeds.
   */
  delete(resource: Resource, at: Address, options: DeleteOptions): Promise<LiveObject | undefined>;
}

interface Scan<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

interface Page {
  readonly metadata: { readonly continue?: string; readonly resourceVersion: string };
  readonly items: readonly LiveObject[] | null;
}

export const lastAppliedAnnotation = "kubectl.kubernetes.io/last-applied-configuration";
const metadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const listAttempts = 4;

export function pathOf({ apiVersion, plural }: Resource, at: Partial<Address> = {}): string {
  const segments = [
    apiVersion.includes("/") ? "apis" : "api",
    ...apiVersion.split("/"),
    ...(at.namespace === undefined ? [] : ["namespaces", at.namespace]),
    plural,
    ...(at.name === undefined ? [] : [at.name]),
    ...(at.subresource === undefined ? [] : [at.subresource]),
  ];
  // Even when escaped, an empty name, `.`, `..` or a slash would address another object or a whole
  // collection.
  if (segments.some((segment) => /^\.{0,2}$|\//.test(segment))) {
    throw new ApiError(`${plural} ${JSON.stringify(at.name)}`, 400, {
      reason: "BadRequest",
      message: 'a name or namespace may not be empty, "." or "..", or contain "/"',
    });
  }
  return `/${segments.map(encodeURIComponent).join("/")}`;
}

export function connectKube(
  transport: Transport,
  options: RequestOptions & { readonly manager: string },
): Kube {
  const requests = requestsOver(transport, options);
  const { manager } = options;

  function write<T>(request: Request, { dryRun }: WriteOptions = {}): Promise<T> {
    const query = { fieldManager: manager, dryRun: dryRun ? "All" : undefined, ...request.query };
    return requests.send({ ...request, query });
  }

  async function readPage(
    resource: Resource,
    { namespace, labelSelector, fieldSelector, metadataOnly, pageSize = 2000 }: ListOptions,
    token?: string,
  ): Promise<Page> {
    const page = await requests.send<Page>({
      method: "GET",
      path: pathOf(resource, { namespace }),
      query: { labelSelector, fieldSelector, limit: pageSize, continue: token },
      accept: metadataOnly ? `${metadataList},application/json` : undefined,
    });
    // This annotation can hold a Secret's values, and even a metadata-only list includes it.
    for (const { metadata } of page.items ?? [])
      Reflect.deleteProperty(metadata.annotations ?? {}, lastAppliedAnnotation);
    return page;
  }

  async function readPages<T>(
    resource: Resource,
    listOptions: ListOptions,
    transform: (item: LiveObject) => T,
  ): Promise<Scan<T>> {
    const items: T[] = [];
    for (let token: string | undefined; ;) {
      const page = await readPage(resource, listOptions, token);
      for (const item of page.items ?? []) items.push(transform(item));
      token = page.metadata.continue;
      if (!token) return { items, resourceVersion: page.metadata.resourceVersion };
    }
  }

  // A 410 means that the continue token expired. Pages from two snapshots cannot be joined, so
  // the list starts again from its first page.
  const scan: Kube["scan"] = (resource, listOptions, transform) =>
    retry(() => readPages(resource, listOptions, transform), {
      attempts: listAttempts,
      onError: (error) => hasStatus(error, 410),
    });

  return {
    ...requests,
    manager,
    scan,
    get: async (resource, at) =>
      unlessGone(requests.send({ method: "GET", path: pathOf(resource, at) })),
    list: async <T extends KubeObject>(resource: Resource, listOptions: ListOptions = {}) =>
      (await scan(resource, listOptions, (item) => item as KubeObject as T)).items,
    async listIfFew(resource, listOptions) {
      const { items, metadata } = await readPage(resource, listOptions);
      return metadata.continue ? undefined : (items ?? []);
    },
    async create(resource, body, writeOptions) {
      const path = pathOf(resource, { namespace: body.metadata.namespace });
      const query = { fieldValidation: "Strict" };
      return write({ method: "POST", path, query, body }, writeOptions);
    },
    replace: async (resource, body) =>
      write({ method: "PUT", path: pathOf(resource, body.metadata), body }),
    async apply(resource, body, writeOptions) {
      const path = pathOf(resource, body.metadata);
      const contentType = "application/apply-patch+yaml";
      return write(
        { method: "PATCH", path, query: { force: true }, contentType, body },
        writeOptions,
      );
    },
    async patch(resource, at, body, patchOptions) {
      const path = pathOf(resource, at);
      const query = { fieldValidation: patchOptions?.strict ? "Strict" : undefined };
      const contentType = `application/${Array.isArray(body) ? "json" : "merge"}-patch+json`;
      return write({ method: "PATCH", path, query, contentType, body }, patchOptions);
    },
    async delete(resource, at, { uid, resourceVersion, propagationPolicy = "Background", dryRun }) {
      const deletion = requests.send<LiveObject>({
        method: "DELETE",
        path: pathOf(resource, at),
        // The server ignores the query when a DELETE has a body. `dryRun` is repeated in the query
        // so that the request is not counted as a write.
        query: { dryRun: dryRun ? "All" : undefined },
        body: {
          preconditions: { uid, resourceVersion },
          propagationPolicy,
          dryRun: dryRun ? ["All"] : undefined,
        },
      });
      const reply = await unlessGone(deletion);
      return reply?.metadata.deletionTimestamp === undefined ? undefined : reply;
    },
  };
}
