import { parseArn } from "./call.ts";

type OneOrMore<T> = T | readonly T[];

interface Statement {
  readonly Effect: "Allow" | "Deny";
  readonly Principal?: "*" | Readonly<Record<string, OneOrMore<string>>>;
  readonly Action?: OneOrMore<string>;
  readonly NotAction?: OneOrMore<string>;
  readonly Resource?: OneOrMore<string>;
  readonly NotResource?: OneOrMore<string>;
  readonly Condition?: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}

export interface PolicyDocument {
  readonly Statement: OneOrMore<Statement>;
}

export type Context = Readonly<Record<string, OneOrMore<string> | undefined>>;

/** One thing that a call needs to be allowed. */
export interface Permission {
  readonly action: string;
  readonly resource: string;
  /** The values of condition keys. */
  readonly context?: Context;
}

/**
 * IAM's evaluation of some policies: a Deny beats an Allow, and silence allows nothing.
 * `principals` are the names by which a resource or trust policy could mean the caller.
 */
export function evaluate(
  policies: readonly PolicyDocument[],
  permission: Permission,
  principals: readonly string[] = [],
): "allow" | "deny" | "silent" {
  const effects = policies
    .flatMap((policy) => listOf(policy.Statement))
    .filter((statement) => applies(statement, permission, principals))
    .map((statement) => statement.Effect);
  if (effects.includes("Deny")) return "deny";
  return effects.includes("Allow") ? "allow" : "silent";
}

function listOf<T>(value: OneOrMore<T> | undefined): readonly T[] {
  if (value === undefined) return [];
  return Array.isArray(value) ? value : [value as T];
}

function applies(statement: Statement, permission: Permission, principals: readonly string[]) {
  const { Principal, Action, NotAction, Resource, NotResource, Condition = {} } = statement;
  const { action, resource, context = {} } = permission;
  const isAction = (pattern: string) => like(action.toLowerCase(), pattern.toLowerCase());
  const isResource = (pattern: string) => arnLike(resource, withVariables(pattern, context));
  const named = () => (Principal === "*" ? ["*"] : Object.values(Principal ?? { any: "*" }).flat());
  return (
    (NotAction === undefined ? listOf(Action).some(isAction) : !listOf(NotAction).some(isAction)) &&
    named().some((name) => name === "*" || principals.includes(name)) &&
    // A trust policy names no resource.
    (Resource === undefined || listOf(Resource).some(isResource)) &&
    !listOf(NotResource).some(isResource) &&
    Object.entries(Condition).every(([operator, tests]) =>
      Object.entries(tests).every(([key, wanted]) =>
        holds(
          operator,
          valuesOf(key, context),
          listOf(wanted).map((each) => withVariables(String(each), context)),
        ),
      ),
    )
  );
}

function valuesOf(key: string, context: Context): readonly string[] {
  const found = Object.keys(context).find((each) => each.toLowerCase() === key.toLowerCase());
  return found === undefined ? [] : listOf(context[found]);
}

function withVariables(text: string, context: Context): string {
  return text.replaceAll(/\$\{([^}]+)\}/g, (whole, key) => valuesOf(key, context)[0] ?? whole);
}

const compiled = new Map<string, RegExp>();

function like(value: string, pattern: string): boolean {
  if (!pattern.includes("*") && !pattern.includes("?")) return value === pattern;
  if (!compiled.has(pattern)) {
    const source = RegExp.escape(pattern).replaceAll("\\*", ".*").replaceAll("\\?", ".");
    compiled.set(pattern, new RegExp(`^${source}$`, "s"));
  }
  return compiled.get(pattern)!.test(value);
}

/** Field by field, so that a wildcard for the region cannot stretch over the account. */
function arnLike(arn: string, pattern: string): boolean {
  if (pattern.split(":").length < 6) return like(arn, pattern);
  const fields = Object.values(parseArn(arn));
  return Object.values(parseArn(pattern)).every((each, index) => like(fields[index] ?? "", each));
}

const comparisons: Readonly<Record<string, (value: string, wanted: string) => boolean>> = {
  StringEquals: (value, wanted) => value === wanted,
  StringEqualsIgnoreCase: (value, wanted) => value.toLowerCase() === wanted.toLowerCase(),
  StringLike: like,
  ArnEquals: arnLike,
  ArnLike: arnLike,
  Bool: (value, wanted) => value === wanted,
  NumericEquals: (value, wanted) => Number(value) === Number(wanted),
  NumericLessThan: (value, wanted) => Number(value) < Number(wanted),
  NumericGreaterThan: (value, wanted) => Number(value) > Number(wanted),
};

function holds(operator: string, values: readonly string[], wanted: readonly string[]): boolean {
  if (operator === "Null") return wanted.includes(String(values.length === 0));
  const [, set, name = "", ifExists] =
    /^(?:(ForAllValues|ForAnyValue):)?(\w+?)(IfExists)?$/.exec(operator) ?? [];
  const negated = name.includes("Not");
  const compare = comparisons[name.replace("Not", "")];
  if (compare === undefined) throw new Error(`the stage does not model the operator ${operator}`);
  const passes = (value: string) => wanted.some((each) => compare(value, each)) !== negated;
  if (set === "ForAllValues") return values.every(passes);
  if (values.length === 0) return ifExists !== undefined || (negated && set === undefined);
  // AWS documents no result for several values without a set operator, so nothing may rely on one.
  return (set !== undefined || values.length === 1) && values.some(passes);
}

type Tags = Readonly<Record<string, string>>;

export function resourceTags(tags: Tags = {}, prefix = "aws:ResourceTag"): Context {
  return Object.fromEntries(
    Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value]),
  );
}

export function requestTags(tags: Tags = {}): Context {
  return { ...resourceTags(tags, "aws:RequestTag"), "aws:TagKeys": Object.keys(tags) };
}
