import { journalAddress, secretBundleName, secretLedgerNamespace, sections } from "./settings.ts";
import type { Kind } from "../../shared/kind/definition.ts";
import { secretEventPatterns } from "../../shared/aws/secret-ids.ts";
import { secretGrants, secretRights } from "./rights.ts";

export const secret: Kind<typeof sections> = {
  name: "secret",
  sections,
  memoryMb: 256,
  timeoutSeconds: 180,
  // Rotations arrive as events, so sweeps can be rare. Each pass makes a billed call per source.
  schedule: "rate(15 minutes)",
  selectors: ({ secrets }) => [...new Set(secrets.map(({ clusters }) => clusters))],
  clusterRights: secretRights,
  awsGrants: secretGrants,
  interest: { ledgerNamespace: secretLedgerNamespace },
  units: ({ secrets }) =>
    secrets.map((entry) => ({
      name: secretBundleName(entry),
      uninstall: entry.uninstall,
      released: { clusters: entry.clusters },
    })),
  runsWhileSuspended: true,
  events: {
    patterns: secretEventPatterns,
    load: () => import("./events.ts"),
  },
  gauges: [
    {
      metric: "SecretSourceProblems",
      alarm: { id: "SecretSource", what: "a secret's source is missing, denied or unusable" },
      counts: ({ code }) => code.startsWith("secret-source"),
    },
  ],
  stateObjects: (fleet) => [
    { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps", ...journalAddress(fleet) },
  ],
  drill: () => import("./drill.ts"),
};
