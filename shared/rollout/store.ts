import { retry } from "../retry.ts";
import { readRevision, replaceFile, type Revision, urlOf } from "../store/bucket.ts";
import type { Wiring } from "../contracts/wiring.ts";
import type { Fleet } from "../store/fleet.ts";
import { rolloutKey } from "../contracts/names.ts";
import { sendMessages } from "../aws/queue.ts";
import { canonicalJson } from "../json.ts";
import { TrueupError } from "../problem.ts";
import { parseStored } from "../stored.ts";
import { rolloutRequest } from "../contracts/rollout-message.ts";
import { type RolloutState } from "./state.ts";
import { encodeState, storedStateSchema } from "./state-format.ts";

const attempts = 6;

/**
 * The state lives in the bucket. So if the table is lost, a rollout carries on and a failed release
 * stays rejected.
 */
export async function readState(fleet: Fleet): Promise<RolloutState> {
  return required(fleet, (await read(fleet))?.state);
}

/**
 * Stores the result of `change` in one conditional write. If someone else wrote first, `change` is
 * called again with the state that they wrote.
 */
export function updateState(
  fleet: Fleet,
  change: (state: RolloutState) => RolloutState | Promise<RolloutState>,
): Promise<RolloutState> {
  return createOrUpdateState(fleet, (state) => change(required(fleet, state)));
}

export async function createOrUpdateState(
  fleet: Fleet,
  change: (state: RolloutState | undefined) => RolloutState | Promise<RolloutState>,
): Promise<RolloutState> {
  let sent: string | undefined;
  async function tryToWrite(): Promise<RolloutState | undefined> {
    const stored = await read(fleet);
    // The SDK repeats a write whose answer was lost, and S3 refuses the repeat.
    if (stored !== undefined && stored.text === sent) return stored.state;
    const state = await change(stored?.state);
    sent = canonicalJson(encodeState(state));
    const isStored =
      sent === stored?.text || (await replaceFile(fleet, rolloutKey, sent, stored?.file.etag));
    return isStored ? state : undefined;
  }
  const written = await retry(tryToWrite, {
    attempts,
    onResult: (state) => state === undefined,
    pause: (attempt) => fleet.clock.sleep(50 * attempt, fleet.signal),
  });
  if (written !== undefined) return written;
  throw new TrueupError({
    code: "conflict",
    where: urlOf(fleet, rolloutKey),
    what: "others kept changing it, so nothing was done",
    fix: "Try again",
  });
}

/**
 * Call this after changing the state from outside `rollout`, so that it acts on the change at once.
 */
export function enqueueRollout(fleet: Fleet, { rolloutQueueUrl }: Wiring): Promise<void> {
  return sendMessages(fleet, rolloutQueueUrl, [{ message: rolloutRequest }]);
}

interface StoredState {
  readonly state: RolloutState;
  readonly text: string;
  readonly file: Revision;
}

/** Every pass reads the state, which grows with the fleet and changes only during a rollout. */
let lastRead: StoredState | undefined;

async function read(fleet: Fleet): Promise<StoredState | undefined> {
  const known = lastRead;
  const file = await readRevision(fleet, rolloutKey, known?.file);
  if (file === undefined) return undefined;
  if (file === known?.file) return known;
  const text = file.body.toString();
  lastRead = { state: parseStored(urlOf(fleet, rolloutKey), storedStateSchema, text), text, file };
  return lastRead;
}

/**
 * A missing state is an error. Falling back on the latest deploy could give a failed release to
 * every cluster.
 */
function required(fleet: Fleet, state: RolloutState | undefined): RolloutState {
  if (state !== undefined) return state;
  throw new TrueupError({
    code: "missing-rollout",
    where: urlOf(fleet, rolloutKey),
    what: "the record of which cluster should have which release is gone",
    fix: "Restore its last version in the bucket, or deploy a change",
  });
}
