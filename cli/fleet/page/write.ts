import { lstatSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { wholeFleet } from "../../../shared/store/table/history.ts";
import { valueAt } from "../../../shared/json.ts";
import { TrueupError } from "../../../shared/problem.ts";
import { isRegistered } from "../../../shared/config/selector.ts";
import { eksAsker } from "../../../shared/upgrade/checks/subject.ts";
import { readOfferedVersions } from "../../../shared/upgrade/checks/support.ts";
import { counted } from "../../../shared/wording.ts";
import { progress } from "../../terminal.ts";
import { readRecords } from "../history/records.ts";
import type { Deployed } from "../locate.ts";
import { labeller } from "../pick-cluster.ts";
import { renderPage, type Snapshot } from "./page.ts";

const recent = { limit: 2_000, withinMs: 7 * 86_400_000 };

export async function writePage(
  path: string,
  deployed: Deployed,
  snapshot: Omit<Snapshot, "fleet" | "records">,
): Promise<void> {
  const { clusters } = snapshot.overview;
  const label = labeller(clusters);
  const sources = clusters.map((cluster) => ({ id: cluster.id, label: label(cluster) }));
  progress(`Reading the recent changes of ${counted(clusters.length, "cluster")}`);
  const records = await readRecords(deployed, [{ id: wholeFleet }, ...sources], {
    limit: recent.limit,
    since: new Date(snapshot.now.getTime() - recent.withinMs),
  });
  const needsDates = !snapshot.readiness && !clusters.every(isRegistered);
  const offered = needsDates ? await offeredVersions(deployed) : undefined;
  // The build puts the page's script and styles beside the CLI's bundle.
  const built = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");
  const assets = { script: built("page.js"), style: built("page.css") };
  save(path, renderPage({ ...snapshot, fleet: deployed.fleet.name, records, offered }, assets));
}

/** The page is worth having without them, and then says why they are missing. */
function offeredVersions({ fleet }: Deployed): Promise<Snapshot["offered"]> {
  return readOfferedVersions(eksAsker("EKS", fleet.aws.home, fleet.signal)).catch(
    (error: unknown) => {
      if (error instanceof TrueupError) return error;
      throw error;
    },
  );
}

/** A regular file is replaced atomically, as a web server may be reading it. A link or pipe is written to. */
function save(path: string, page: string): void {
  const draft = `${path}.${process.pid}.tmp`;
  try {
    if (lstatSync(path, { throwIfNoEntry: false })?.isFile() === false) {
      return writeFileSync(path, page);
    }
    try {
      writeFileSync(draft, page);
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (cause) {
    const what = `the page could not be written (${String(valueAt(cause, "code"))})`;
    const fix = "Name a file in a folder that exists and that you may write to";
    throw new TrueupError({ code: "unwritable-file", where: path, what, fix }, { cause });
  }
}
