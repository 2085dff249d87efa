// npm run bench [-- [--write] SUITE...]. With --write the figures go into docs/performance.md.
import { parseArgs } from "node:util";
import { ensureBuilt } from "../scripts/ensure-built.ts";
import { charts } from "./charts/synthesis.ts";
import { cost } from "./fleet/cost/cost.ts";
import { load } from "./fleet/load.ts";
import { memory } from "./fleet/memory.ts";
import { repair } from "./fleet/repair.ts";
import { sweep } from "./fleet/sweep.ts";
import { inputLimits } from "./limits.ts";
import { progress, publish, type Suite } from "./report.ts";
import { corpus } from "./sync/corpus.ts";
import { peers } from "./sync/peers.ts";
import { scale } from "./sync/scale.ts";

const suites: readonly Suite[] = [
  peers,
  scale,
  corpus,
  charts,
  inputLimits,
  repair,
  load,
  memory,
  sweep,
  cost,
];

const { values, positionals } = parseArgs({
  options: { write: { type: "boolean" } },
  allowPositionals: true,
});
const names = suites.map(({ name }) => name);
if (positionals.some((name) => !names.includes(name))) {
  progress(`The suites are: ${names.join(", ")}`);
  process.exit(2);
}
// Exiting, as opposed to dying of the signal, stops the servers.
process.on("SIGINT", () => process.exit(130));

await ensureBuilt();
for (const suite of suites.filter(
  ({ name }) => positionals.length === 0 || positionals.includes(name),
)) {
  progress(`Running ${suite.name}`);
  const markdown = await suite.run(values.write ?? false);
  console.log([`## ${suite.name}`, "", ...markdown].join("\n"));
  if (values.write) publish(suite.name, markdown);
}
