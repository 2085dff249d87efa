import * as z from "zod";
import { toDotPath } from "zod/v4/core";
import { isRecord } from "../../shared/json.ts";
import { invalid } from "./errors.ts";
import type { Machine } from "./machine.ts";

/**
 * True for Go's zero values, such as `""`, `0` and `{}`. Real objects have them for unset fields.
 */
function isEmpty(value: unknown): boolean {
  return typeof value === "object" && value !== null ? Object.values(value).every(isEmpty) : !value;
}

function withoutBlanks(value: unknown, shape: z.ZodRawShape): unknown {
  if (!isRecord(value)) return value;
  const isSet = ([key, each]: [string, unknown]): boolean =>
    Object.hasOwn(shape, key) ? each !== null && each !== "" : !isEmpty(each);
  return Object.fromEntries(Object.entries(value).filter(isSet));
}

type Parsed<Shape extends z.ZodRawShape> = z.ZodType<z.output<z.ZodObject<Shape>>>;

/**
 * An object with only these fields. Any other field that is set is an error, as ignoring it could
 * be unsafe.
 */
export function strictFields<Shape extends z.ZodRawShape>(shape: Shape): Parsed<Shape> {
  const schema = z.preprocess((value) => withoutBlanks(value, shape), z.strictObject(shape));
  return schema as Parsed<Shape>;
}

/**
 * An object with these fields, where other fields are ignored. It is used once the instance exists.
 */
export function looseFields<Shape extends z.ZodRawShape>(shape: Shape): Parsed<Shape> {
  return z.preprocess((value) => withoutBlanks(value, shape), z.object(shape));
}

/** For a feature that trueup lacks, this accepts the value that turns it off. */
export const only = (value: string): z.ZodOptional<z.ZodLiteral<string>> =>
  z.literal(value, `is not supported, except as ${value}`).optional();

export const secretReference = strictFields({
  name: z
    .string()
    .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/, "must be the name of a Secret")
    .optional(),
  // OpenShift ignores this too: the Secret always comes from the Machine's own namespace.
  namespace: z.string().optional(),
})
  .nullish()
  .transform((reference) => reference?.name);

/** The fields that every provider spec may have. */
export const commonFields = {
  kind: z.unknown().optional(),
  apiVersion: z.unknown().optional(),
  metadata: z.unknown().optional(),
  userDataSecret: secretReference,
  credentialsSecret: secretReference,
};

export function parseSpec<T>(schema: z.ZodType<T>, machine: Machine): T {
  return parseAt("providerSpec.value", schema, machine.spec?.providerSpec?.value);
}

/** Parses `value`, or throws an `invalid` error that names each wrong field but quotes no value. */
export function parseAt<T>(root: string, schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value, {
    error: (issue) => (issue.input === undefined ? "is required" : undefined),
  });
  if (result.success) return result.data;
  const at = (...path: PropertyKey[]): string => toDotPath([...root.split("."), ...path]);
  const messages = result.error.issues.flatMap((issue) =>
    issue.code === "unrecognized_keys"
      ? issue.keys.map((key) => `${at(...issue.path, key)}: is not supported`)
      : [`${at(...issue.path)}: ${issue.message}`],
  );
  throw invalid(messages.join("; "));
}
