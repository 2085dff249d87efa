import { isRecord, valueAt } from "../json.ts";

/** An EventBridge event pattern, in the shape that the CDK takes. */
export interface AwsEventPattern {
  readonly source: string[];
  readonly detailType: string[];
  readonly detail?: Readonly<Record<string, unknown>>;
}

/** The pattern for successful calls of these operations, as CloudTrail records them. */
export function cloudTrailCalls(service: string, eventName: string[]): AwsEventPattern {
  return {
    source: [`aws.${service}`],
    detailType: ["AWS API Call via CloudTrail"],
    detail: {
      eventSource: [`${service}.amazonaws.com`],
      eventName,
      errorCode: [{ exists: false }],
    },
  };
}

/** An event from EventBridge. Its shape is not trusted: a field that is not text reads as absent. */
export interface AwsEvent {
  readonly source: string;
  readonly account: string;
  readonly region: string;
  /** The name of the call that CloudTrail recorded, or else the event's `detail-type`. */
  readonly type: string;
  /** The names of its fields, as dotted paths. */
  readonly keys: readonly string[];
  /** The first ARN under `resources`. */
  readonly resource?: string;
  /** The text at this path under `detail`. */
  readonly detail: (...path: string[]) => string | undefined;
}

/** Returns undefined for an event that lacks the common fields, or that records a failed call. */
export function parseAwsEvent(event: unknown): AwsEvent | undefined {
  const text = (...path: string[]): string | undefined => {
    const value = valueAt(event, ...path);
    return typeof value === "string" ? value : undefined;
  };
  const [source, account, region] = [text("source"), text("account"), text("region")];
  if (!source || !account || !region || text("detail", "errorCode")) return undefined;
  const resource = [valueAt(event, "resources")].flat().find((each) => typeof each === "string");
  const detail: AwsEvent["detail"] = (...path) => text("detail", ...path);
  const type = (detail("eventName") ?? text("detail-type") ?? "").slice(0, 100);
  return { source, account, region, type, keys: keysOf(event), resource, detail };
}

/** AWS names the keys at these paths. Below them are maps, such as tags, whose keys are the user's. */
const structures = [
  [],
  ["detail"],
  ["detail", "requestParameters"],
  ["detail", "responseElements"],
];

function keysOf(event: unknown): string[] {
  return structures.flatMap((path) => {
    const value = valueAt(event, ...path);
    return Object.keys(isRecord(value) ? value : {})
      .filter((key) => /^[a-z][a-z-]{0,39}$/i.test(key))
      .slice(0, 40)
      .map((key) => [...path, key].join("."));
  });
}
