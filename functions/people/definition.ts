import { everyEksCluster, mistakesInEntries, unitsOfEntries } from "../../shared/eks/entries.ts";
import { eventsAbout } from "../../shared/eks/events.ts";
import type { Kind } from "../../shared/kind/definition.ts";
import { peopleGrants, readGrants } from "./grants.ts";
import { kindName, list, sections } from "./settings.ts";

export const people: Kind<typeof sections> = {
  name: kindName,
  sections,
  memoryMb: 256,
  timeoutSeconds: 180,
  schedule: "rate(1 hour)",
  capabilities: ["goes-in-waves", "manages-eks-resources", "removes-units"],
  selectors: ({ accessEntries }) => everyEksCluster(accessEntries),
  units: ({ accessEntries }) => unitsOfEntries(list, accessEntries ?? []),
  mistakesIn: (config) => mistakesInEntries(list, config.accessEntries ?? [], config),
  clusterRights: () => "none",
  awsGrants: peopleGrants,
  planGrants: readGrants,
  runsWhileSuspended: true,
  events: eventsAbout({
    id: "AccessEntry",
    type: "access-entry",
    calls: [
      "CreateAccessEntry",
      "UpdateAccessEntry",
      "DeleteAccessEntry",
      "AssociateAccessPolicy",
      "DisassociateAccessPolicy",
    ],
  }),
  leftBehind: {
    code: "access-entries-left",
    what: "the roles in `accessEntries` keep their access to it",
    fix: "To take that away, delete the access entries that are tagged trueup.dev/owner",
  },
  plan: () => import("./plan.ts"),
  drill: () => import("./drill.ts"),
};
