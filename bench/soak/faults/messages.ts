import { jsonReply, type Reply } from "../../../test/stage/aws/call.ts";
import { diceFor } from "../dice.ts";
import type { Actor, Storm } from "../storm.ts";

export const messageFaults = ["duplicate", "late", "reordered", "replayed"].map(
  (fault) => `message: ${fault}`,
);

interface Entry {
  readonly DelaySeconds?: number;
}

/** Does to the functions' messages what a standard queue may, until the storm is over. */
export function disturbMessages({ world, faults, signal }: Storm): void {
  const { aws } = world.stage;
  const dice = diceFor(world.seed, "messages");
  /** By queue: until when a message is held back, for the next one to overtake. */
  const heldUntilMs = new Map<string, number>();

  aws.intercept(async (call, send) => {
    const { operation, input, caller, region } = call;
    if (signal.aborted || !operation.startsWith("SendMessage")) return send();
    const entries: readonly Entry[] = input.Entries ?? [input];
    const isPrompt = entries.some(({ DelaySeconds }) => !DelaySeconds);

    async function sendLater(seconds: number): Promise<Reply> {
      const later = entries.map((entry) => ({
        ...entry,
        DelaySeconds: Math.min(900, (entry.DelaySeconds ?? 0) + seconds),
      }));
      const changed = input.Entries ? { ...input, Entries: later } : { ...later[0] };
      return jsonReply(await aws.call("sqs", operation, changed, { caller, region }));
    }

    switch (dice.draw({ duplicate: 0.1, late: 0.05, hold: isPrompt ? 0.1 : 0 })) {
      case "duplicate":
        await send();
        faults.add("message: duplicate", entries.length);
        return send();
      case "late":
        faults.add("message: late", entries.length);
        return sendLater(dice.between(10, 40));
      case "hold":
        heldUntilMs.set(input.QueueUrl, Date.now() + 5_000);
        return sendLater(6);
      case undefined:
        if (isPrompt && Date.now() < (heldUntilMs.get(input.QueueUrl) ?? 0)) {
          heldUntilMs.delete(input.QueueUrl);
          faults.add("message: reordered");
        }
        return send();
    }
  });
}

/** Delivers again any message of the past, however many releases ago. */
export const replayer: Actor = {
  name: "replayer",
  everyMs: 4_000,
  async act({ world: { stage }, faults }, dice) {
    const { to, body } = dice.pick(stage.queues.sent()) ?? {};
    if (to === undefined || body === undefined) return;
    await stage.queues.send(to, body);
    faults.add("message: replayed");
  },
};
