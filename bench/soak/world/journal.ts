import { rolloutKey } from "../../../shared/contracts/names.ts";
import { storedStateSchema } from "../../../shared/rollout/state-format.ts";
import type { RolloutState } from "../../../shared/rollout/state.ts";
import type { AwsCall } from "../../../test/stage/aws/call.ts";
import type { Stage } from "../../../test/stage/stage.ts";
import { grantsIn } from "./eks.ts";
import type { EksSite } from "./world.ts";

interface Assignment {
  readonly atMs: number;
  readonly state: RolloutState;
  /** By cluster: the access that EKS gave at that moment, less what had been given by hand. */
  readonly grants: Readonly<Record<string, readonly string[]>>;
}

interface GrantChange {
  readonly atMs: number;
  readonly cluster: string;
  readonly grant: string;
  readonly change: "given" | "taken";
  /** The function that made it. Absent if a person did. */
  readonly by?: string;
}

/** What happened in AWS, of which AWS itself keeps no history. */
export interface Journal {
  /** Each version of the file that assigns releases to clusters. */
  readonly assignments: Assignment[];
  readonly grantChanges: GrantChange[];
  /** The writes that EKS carried out, whether or not its reply arrived. */
  readonly eksWrites: Set<AwsCall>;
}

export function keepJournal({ aws }: Stage, sites: readonly EksSite[]): Journal {
  const journal: Journal = { assignments: [], grantChanges: [], eksWrites: new Set() };
  const lastSeen = new Map<EksSite, Set<string>>();

  function noteGrants(site: EksSite, { caller }: AwsCall): void {
    const [before, after] = [lastSeen.get(site) ?? new Set<string>(), new Set(grantsIn(site))];
    const common = { atMs: Date.now(), cluster: site.name, by: caller.origin?.function };
    for (const grant of before.symmetricDifference(after))
      journal.grantChanges.push({ ...common, grant, change: after.has(grant) ? "given" : "taken" });
    lastSeen.set(site, after);
  }

  const isByFunction = ({ name }: EksSite, grant: string): boolean =>
    journal.grantChanges.findLast((each) => each.cluster === name && each.grant === grant)?.by !==
    undefined;

  aws.observe((call) => {
    const { service, operation, input, request } = call;
    if (service === "eks" && !/^(List|Describe)/.test(operation)) {
      journal.eksWrites.add(call);
      for (const site of sites) noteGrants(site, call);
    }
    if (operation !== "PutObject" || input.Key !== rolloutKey) return;
    const grants = Object.fromEntries(
      sites.map((site) => [site.name, grantsIn(site).filter((each) => isByFunction(site, each))]),
    );
    const state = storedStateSchema.parse(JSON.parse(request.body.toString()));
    journal.assignments.push({ atMs: Date.now(), state, grants });
  });
  return journal;
}
