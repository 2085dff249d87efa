import { GetBucketLifecycleConfigurationCommand, S3Client } from "@aws-sdk/client-s3";
import { callAws, clientOf, ignoreAwsErrors } from "../../../../shared/aws/clients.ts";
import { candidatePrefix } from "../../../../shared/contracts/names.ts";
import { builtInKinds } from "../../../../functions/kinds.ts";
import {
  confirmed,
  contradicted,
  type Facts,
  type Finding,
  functionsIn,
  notChecked,
  say,
} from "./finding.ts";

export function functionsRun(facts: Facts): Finding {
  const ran = functionsIn(facts).filter(
    ({ name, lastPass }) => lastPass && builtInKinds.some((kind) => kind.name === name),
  );
  if (ran.some(({ lastPass }) => lastPass?.problems.some(({ code }) => code === "internal")))
    return contradicted(say`A function crashed in its last pass.`);
  const { size } = new Set(ran.map(({ name }) => name));
  return size > 0
    ? confirmed(say`Functions that have finished a pass without a crash: ${size}.`)
    : notChecked(say`No function has finished a pass.`);
}

export function schedulesFire(facts: Facts): Finding {
  const overdue = functionsIn(facts).filter(({ state }) => state === "stale").length;
  if (overdue > 0) return contradicted(say`Passes that are overdue by their schedule: ${overdue}.`);
  return facts.changes.some(({ cause }) => cause === "sweep")
    ? confirmed(say`The history has a change by a pass that a schedule began, and none is overdue.`)
    : notChecked(say`The cluster's history has no change by a pass that a schedule began.`);
}

export async function bucketHasItsRules({ scene }: Facts): Promise<Finding> {
  const { aws, bucket, signal: abortSignal } = scene.examination.fleet;
  const command = new GetBucketLifecycleConfigurationCommand({ Bucket: bucket });
  const reply = await callAws(bucket, "GetBucketLifecycleConfiguration", () =>
    clientOf(S3Client, aws.home).send(command, { abortSignal }),
  ).catch(ignoreAwsErrors("NoSuchLifecycleConfiguration"));
  const rules = (reply?.Rules ?? [])
    .filter(({ Status }) => Status === "Enabled")
    .map((rule) => ({ ...rule, prefix: rule.Filter?.Prefix ?? rule.Prefix ?? "" }));
  return rules.some(({ prefix, Expiration }) => prefix === candidatePrefix && Expiration?.Days) &&
    rules.some(({ prefix, NoncurrentVersionExpiration }) => !prefix && NoncurrentVersionExpiration)
    ? confirmed(say`The bucket has both rules, and they are enabled.`)
    : contradicted(say`The bucket lacks one of the two rules.`);
}
