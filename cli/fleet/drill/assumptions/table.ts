import {
  creatorIsRecognised,
  podRoleRightsSuffice,
  rateLimitSuffices,
  tagsAreAllowedAtCreation,
  tagsCountAtOnce,
  tokenIsReplayed,
  tokenSignsIn,
  valuesAreReplaced,
} from "./eks.ts";
import { eventsAreForwarded, eventsNameClusters } from "./events.ts";
import { type Check, type Evidence, notChecked, say } from "./finding.ts";
import { bucketHasItsRules, functionsRun, schedulesFire } from "./stack.ts";
import { controlPlaneGoesBack, launchTemplateNeedsNoRights } from "./upgrades.ts";

export interface Assumption {
  readonly id: string;
  readonly assumption: string;
  /** What trueup does if it does not hold. */
  readonly ifWrong: string;
  /** What the user does to have it checked. */
  readonly toCheck: string;
  readonly check: Check;
}

const leftToUser =
  (why: Evidence): Check =>
  () =>
    notChecked(why);

const atSweep = "The change is noticed at the next sweep.";
const withUpdate = "Pass `--addon` and `--update-addon`.";

/**
 * What trueup relies on, and neither AWS's documents nor a run on AWS have confirmed. An open question
 * is not listed if trueup is written to work with either answer. docs/drill.md has the same rows.
 */
