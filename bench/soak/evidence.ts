import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { checkout } from "../../scripts/ensure-built.ts";
import { rolloutKey } from "../../shared/contracts/names.ts";
import type { RolloutState } from "../../shared/rollout/state.ts";
import type { Stage } from "../../test/stage/stage.ts";
import { progress } from "../report.ts";
import type { World } from "./world/world.ts";

/** Tells each step of a rollout or of the upgrade as it is stored, with the real time and the stage's. */
export function narrate({ aws }: Stage): void {
  const told = new Set<string>();
  aws.observe(({ operation, input, request }) => {
    if (operation !== "PutObject" || input.Key !== rolloutKey) return;
    const { events, upgrade }: RolloutState = JSON.parse(request.body.toString());
    for (const { at, text, findings = [] } of [...events, ...(upgrade?.track.events ?? [])]) {
      if (told.has(at + text)) continue;
      told.add(at + text);
      const [real, onStage] = [new Date().toISOString(), at].map((time) => time.slice(11, 19));
      const causes = findings.slice(0, 1).map(({ where, what }) => `${where}: ${what}`);
      progress(`${real} (stage ${onStage}) ${[text, ...causes].join(". ")}`);
    }
  });
}

/** Writes what the checks judged by, one record on each line. Returns the folder. */
export function keepEvidence(world: World): string {
  const { stage, seed, sites, releases, assignments, grantChanges } = world;
  const folder = join(checkout, ".stage", `soak-${seed}-${process.pid}`);
  const records = {
    invocations: stage.lambda.invocations(),
    releases,
    rollout: assignments,
    access: grantChanges,
    "lost-ledgers": sites.map(({ name, lostLedgers }) => ({ name, lostLedgers })),
    updates: world.eksSites.map(({ name, cluster: { updates } }) => ({ name, updates })),
    "eks-calls": stage.aws
      .calls({ service: "eks" })
      .map(({ caller, operation, input, status }) => [
        caller.origin?.function,
        operation,
        input,
        status,
      ]),
  };
  mkdirSync(folder, { recursive: true });
  for (const [name, all] of Object.entries(records))
    writeFileSync(
      join(folder, `${name}.jsonl`),
      all.map((each) => `${JSON.stringify(each)}\n`).join(""),
    );
  for (const { name, apiServer } of sites)
    copyFileSync(join(apiServer.folder, "audit.log"), join(folder, `audit-${name}.jsonl`));
  return folder;
}
