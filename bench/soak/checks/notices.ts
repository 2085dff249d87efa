import type { Notification } from "../../../test/stage/stage.ts";
import { lockedName } from "../world/sites.ts";
import type { Check } from "./check.ts";

/** As whole words, or "blocked" would pass for "locked". */
const mentions = (text: string, words: string): boolean => new RegExp(`\\b${words}\\b`).test(text);

export const noLostNotice: Check = {
  name: "no lost notification",
  async violations({ stage, assignments }) {
    const halts = assignments.flatMap(({ state: { rollout } }) =>
      rollout.phase === "undone" ? `${rollout.release} halted` : [],
    );
    return [lockedName, ...new Set(halts)]
      .filter((news) => !stage.notifications.some(({ message }) => mentions(message, news)))
      .map((news) => `no notification says "${news}"`);
  },
  plants: [lockedName, "halted"].map((news) => async ({ stage }) => {
    const others = stage.notifications.filter(({ message }) => !mentions(message, news));
    (stage.notifications as Notification[]).splice(0, Infinity, ...others);
  }),
};