export const assumptions: readonly Assumption[] = [
  {
    id: "runtime",
    assumption: "The functions run on Lambda's Node.js runtime for arm64.",
    ifWrong: "No pass finishes, and alarms go off.",
    toCheck: "Run the drill once a cluster has joined.",
    check: functionsRun,
  },
  {
    id: "sign-in",
    assumption: "EKS accepts the tokens that aws-iam-authenticator would.",
    ifWrong: "Every cluster is `denied`.",
    toCheck: "Pass `--yes`.",
    check: tokenSignsIn,
  },
  {
    id: "schedules",
    assumption: "EventBridge accepts the schedule expressions, and they start passes.",
    ifWrong: "The deploy fails, or clusters turn `stale`.",
    toCheck: "Pass `--namespace` for a cluster that `watch` does not serve.",
    check: schedulesFire,
  },
  {
    id: "lifecycle-rules",
    assumption: "S3 accepts the rules that expire uploaded plans and old versions.",
    ifWrong: "The deploy fails, or the bucket grows.",
    toCheck: "Run the drill with the rights of `grantOperate`.",
    check: bucketHasItsRules,
  },
  {
    id: "rate-limit",
    assumption: "EKS's unpublished rate limit leaves room for the fleet's calls.",
    ifWrong: "Passes wait and try again. No cluster is taken for deleted.",
    toCheck: "Run the drill once the fleet has all its clusters.",
    check: rateLimitSuffices,
  },
  {
    id: "tag-events",
    assumption: "A change to a cluster's tags sends a `Tag Change on Resource` event.",
    ifWrong: "Without a trail, the change is noticed at the next sweep.",
    toCheck: "Pass `--events`.",
    check: eventsNameClusters(/^Tag Change/),
  },
  {
    id: "cloudtrail-tags",
    assumption: "CloudTrail's records of tagging have the ARN in `resourceArn`.",
    ifWrong: atSweep,
    toCheck: "Have a trail, and pass `--events`.",
    check: eventsNameClusters(/^(Tag|Untag)Resource$/),
  },
  {
    id: "cloudtrail-clusters",
    assumption: "CloudTrail's records of updating a cluster name it.",
    ifWrong: atSweep,
    toCheck: "Have a trail, and run the drill within 30 days of such an update.",
    check: eventsNameClusters(/^UpdateCluster/),
  },
  {
    id: "cloudtrail-resources",
    assumption: "CloudTrail's records of add-ons, pod identities and access name the cluster.",
    ifWrong: "A change by hand is undone at the hourly sweep.",
    toCheck: "Have a trail, and pass `--addon` and `--update-addon`.",
    check: eventsNameClusters(/^[A-Za-z]+(Addon|Association|AccessEntry|AccessPolicy)$/),
  },
  {
    id: "addon-events",
    assumption: "EKS's own events about an add-on have its ARN or its cluster's name.",
    ifWrong: "A degraded add-on is noticed at the hourly sweep.",
    toCheck: withUpdate,
    check: eventsNameClusters(/^EKS Addon/),
  },
  {
    id: "event-forwarding",
    assumption: "A member stack's rules forward events to the fleet's bus.",
    ifWrong: "Changes in other regions and accounts are noticed at the next sweep.",
    toCheck: "Change a tag of a cluster there, and run the drill again.",
    check: eventsAreForwarded,
  },
  {
    id: "addon-values",
    assumption: "An update replaces an add-on's values, and does not merge them.",
    ifWrong: "A value that you remove stays, and the add-on is `blocked`.",
    toCheck: withUpdate,
    check: valuesAreReplaced,
  },
  {
    id: "request-tokens",
    assumption: "EKS answers a repeated request token with the first update.",
    ifWrong: "A retried call is refused or starts the same update again.",
    toCheck: withUpdate,
    check: tokenIsReplayed,
  },
  {
    id: "tags-at-creation",
    assumption: "IAM checks the tags of a new resource against it or its cluster.",
    ifWrong: "New add-ons, pod identities and people's access entries are `blocked`.",
    toCheck: "Deploy one of each, and run the drill again.",
    check: tagsAreAllowedAtCreation,
  },
  {
    id: "tags-count-at-once",
    assumption: "IAM sees a new access entry's tags in the very next call.",
    ifWrong: "The entry gets its policies in a later pass.",
    toCheck: "Deploy one of `accessEntries` with a policy, and run the drill again.",
    check: tagsCountAtOnce,
  },
  {
    id: "pod-role-rights",
    assumption: "`iam:PassRole` and `iam:GetRole` suffice to give pods a role.",
    ifWrong: "The pod identity is `blocked`.",
    toCheck: "Deploy one of `podIdentities`, and run the drill again.",
    check: podRoleRightsSuffice,
  },
  {
    id: "creator-entry",
    assumption:
      "The creator's access entry is as old as the cluster, or an untagged administrator's.",
    ifWrong: "If you declare that role and consent to adopting it, trueup changes its entry.",
    toCheck: "Pass `--creator`.",
    check: creatorIsRecognised,
  },
  {
    id: "launch-templates",
    assumption:
      "Updating a node group with a launch template needs no EC2 or `iam:PassRole` right.",
    ifWrong: "The upgrade halts with EKS's words.",
    toCheck:
      "Patch such a group of a throwaway cluster, and run the drill with `eks:DescribeNodegroup`.",
    check: launchTemplateNeedsNoRights,
  },
  {
    id: "going-back",
    assumption: "`UpdateClusterVersion` takes a control plane back one version.",
    ifWrong: "Going back stops with EKS's words, and the control plane stays.",
    toCheck: "Upgrade a throwaway cluster, take it back, and run the drill on it.",
    check: controlPlaneGoesBack,
  },
  {
    id: "addon-role",
    assumption: "An update that omits an add-on's role removes it.",
    ifWrong: "The role stays, and the add-on is `blocked`.",
    toCheck: "Remove `serviceAccountRole` from a throwaway add-on, and see `trueup status`.",
    check: leftToUser(say`Taking a role away could break the add-on.`),
  },
  {
    id: "addon-regions",
    assumption: "Every region offers the add-on version that the first wave got.",
    ifWrong: "The add-on is `blocked` in the other regions.",
    toCheck: "Compare `aws eks describe-addon-versions` across your regions.",
    check: leftToUser(say`It can differ with each version that AWS releases.`),
  },
  {
    id: "failed-calls",
    assumption: "CloudTrail marks a call that failed with `errorCode`.",
    ifWrong: "A failed call causes a needless pass.",
    toCheck: "Look up a refused call to EKS in CloudTrail's event history.",
    check: leftToUser(say`The fleet's rules keep such events from it.`),
  },
  {
    id: "private-endpoints",
    assumption: "Functions in a VPC reach private endpoints and AWS's services.",
    ifWrong: "The cluster is `unreachable`, or passes time out.",
    toCheck: "Run the drill on a cluster whose endpoint is only private.",
    check: leftToUser(say`The drill cannot see which route a function takes.`),
  },
  {
    id: "secret-keys",
    assumption: "The grant on KMS lets Secrets Manager decrypt with a key of your own.",
    ifWrong: "The secret is `blocked`, and its Secret stays as it is.",
    toCheck: "Encrypt the drill's secret with such a key, and pass `--secret`.",
    check: leftToUser(say`The drill does not look at secrets or their keys.`),
  },
  {
    id: "dashboard",
    assumption: "CloudWatch accepts the dashboard, and its widgets show data.",
    ifWrong: "The deploy fails, or a widget is empty.",
    toCheck: "Open the stack's dashboard.",
    check: leftToUser(say`It takes a person to look at it.`),
  },
  {
    id: "alarms",
    assumption: "The alarms follow the fleet's metrics, and reach the topic.",
    ifWrong: "Only notifications and `trueup status` tell of a fault.",
    toCheck: "Leave a throwaway bundle `blocked` until its alarm goes off.",
    check: leftToUser(say`An alarm needs a real fault that lasts.`),
  },
  {
    id: "chat",
    assumption: "A message that SNS has taken arrives, and a chat shows it.",
    ifWrong: "No one hears of a fault.",
    toCheck: "Pass `--notify`, and look for the message.",
    check: leftToUser(say`The drill can follow a message only as far as SNS.`),
  },
  {
    id: "failed-deploy",
    assumption: "CloudFormation's rollback of a failed deploy activates the earlier release again.",
    ifWrong: "The failed deploy's release stays active.",
    toCheck: "After a deploy has failed, see which release `trueup status` names.",
    check: leftToUser(say`The drill does not deploy.`),
  },
];
