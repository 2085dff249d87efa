import { clusterId } from "../../../../shared/contracts/cluster.ts";
import { TrueupError } from "../../../../shared/problem.ts";
import { readOverview } from "../../../../shared/status/overview.ts";
import { type EventRecord, readEventRecords } from "../../../../shared/store/table/events.ts";
import { problemLine, progress } from "../../../terminal.ts";
import { readRecords } from "../../history/records.ts";
import type { Scene } from "../scene.ts";
import { awaitExpectedEvents } from "../steps/events.ts";
import { unexpectedEvents } from "./events.ts";
import { type Facts, type Finding, notChecked, say } from "./finding.ts";
import { type Assumption, assumptions } from "./table.ts";

export type Assessed = Omit<Assumption, "check"> & Finding;

/** For each function, so that a busy one does not crowd out what another did long ago. */
const changesRead = 200;

async function readFacts(scene: Scene, creator: string | undefined): Promise<Facts> {
  const { examination, cluster } = scene;
  const { fleet, deployment } = examination;
  const sources = [{ id: clusterId(cluster) }];
  await awaitExpectedEvents(scene);
  const [overview, events, ...histories] = await Promise.all([
    readOverview(fleet, deployment),
    readEventRecords(fleet),
    ...deployment.functions.map(({ name }) =>
      readRecords(examination, sources, { limit: changesRead, types: ["change"], function: name }),
    ),
  ]);
  const changes = histories.flat().filter((record) => record.type === "change");
  return { scene, overview, events, changes, creator };
}

export interface Assessment {
  readonly assumptions: readonly Assessed[];
  readonly unexpectedEvents: readonly EventRecord[];
}

/** Changes nothing. A read that fails costs only the checks that need it, and not the steps' results. */
export async function assess(scene: Scene, creator: string | undefined): Promise<Assessment> {
  const facts = await orWarning(() => readFacts(scene, creator));
  const unread = notChecked(say`AWS refused or failed a call that the check needs.`);
  const assessed = assumptions.map(async ({ check, ...row }) => ({
    ...row,
    ...((facts && (await orWarning(() => check(facts)))) ?? unread),
  }));
  return {
    assumptions: await Promise.all(assessed),
    unexpectedEvents: facts ? unexpectedEvents(facts) : [],
  };
}

async function orWarning<T>(read: () => T | Promise<T>): Promise<T | undefined> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof TrueupError)) throw error;
    for (const problem of error.problems) progress(problemLine("warning", problem));
    return undefined;
  }
}
