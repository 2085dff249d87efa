import * as z from "zod";
import {
  alarmNames,
  deadline,
  type RolloutSettings,
  waveKeys,
  waveList,
} from "../config/rollout.ts";
import { schedule } from "../config/schedule.ts";
import type { FleetSettings } from "../config/schema.ts";
import { anyScalar, duration, selector } from "../config/values.ts";
import { freeze, maintenanceWindow } from "../config/windows.ts";
import { minorOf } from "../versions.ts";
import { ignoringUnknownKeys } from "../stored.ts";

const minor = z
  .string()
  .regex(/^1\.[1-9]\d$/, "must be a minor version, such as 1.34")
  .meta(anyScalar);

const waiver = z.strictObject({
  name: z.string().min(1).describe("The finding's name, as `trueup upgrade check` gives it."),
  clusters: selector,
  reason: z.string().min(1).max(200).describe("Why it is safe to go on."),
});

const wave = z.strictObject({
  ...waveKeys,
  name: waveKeys.name.describe("Shown in status, and given to `trueup upgrade approve`."),
  percent: waveKeys.percent.describe("Take only this share of those that are behind, rounded up."),
  soak: waveKeys.soak.describe("Defaults to `upgrades.soak`."),
  deadline: waveKeys.deadline.describe("Defaults to `upgrades.deadline`."),
  alarms: waveKeys.alarms.describe("Defaults to `upgrades.alarms`."),
  approval: z.boolean().optional().describe("Defaults to `upgrades.approval`."),
});

const section = z
  .strictObject({
    kubernetes: minor.describe(
      "The floor. Older clusters are upgraded to it. Lowering it downgrades nothing.",
    ),
    from: minor
      .optional()
      .describe(
        "The oldest version to upgrade from. IAM allows only the later ones, up to the floor. Default: the one before the floor.",
      ),
    clusters: selector,
    approval: z
      .boolean()
      .default(true)
      .describe("Each wave opens only after `trueup upgrade approve`."),
    waves: waveList(wave)
      .optional()
      .describe("In order. Default: the clusters, alarms and order of `rollout.waves`."),
    soak: duration
      .default("1h")
      .describe("How long a cluster must stay well after its control plane, and after its nodes."),
    deadline: deadline
      .default("30m")
      .describe("How long a cluster may be worse after a step before the upgrade halts."),
    alarms: alarmNames.optional().describe("Defaults to `rollout.alarms`."),
    windows: z.array(maintenanceWindow).optional().describe("Defaults to `rollout.windows`."),
    freezes: z.array(freeze).default([]).describe("These hold as well as `rollout.freezes`."),
    waivers: z.array(waiver).default([]).describe("Findings that do not stop the upgrade."),
    nodeImages: z
      .strictObject({
        schedule: schedule
          .optional()
          .describe("When to roll out new node images, as `rate(...)` or `cron(...)` in UTC."),
        approval: z.boolean().optional().describe("Defaults to `upgrades.approval`."),
      })
      .prefault({})
      .describe("How the images of managed node groups are patched."),
  })
  .refine(({ kubernetes, from }) => from === undefined || minorOf(from) < minorOf(kubernetes), {
    path: ["from"],
    message: "is not before `kubernetes`",
    params: { fix: "Give the version of your oldest cluster, or leave it out" },
  });

export const sections = {
  upgrades: section.optional().describe("Upgrades EKS clusters and their nodes, wave by wave."),
};

export type UpgradeSettings = z.output<typeof section>;

const stored = ignoringUnknownKeys(z.looseObject(sections));

/** The `upgrades` section of a config, if it has one. */
export function upgradesIn(config: FleetSettings): UpgradeSettings | undefined {
  return "upgrades" in config ? stored.parse(config).upgrades : undefined;
}

/** The only versions that a control plane may be sent to, the oldest first. */
export function permittedVersions({ kubernetes, from }: UpgradeSettings): string[] {
  const floor = minorOf(kubernetes);
  const first = from === undefined ? floor : minorOf(from) + 1;
  return Array.from({ length: floor - first + 1 }, (_, index) => `1.${first + index}`);
}

export function needsApproval(settings: UpgradeSettings, isPatch = false): boolean {
  return (isPatch ? settings.nodeImages.approval : undefined) ?? settings.approval;
}

/** An upgrade's settings in the form that a rollout has, with the gaps filled from `rollout`. */
export function asRolloutSettings(
  { rollout }: FleetSettings,
  settings: UpgradeSettings,
  isPatch = false,
): RolloutSettings {
  const common = needsApproval(settings, isPatch);
  const inherited = rollout.waves.map(({ soak: _soak, deadline: _deadline, ...each }) => ({
    ...each,
    alarms: settings.alarms ? undefined : each.alarms,
    approval: each.approval || undefined,
  }));
  return {
    enabled: true,
    waves: (settings.waves ?? inherited).map((each) => ({
      ...each,
      approval: each.approval ?? common,
    })),
    soak: settings.soak,
    deadline: settings.deadline,
    tolerancePercent: 0,
    onFailure: "halt",
    alarms: settings.alarms ?? rollout.alarms,
    windows: settings.windows ?? rollout.windows,
    freezes: [...rollout.freezes, ...settings.freezes],
  };
}
