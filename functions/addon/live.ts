import {
  type AddonIssue,
  type AddonStatus,
  DescribeAddonCommand,
  DescribePodIdentityAssociationCommand,
  paginateListAddons,
} from "@aws-sdk/client-eks";
import { load } from "js-yaml";
import pMap from "p-map";
import type { EksRequest, Listed, Live } from "../../shared/eks/driver.ts";
import { eksObject } from "../../shared/eks/sync.ts";

/** The settings of an add-on that an update can change. */
export interface AddonSpec {
  readonly version: string;
  readonly values: unknown;
  readonly serviceAccountRole?: string;
  /** The ARN of each service account's role. */
  readonly podIdentities: Readonly<Record<string, string>>;
}

export interface LiveAddon extends Live {
  readonly spec: AddonSpec;
  readonly status?: AddonStatus;
  readonly issues: readonly AddonIssue[];
  readonly namespace?: string;
}

export const objectKind = "Addon";

export async function listAddons({ eks, cluster }: EksRequest): Promise<Listed[]> {
  const pages = await eks.call("ListAddons", (client, options) =>
    Array.fromAsync(paginateListAddons({ client }, { clusterName: cluster.name }, options)),
  );
  return pages.flatMap(({ addons = [] }) => addons.map((name) => ({ key: name, id: name })));
}

/** EKS keeps the values as the JSON or YAML text that it was sent. Text that is neither equals no values of ours. */
function parseValues(text = ""): unknown {
  try {
    return load(text.trim() || "{}") ?? {};
  } catch {
    return "unreadable";
  }
}

export async function describeAddon(
  { eks, cluster }: Pick<EksRequest, "eks" | "cluster">,
  addonName: string,
): Promise<LiveAddon | undefined> {
  const clusterName = cluster.name;
  const reply = await eks.find("DescribeAddon", (client, options) =>
    client.send(new DescribeAddonCommand({ clusterName, addonName }), options),
  );
  if (reply?.addon === undefined) return undefined;
  const { addon } = reply;
  const identities = await pMap(addon.podIdentityAssociations ?? [], async (arn) => {
    const associationId = arn.slice(arn.lastIndexOf("/") + 1);
    const found = await eks.find("DescribePodIdentityAssociation", (client, options) =>
      client.send(
        new DescribePodIdentityAssociationCommand({ clusterName, associationId }),
        options,
      ),
    );
    const { serviceAccount, roleArn } = found?.association ?? {};
    return serviceAccount && roleArn ? [[serviceAccount, roleArn] as const] : [];
  });
  return {
    arn: addon.addonArn ?? "",
    object: eksObject(objectKind, addonName),
    tags: addon.tags ?? {},
    status: addon.status,
    issues: addon.health?.issues ?? [],
    namespace: addon.namespaceConfig?.namespace,
    spec: {
      version: addon.addonVersion ?? "",
      values: parseValues(addon.configurationValues),
      serviceAccountRole: addon.serviceAccountRoleArn || undefined,
      podIdentities: Object.fromEntries(identities.flat()),
    },
  };
}
