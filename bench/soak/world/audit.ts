import type { LiveObject } from "../../../shared/kube/object.ts";
import type { AuditEvent } from "../../../test/support/control-plane.ts";
import type { Site } from "./world.ts";

/** Jobs and Deployments are logged as the server stored them, and any other request as it arrives. */
export const auditPolicy = {
  apiVersion: "audit.k8s.io/v1",
  kind: "Policy",
  omitManagedFields: true,
  rules: [
    { level: "None", users: ["system:apiserver", "controllers"] },
    { level: "None", users: ["admin"], verbs: ["get", "list"] },
    {
      level: "RequestResponse",
      verbs: ["create", "update", "patch"],
      resources: [
        { group: "batch", resources: ["jobs"] },
        { group: "apps", resources: ["deployments"] },
      ],
      omitStages: ["RequestReceived"],
    },
    { level: "Metadata", omitStages: ["ResponseStarted", "ResponseComplete"] },
  ],
};

export interface Write extends AuditEvent {
  readonly requestReceivedTimestamp: string;
  readonly objectRef: { readonly resource: string; readonly namespace?: string; name: string };
  readonly responseStatus?: { readonly code: number };
  /** A `Status`, if the write failed. */
  readonly responseObject?: LiveObject;
}

/** The writes that were sent to a cluster, whether or not it carried them out. Dry runs are left out. */
export function writesIn({ apiServer }: Site): Write[] {
  return (apiServer.requests() as Write[]).filter(
    ({ verb, requestURI }) =>
      /^(create|update|patch|delete)/.test(verb) && !requestURI.includes("dryRun"),
  );
}

export const isByFunction = ({ user }: AuditEvent): boolean => user.username !== "admin";
export const timeOf = (write: Write): number => Date.parse(write.requestReceivedTimestamp);
