import type { Deployment } from "../../shared/release/deployment.ts";
import type { Invocation } from "../../shared/runtime/invocation.ts";
import { notify } from "../../shared/store/notify.ts";
import { addKnownFunctions } from "../../shared/store/table/functions.ts";
import { allClear, testSource } from "../../shared/store/table/notifications.ts";

/** Sends people a test message for `trueup drill`, on the path that every notification takes. */
export async function sendTestNotification(
  code: string,
  deployment: Deployment,
  { fleet }: Invocation,
): Promise<void> {
  await addKnownFunctions(fleet, [testSource.function]);
  const headline = `test ${code} of trueup drill, nothing is wrong`;
  await notify(fleet, deployment, { ...testSource, state: allClear, headline, announce: true });
}
