import { mapValues } from "../../../shared/json.ts";
import type { Item } from "../../../shared/store/table/items.ts";
import { AwsError, jsonReply, type Service } from "../../../test/stage/aws/call.ts";
import { holds, type Placeholders, updated } from "./expression.ts";

/** What DynamoDB would have billed so far, with every read a consistent one. */
export interface Units {
  read: number;
  write: number;
}

interface Request extends Placeholders {
  readonly Key?: Item;
  readonly Item?: Item;
  readonly RequestItems?: Readonly<Record<string, { readonly Keys: readonly Item[] }>>;
  readonly ConditionExpression?: string;
  readonly UpdateExpression?: string;
  readonly ExclusiveStartKey?: Item;
  readonly ScanIndexForward?: boolean;
  readonly Limit?: number;
}

const pageBytes = 2 ** 20;

/** The items of the fleet's one table. Calls about the table itself go to `others`. */
export function tableInMemory(units: Units, others: Service): Service {
  const partitions = new Map<string | undefined, Map<string, Item>>();

  function partitionOf(pk: string | undefined): Map<string, Item> {
    const partition = partitions.get(pk) ?? new Map<string, Item>();
    partitions.set(pk, partition);
    return partition;
  }

  function get({ Key = {} }: Request): { Item?: Item } {
    const item = partitionOf(Key.pk?.S).get(sortKeyOf(Key));
    units.read += unitsOf(bytesOf(item), 4096);
    return { Item: item };
  }

  function write(request: Request, change: (before: Item) => Item | undefined): object {
    const { Key, Item, ConditionExpression: condition } = request;
    const key = Key ?? Item ?? {};
    const partition = partitionOf(key.pk?.S);
    const before = partition.get(sortKeyOf(key));
    const after = change(before ?? key);
    units.write += unitsOf(Math.max(bytesOf(before), bytesOf(after)), 1024);
    if (condition !== undefined && !holds(condition, before ?? {}, request)) {
      throw new AwsError(400, "ConditionalCheckFailedException", "The conditional request failed");
    }
    if (after === undefined) partition.delete(sortKeyOf(key));
    else partition.set(sortKeyOf(key), after);
    return request.UpdateExpression === undefined ? {} : { Attributes: after };
  }

  function query(request: Request): object {
    const { ":pk": pk, ":prefix": prefix } = request.ExpressionAttributeValues ?? {};
    const { ExclusiveStartKey: start, Limit = Infinity } = request;
    const inOrder = (a: Item, b: Item): boolean =>
      request.ScanIndexForward === false
        ? sortKeyOf(a) > sortKeyOf(b)
        : sortKeyOf(a) < sortKeyOf(b);
    const found = [...partitionOf(pk?.S).values()]
      .filter((item) => sortKeyOf(item).startsWith(prefix?.S ?? ""))
      .filter((item) => start === undefined || inOrder(start, item))
      .sort((a, b) => (inOrder(a, b) ? -1 : 1));
    const Items: Item[] = [];
    let bytes = 0;
    for (const item of found) {
      if (bytes >= pageBytes || Items.length === Limit) break;
      bytes += bytesOf(item);
      Items.push(item);
    }
    units.read += unitsOf(bytes, 4096);
    const last = Items.length < found.length ? Items.at(-1) : undefined;
    return { Items, LastEvaluatedKey: last && { pk: last.pk, sk: last.sk } };
  }

  const operations: Readonly<Record<string, (request: Request) => object>> = {
    GetItem: get,
    BatchGetItem: ({ RequestItems = {} }) => ({
      Responses: mapValues(RequestItems, ({ Keys }) =>
        Keys.map((Key) => get({ Key }).Item).filter((item) => item !== undefined),
      ),
    }),
    Query: query,
    PutItem: (request) => write(request, () => request.Item),
    DeleteItem: (request) => write(request, () => undefined),
    UpdateItem: (request) =>
      write(request, (before) => updated(request.UpdateExpression ?? "", before, request)),
  };
  return (call) => {
    const operation = operations[call.operation];
    return operation === undefined ? others(call) : jsonReply(operation(call.input));
  };
}

function sortKeyOf(item: Item): string {
  return item.sk?.S ?? "";
}

function bytesOf(item: Item = {}): number {
  const texts = Object.entries(item).map(([name, { S, N }]) => name + (S ?? N));
  return Buffer.byteLength(texts.join(""));
}

function unitsOf(bytes: number, unitBytes: number): number {
  return Math.max(1, Math.ceil(bytes / unitBytes));
}
