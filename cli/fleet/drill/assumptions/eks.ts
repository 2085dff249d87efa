import { builtInKinds } from "../../../../functions/kinds.ts";
import { isRegistered } from "../../../../shared/config/selector.ts";
import { functionThat } from "../../../../shared/contracts/wiring.ts";
import { eksFor } from "../scene.ts";
import {
  type ChangeRecord,
  confirmed,
  contradicted,
  countProblems,
  type Facts,
  type Finding,
  notChecked,
  say,
} from "./finding.ts";

/** What the kinds of EKS resource have created. `access` has no units, and tags its entries apart. */
function created({ changes }: Facts, kind: string): ChangeRecord[] {
  return changes.filter(
    ({ action, object, unit }) =>
      action === "created" &&
      unit !== undefined &&
      object.group === "eks.amazonaws.com" &&
      object.kind === kind,
  );
}

export function tokenSignsIn({ scene: { cluster, trials } }: Facts): Finding {
  return trials.hasSignedIn && !cluster.registered
    ? confirmed(say`A function signed in to the cluster during the drill.`)
    : notChecked(say`No function signed in to an EKS cluster during the drill.`);
}

export function rateLimitSuffices(facts: Facts): Finding {
  const throttled = countProblems(
    facts,
    /(Cluster|Addon|Access|PodIdentity|Nodegroup|Update|Insight|TagResource)\w* failed with (TooManyRequests|Throttling)/,
  );
  if (throttled > 0)
    return contradicted(say`Calls that EKS throttled beyond their retries: ${throttled}.`);
  const clusters = facts.overview.clusters.filter((each) => !isRegistered(each));
  if (clusters.length === 0 || facts.overview.problems.length > 0)
    return notChecked(say`The fleet's last search for EKS clusters failed, or found none.`);
  return confirmed(
    say`The last search and passes report no throttling that outlasted retries. Clusters: ${clusters.length}.`,
  );
}

export function tagsAreAllowedAtCreation(facts: Facts): Finding {
  if (countProblems(facts, /\bCreate\w+ failed with AccessDenied.*eks:TagResource/) > 0)
    return contradicted(say`IAM refuses a function the tags of a resource that it creates.`);
  const addons = created(facts, "Addon").length;
  const identities = created(facts, "PodIdentityAssociation").length;
  const entries = created(facts, "AccessEntry").length;
  if (addons + identities + entries === 0)
    return notChecked(say`The cluster's history has no such creation.`);
  return confirmed(
    say`The fleet has created add-ons: ${addons}, pod identities: ${identities}, access entries: ${entries}.`,
  );
}

export function tagsCountAtOnce(facts: Facts): Finding {
  // The creation is recorded only if the policies that follow it in the same pass were allowed too.
  const whole = created(facts, "AccessEntry").filter(
    ({ reason }) => !reason.startsWith("no policy"),
  );
  const ownAccess = functionThat(facts.scene.examination.deployment, "grants-access");
  const isUnfinished = facts.overview.clusters.some(
    ({ arn, functions }) =>
      arn === facts.scene.cluster.arn &&
      functions.some(({ name, lastPass }) =>
        lastPass?.problems.some(
          ({ what }) =>
            name !== ownAccess?.name && /AssociateAccessPolicy failed with AccessDenied/.test(what),
        ),
      ),
  );
  if (isUnfinished) {
    return contradicted(
      say`IAM refuses to let a function attach a policy to an entry. A policy of your organisation would look the same.`,
    );
  }
  return whole.length > 0
    ? confirmed(say`Access entries that got their policies as they were created: ${whole.length}.`)
    : notChecked(say`The cluster's history has no creation of an entry with a policy.`);
}

export function podRoleRightsSuffice(facts: Facts): Finding {
  if (
    countProblems(facts, /CreatePodIdentityAssociation failed with AccessDenied.*\biam:[A-Z]/) > 0
  )
    return contradicted(say`A function lacks a right in IAM to create a pod identity.`);
  const { length } = created(facts, "PodIdentityAssociation");
  return length > 0
    ? confirmed(say`Pod identities that the fleet has created: ${length}.`)
    : notChecked(say`The cluster's history has no creation of a pod identity.`);
}

export async function creatorIsRecognised({ scene, creator }: Facts): Promise<Finding> {
  const { cluster, examination } = scene;
  const { aws, signal } = examination.fleet;
  if (creator === undefined) return notChecked(say`Only you know who created the cluster.`);
  if (eksFor(scene) === undefined) return notChecked(say`It is no EKS cluster of your account.`);
  const parts = await Promise.all(builtInKinds.map(async (kind) => kind.drill?.()));
  const isRecognised = await parts
    .find((part) => part?.recognisesCreator !== undefined)
    ?.recognisesCreator?.(aws.at(cluster), cluster, creator, signal);
  if (isRecognised === undefined)
    return notChecked(say`The creator that you named has no access entry.`);
  return isRecognised
    ? confirmed(say`trueup protects the entry of the creator that you named.`)
    : contradicted(say`trueup does not recognise the entry of the creator that you named.`);
}

export function valuesAreReplaced({ scene: { trials } }: Facts): Finding {
  if (trials.areValuesReplaced === undefined)
    return notChecked(say`The drill saw no update of an add-on to its end.`);
  return trials.areValuesReplaced
    ? confirmed(say`The value that the drill's update left out was removed.`)
    : contradicted(say`The value that the drill's update left out was kept.`);
}

export function tokenIsReplayed({ scene: { trials } }: Facts): Finding {
  if (trials.isTokenReplayed === undefined) return notChecked(say`The drill repeated no update.`);
  return trials.isTokenReplayed
    ? confirmed(say`A repeated UpdateAddon returned the first update. No other call was tried.`)
    : contradicted(say`A repeated UpdateAddon was refused, or began a second update.`);
}
