import { type Command, InvalidArgumentError, Option } from "commander";
import { addCommand, lazily } from "../command.ts";
import type { HistoryRecord } from "./history/records.ts";
import { parseDuration, withFleetOptions } from "./options.ts";

export function addFleetCommands(program: Command): void {
  const add = (usage: string, description: string, examples: readonly string[]): Command =>
    withFleetOptions(addCommand(program, usage, description, examples));

  add("status [cluster]", "show a deployed fleet, or one of its clusters in detail", [
    "trueup status",
    "trueup status prod-eu",
    "trueup status --html fleet.html",
    "trueup status --fleet platform --profile ops --region eu-west-1 --json",
  ])
    .option("--html <file>", "write it as one self-contained page")
    .action(lazily(async () => (await import("./status/status.ts")).status));

  add("versions", "show each cluster's Kubernetes, chart and app versions, and which are behind", [
    "trueup versions",
    "trueup versions --json",
  ]).action(lazily(async () => (await import("./versions.ts")).versions));

  withHistoryFilters(
    add("history [cluster]", "show what changed, when, why and who was behind it", [
      "trueup history --since 2h",
      "trueup history prod-eu --object 'Deployment shop/web'",
      "trueup history --type approval suspension rollout --by alice",
    ]),
  ).action(lazily(async () => (await import("./history/history.ts")).history));

  withWait(
    add("sync [cluster]", "start a pass now, in one cluster or in all", [
      "trueup sync",
      "trueup sync prod-eu --wait",
      "trueup sync --function secret --wait --timeout 2m",
    ]),
    "go on until it is in sync and healthy, or needs a person",
  )
    .option("--function <name>", "only this function, such as bundle")
    .action(lazily(async () => (await import("./sync.ts")).sync));

  add("approve [ids...]", "consent, once, to steps that a deployed fleet holds back", [
    "trueup approve                # list what awaits consent",
    "trueup approve 3f9a1c07d2b4",
    "trueup approve 3f9a1c07d2b4 --cluster prod-eu",
  ])
    .option("--cluster <name>", "only in this cluster")
    .action(lazily(async () => (await import("./approve.ts")).approve));

  withScope(
    add("suspend [cluster]", "stop the fleet from writing to a cluster, a bundle or everything", [
      'trueup suspend prod-eu --reason "incident 4711" --for 2h',
      'trueup suspend --bundle ingress --reason "testing a fix by hand"',
      'trueup suspend --all --reason "change freeze" --for 3d --wait',
    ]),
  )
    .requiredOption("--reason <text>", "why, for whoever finds it")
    .option("--for <duration>", "end by itself after this long (default: never)", parseDuration)
    .action(lazily(async () => (await import("./suspend.ts")).suspend));

  withScope(
    add("resume [cluster]", "lift the suspensions of a cluster, a bundle or everything", [
      "trueup resume prod-eu",
      "trueup resume --bundle ingress",
      "trueup resume --all",
    ]),
  ).action(lazily(async () => (await import("./suspend.ts")).resume));

  add("doctor [cluster]", "find out why the fleet cannot reach a cluster", [
    "trueup doctor                 # every cluster that the fleet is out of touch with",
    "trueup doctor prod-eu",
    "trueup doctor eu-west-1/prod-eu --direct",
  ])
    .option("--direct", "connect from this machine as you, not through the deployed functions")
    .action(lazily(async () => (await import("./doctor/doctor.ts")).doctor));

  add("drill <cluster>", "check a deployment end to end, and what trueup assumes about AWS", [
    "trueup drill dev-eu --namespace drill          # say what it would do",
    "trueup drill dev-eu --namespace drill --yes",
    "trueup drill dev-eu --secret drill --notify --events --yes --report drill.json",
  ])
    .option("-n, --namespace <name>", "damage the ConfigMap trueup-drill that a bundle keeps here")
    .option("--secret <namespace>", "delete the Secret trueup-drill that the fleet syncs here")
    .option("--addon <name>", "change one of trueup's tags on this add-on")
    .option("--update-addon", "also take a value away from that add-on, which restarts its pods")
    .option("--notify", "have the fleet send a test notification")
    .option("--events", "set and remove a tag on the cluster, to see which events AWS sends")
    .option("--creator <arn>", "the IAM role or user that created the cluster", parsePrincipal)
    .option("--report <file>", "write a report that names nothing of yours, to send to us")
    .option("--yes", "do it")
    .option("--timeout <duration>", "give up on a step after this long", parseDuration, "12m")
    .action(lazily(async () => (await import("./drill/drill.ts")).drill));

  add("detach <cluster>", "take a cluster out of the fleet, leaving its workloads", [
    "trueup detach old-eu",
    "trueup detach old-eu --access-only    # when the cluster cannot be reached",
  ])
    .option("--access-only", "leave the ledgers and the built-in RBAC")
    .option("--timeout <duration>", "give up after this long", parseDuration, "10m")
    .action(lazily(async () => (await import("./detach.ts")).detach));
}

function parsePrincipal(text: string): string {
  if (/^arn:[\w-]+:iam::\d{12}:(role|user)\/[!-~]+$/.test(text)) return text;
  throw new InvalidArgumentError("Write the ARN of an IAM role or user, and not of a session.");
}

function withWait(command: Command, description: string): Command {
  return command
    .option("--wait", description)
    .option("--timeout <duration>", "give up waiting after this long", parseDuration, "10m");
}

function withScope(command: Command): Command {
  return withWait(command, "go on until every function has taken note")
    .option("--bundle <name>", "only this bundle, or another unit as `trueup status` names it")
    .option("--all", "every bundle in every cluster");
}

function withHistoryFilters(command: Command): Command {
  const types = [
    "change",
    "state",
    "approval",
    "suspension",
    "resumption",
    "detachment",
    "rollout",
  ] satisfies HistoryRecord["type"][];
  return command
    .option("--since <duration>", "no older than this", parseDuration)
    .addOption(new Option("--type <types...>", "only records of these types").choices(types))
    .option("--function <name>", "only from this function")
    .option("--bundle <name>", "only about this bundle")
    .option("--object <text>", "only objects whose `Kind namespace/name` holds this")
    .option("--by <text>", "only where the AWS identity or the field manager holds this")
    .option("--release <id>", "only under this release or commit; its start is enough")
    .option("--limit <count>", "the most to show", parseCount, 50);
}

function parseCount(text: string): number {
  if (/^[1-9]\d{0,4}$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Write a whole number from 1 to 99999.");
}
