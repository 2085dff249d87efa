import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { valueAt } from "../json.ts";
import type { Problem } from "../problem.ts";
import type { YamlPath } from "../yaml/documents.ts";
import type { ConfigDocument } from "./include.ts";
import { suggest } from "./suggest.ts";

const typeNames: Readonly<Record<string, string>> = {
  array: "a list",
  object: "a mapping",
  record: "a mapping",
  string: "text",
  int: "a whole number",
  number: "a number",
  boolean: "true or false",
};

function keysAt(schema: z.core.$ZodType | undefined, path: YamlPath): string[] {
  const [step, ...rest] = path;
  if (schema instanceof z.ZodObject) {
    if (step === undefined) return Object.keys(schema.shape);
    return keysAt(schema.shape[String(step)] as z.ZodType | undefined, rest);
  }
  if (schema instanceof z.ZodArray) return keysAt(schema.element, rest);
  if (schema instanceof z.ZodRecord) return keysAt(schema.valueType, rest);
  const inner = valueAt(schema?._zod.def, "innerType");
  return inner instanceof z.ZodType ? keysAt(inner, path) : [];
}

function explain(issue: z.core.$ZodIssue, found: unknown): [what: string, fix?: string] {
  if (issue.code === "custom") return [issue.message, issue.params?.fix as string | undefined];
  if (found === undefined) return ["is missing", "Add it"];
  if (issue.code === "invalid_key")
    return [`has a name that ${issue.issues[0]?.message}`, "Rename it"];
  if (found === null) return ["is empty", "Give it a value, or remove it"];
  switch (issue.code) {
    case "invalid_type": {
      const fix =
        issue.expected === "array" ? "Write it as [a, b], or one `- item` a line" : undefined;
      return [`must be ${typeNames[issue.expected] ?? issue.expected}`, fix];
    }
    case "invalid_value": {
      const allowed = issue.values.map(String);
      if (typeof found !== "string" || typeof issue.values[0] !== "string") {
        return [`must be ${allowed.join(" or ")}`, "Write that, without quotes"];
      }
      return [`cannot be "${found}"`, suggest(found, allowed)];
    }
    case "too_small":
      if (issue.origin === "number") return [`must be at least ${issue.minimum}`];
      return issue.minimum === 1 ? ["must not be empty"] : [issue.message];
    case "too_big":
      return [`must be at most ${issue.maximum}${issue.origin === "string" ? " characters" : ""}`];
    default:
      return [issue.message];
  }
}

/** Tells what the schema refused in terms of the file that a person wrote. */
export function problemsOf(
  issue: z.core.$ZodIssue,
  { value, where }: Pick<ConfigDocument, "value" | "where">,
  schema: z.ZodType,
): Problem[] {
  const name = issue.path.length === 0 ? "the file" : `\`${toDotPath(issue.path)}\``;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({
      code: "unknown-key",
      where: where([...issue.path, key]),
      what: `${name} has the unknown key \`${key}\``,
      fix: suggest(key, keysAt(schema, issue.path)),
    }));
  }
  const [what, fix = "Correct it"] = explain(issue, valueAt(value, ...issue.path.map(String)));
  return [{ code: "invalid-config", where: where(issue.path), what: `${name} ${what}`, fix }];
}
