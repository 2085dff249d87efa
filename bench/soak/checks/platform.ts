import type { Check } from "./check.ts";

/** What AWS itself would have objected to. */
export const withinLimits: Check = {
  name: "no crash, refused call or cut loop",
  async violations({ stage: { aws, lambda } }) {
    const crashes = lambda
      .invocations()
      .filter(({ outcome }) => outcome === "crashed")
      .map((each) => `${each.function} crashed: ${each.logs.slice(-12).join("\n")}`);
    return [...new Set([...crashes, ...aws.denials, ...lambda.violations, ...aws.eks.violations])];
  },
  plants: [
    ({ stage: { aws, lambda } }) => {
      const caller = aws.iam.startSession(lambda.find("heartbeat").role, "planted");
      const input = { SecretId: "database" };
      return aws.call("secretsmanager", "GetSecretValue", input, { caller }).catch(() => {});
    },
  ],
};
