import type { World } from "../world/world.ts";
import type { Check } from "./check.ts";

/**
 * IAM allows a delete by the resource's tags, so it refuses the repeat of one whose reply was lost.
 * These are the other refusals.
 */
function denialsIn({ stage: { aws }, eksWrites }: World): string[] {
  const denials = [...aws.denials];
  const lastWrites = new Map<string, string>();
  for (const call of aws.calls({ service: "eks" })) {
    const { operation, input, status } = call;
    const subject = `${input.clusterName} ${input.associationId ?? input.principalArn}`;
    if (eksWrites.has(call)) lastWrites.set(subject, operation);
    const isRepeat = operation.startsWith("Delete") && lastWrites.get(subject) === operation;
    if (status !== 403 || !isRepeat) continue;
    const at = denials.findIndex((each) => each.includes(`eks:${operation} `));
    if (at >= 0) denials.splice(at, 1);
  }
  return denials;
}

/** What AWS itself would have objected to. */
export const withinLimits: Check = {
  name: "no crash, refused call or cut loop",
  async violations(world) {
    const { aws, lambda } = world.stage;
    const crashes = lambda
      .invocations()
      .filter(({ outcome }) => outcome === "crashed")
      .map((each) => `${each.function} crashed: ${each.logs.slice(-12).join("\n")}`);
    return [
      ...new Set([...crashes, ...denialsIn(world), ...lambda.violations, ...aws.eks.violations]),
    ];
  },
  plants: [
    ({ stage: { aws, lambda } }) => {
      const caller = aws.iam.startSession(lambda.find("heartbeat").role, "planted");
      const input = { SecretId: "database" };
      return aws.call("secretsmanager", "GetSecretValue", input, { caller }).catch(() => {});
    },
  ],
};
