import * as z from "zod";
import { selector } from "../../shared/config/values.ts";

export const watchSection = z.strictObject({
  clusters: selector,
  clustersPerWatcher: z
    .int()
    .min(1)
    .max(100)
    .default(100)
    .describe(
      "More clusters get more watchers, and each is billed all month. Lower it for large ones.",
    ),
});

export const sections = {
  watch: watchSection.optional().describe("Turns on watching, to act on changes in seconds."),
};
