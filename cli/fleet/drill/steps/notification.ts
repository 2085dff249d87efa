import { randomBytes } from "node:crypto";
import { sendMessages } from "../../../../shared/aws/queue.ts";
import { readDeliveries } from "../../../../shared/store/table/deliveries.ts";
import { readNotification, testSource } from "../../../../shared/store/table/notifications.ts";
import type { DrillStep } from "../../../../shared/kind/drill.ts";
import { progress } from "../../../terminal.ts";
import { requireCurrentStack, type Scene, waitFor } from "../scene.ts";

export function notificationStep(scene: Scene): DrillStep {
  requireCurrentStack(scene, "--notify");
  const { fleet, deployment } = scene.examination;
  const code = randomBytes(3).toString("hex");

  /** `dispatch` records a delivery only after SNS has taken the message. */
  async function isPublished(): Promise<boolean> {
    const notification = await readNotification(fleet, testSource);
    if (!notification?.headline.includes(code)) return false;
    return (await readDeliveries(fleet)).some(({ id }) => id === notification.id);
  }

  return {
    name: "notification",
    does: "have the fleet send a test message to everyone who subscribes to its topic, and wait for SNS to take it",
    async run() {
      await sendMessages(fleet, deployment.dispatchQueueUrl, [
        { message: { version: 1, type: "drill", code } },
      ]);
      const fix = "Read the log of dispatch, and check the policies of the topic and its key";
      await waitFor(scene, "SNS to take the message", isPublished, fix);
      progress(
        `SNS took the message. Only you can see whether it arrived: look for "test ${code}"`,
      );
    },
  };
}
