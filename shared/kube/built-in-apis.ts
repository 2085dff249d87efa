import { minorOf } from "../versions.ts";

/**
 * The kinds that a Kubernetes API server serves by default, for work without a cluster. A kind that
 * begins with `/` is cluster-scoped. One that ends in `@30` is served from 1.30 on.
 */
const table: Readonly<Record<string, string>> = {
  v1: `Binding /ComponentStatus ConfigMap Endpoints Event LimitRange /Namespace /Node
    /PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota
    Secret Service ServiceAccount`,
  "admissionregistration.k8s.io/v1": `/MutatingWebhookConfiguration /ValidatingWebhookConfiguration
    /ValidatingAdmissionPolicy@30 /ValidatingAdmissionPolicyBinding@30`,
  "apiextensions.k8s.io/v1": "/CustomResourceDefinition",
  "apiregistration.k8s.io/v1": "/APIService",
  "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
  "authentication.k8s.io/v1": "/SelfSubjectReview@28 /TokenReview",
  "authorization.k8s.io/v1":
    "LocalSubjectAccessReview /SelfSubjectAccessReview /SelfSubjectRulesReview /SubjectAccessReview",
  "autoscaling/v1": "HorizontalPodAutoscaler",
  "autoscaling/v2": "HorizontalPodAutoscaler@23",
  "batch/v1": "CronJob@21 Job",
  "certificates.k8s.io/v1": "/CertificateSigningRequest",
  "coordination.k8s.io/v1": "Lease",
  "discovery.k8s.io/v1": "EndpointSlice@21",
  "events.k8s.io/v1": "Event",
  "flowcontrol.apiserver.k8s.io/v1": "/FlowSchema@29 /PriorityLevelConfiguration@29",
  "networking.k8s.io/v1": "/IPAddress@33 Ingress /IngressClass NetworkPolicy /ServiceCIDR@33",
  "node.k8s.io/v1": "/RuntimeClass",
  "policy/v1": "PodDisruptionBudget@21",
  "rbac.authorization.k8s.io/v1": "/ClusterRole /ClusterRoleBinding Role RoleBinding",
  "resource.k8s.io/v1":
    "/DeviceClass@34 ResourceClaim@34 ResourceClaimTemplate@34 /ResourceSlice@34",
  "scheduling.k8s.io/v1": "/PriorityClass",
  "storage.k8s.io/v1": `/CSIDriver /CSINode CSIStorageCapacity@24 /StorageClass /VolumeAttachment
    /VolumeAttributesClass@34`,
};

export interface Api {
  readonly apiVersion: string;
  readonly kind: string;
  readonly namespaced: boolean;
  /** The first minor version that serves it, or 0 if that is long past. */
  readonly since: number;
}

/** Without a version, those of the latest one. */
export function builtInApis(kubernetesVersion: string | undefined): Api[] {
  const minor = kubernetesVersion === undefined ? Infinity : minorOf(kubernetesVersion);
  return Object.entries(table).flatMap(([apiVersion, kinds]) =>
    [...kinds.matchAll(/(\/?)(\w+)(?:@(\d+))?/g)]
      .map(([, slash, kind = "", since = 0]) => ({
        apiVersion,
        kind,
        namespaced: slash === "",
        since: Number(since),
      }))
      .filter(({ since }) => since <= minor),
  );
}
