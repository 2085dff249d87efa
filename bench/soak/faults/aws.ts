import { faultLayer } from "../../../test/stage/aws/faults.ts";
import { ConnectionReset } from "../../../test/stage/aws/http.ts";
import { diceFor } from "../dice.ts";
import type { Storm } from "../storm.ts";
import { newTally, type Tally } from "../tally.ts";
import { kill } from "./kill.ts";
import { spells } from "./spells.ts";

const odds = {
  throttle: 0.012,
  "server-error": 0.012,
  reset: 0.006,
  "lost-reply": 0.012,
  stall: 0.0005,
};
type Fault = keyof typeof odds;

export const awsFaults = Object.keys(odds).map((fault) => `AWS: ${fault}`);

/** Fails the functions' calls until the storm is over. Returns the faults by service. */
export function disturbAws(storm: Storm): Tally {
  const dice = diceFor(storm.world.seed, "AWS");
  const next = spells<Fault>(dice, ["throttle", "server-error", "lost-reply"]);
  const byService = newTally();

  storm.world.stage.aws.intercept(async (call, send) => {
    const { service, operation } = call;
    const caller = call.caller.origin?.function;
    // A failed `activate` rolls the stack back, which the stage does not model.
    if (storm.signal.aborted || caller === undefined || caller === "activate") return send();
    const isRareWrite =
      /^(Run|Terminate)Instances$/.test(operation) ||
      (service === "eks" && !/^(List|Describe)/.test(operation));
    if (isRareWrite && dice.chance(0.15)) {
      await send();
      await kill(storm, caller);
      throw new ConnectionReset();
    }
    // What is seldom called would otherwise never get a fault.
    const scale = isRareWrite || byService.of(service) < 5 ? 10 : 1;
    const fault = next(`${caller} ${operation}`, () =>
      byService.of(service) === 0 ? "throttle" : dice.draw(odds, scale),
    );
    if (fault === undefined) return send();
    storm.faults.add(`AWS: ${fault}`);
    byService.add(service);
    return faultLayer({}, fault, 1)(call, send);
  });
  return byService;
}
