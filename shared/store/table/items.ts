import { isDeepStrictEqual } from "node:util";
import {
  type AttributeValue,
  BatchGetItemCommand,
  DeleteItemCommand,
  DynamoDBClient,
  GetItemCommand,
  PutItemCommand,
  QueryCommand,
  UpdateItemCommand,
} from "@aws-sdk/client-dynamodb";
import { callAws, clientOf, ignoreAwsErrors } from "../../aws/clients.ts";
import { newerFormat } from "../../problem.ts";
import { unlessDamaged } from "../../stored.ts";
import type { Fleet } from "../fleet.ts";
import {
  describeKey,
  type ItemFormat,
  parseData,
  refuseNewer,
  serializeData,
  versionOf,
} from "./format.ts";
import type { Key } from "./keys.ts";

/** An item as DynamoDB returns it. */
export type Item = Readonly<Record<string, AttributeValue>>;

/** The condition of every write, so that none replaces an item that a later release wrote. */
const notNewer = "(attribute_not_exists(v) OR v <= :v)";

function versionValue<T>(format: ItemFormat<T>): AttributeValue {
  return { N: String(versionOf(format)) };
}

function keyAttributes({ pk, sk }: Key): Item {
  return { pk: { S: pk }, sk: { S: sk } };
}

export function keyOfItem({ pk, sk }: Item): Key {
  return { pk: pk?.S ?? "", sk: sk?.S ?? "" };
}

export function epochSeconds(date: Date): AttributeValue {
  return { N: String(Math.ceil(date.getTime() / 1000)) };
}

type TableCall<T> = (client: DynamoDBClient, options: { abortSignal: AbortSignal }) => Promise<T>;

const unlessConditionFailed = ignoreAwsErrors("ConditionalCheckFailedException");

function callTable<T>(fleet: Fleet, operation: string, call: TableCall<T>): Promise<T> {
  const client = clientOf(DynamoDBClient, fleet.aws.home);
  return callAws(`table ${fleet.table}`, operation, () =>
    call(client, { abortSignal: fleet.signal }),
  );
}

/** Undefined if the item has expired or holds no data. Throws if it is of a newer version. */
export function parseItem<T>({ clock }: Fleet, format: ItemFormat<T>, item: Item): T | undefined {
  const key = keyOfItem(item);
  const version = Number(item.v?.N ?? 1);
  refuseNewer(format, key, version);
  // DynamoDB can take days to delete an expired item, and returns it until then.
  if (Number(item.expiresAt?.N) * 1000 <= clock.now().getTime()) return undefined;
  if (item.data === undefined) return undefined;
  try {
    return parseData(format, key, version, item.data.S ?? "");
  } catch (error) {
    if (format.ifDamaged === "reject") throw error;
    return unlessDamaged(error);
  }
}

export async function getItem<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  key: Key,
): Promise<T | undefined> {
  const input = { TableName: fleet.table, Key: keyAttributes(key), ConsistentRead: true };
  const { Item } = await callTable(fleet, "GetItem", (client, options) =>
    client.send(new GetItemCommand(input), options),
  );
  return Item && parseItem(fleet, format, Item);
}

/** Where an item is kept, and in which format. */
export interface Address<T> {
  readonly format: ItemFormat<T>;
  readonly key: Key;
}

/** Reads several items in one request. They are not a snapshot of one moment. */
export async function getItems<Values extends readonly unknown[]>(
  fleet: Fleet,
  addresses: { readonly [Index in keyof Values]: Address<Values[Index]> },
): Promise<Partial<Values>> {
  const Keys = addresses.map(({ key }) => keyAttributes(key));
  const input = { RequestItems: { [fleet.table]: { Keys, ConsistentRead: true } } };
  const reply = await callTable(fleet, "BatchGetItem", (client, options) =>
    client.send(new BatchGetItemCommand(input), options),
  );
  const values = addresses.map(async ({ format, key }) => {
    const isIt = (item: Item): boolean => isDeepStrictEqual(keyOfItem(item), key);
    // DynamoDB leaves out the items that it throttles, and those must not pass for absent.
    if (reply.UnprocessedKeys?.[fleet.table]?.Keys?.some(isIt)) return getItem(fleet, format, key);
    const item = reply.Responses?.[fleet.table]?.find(isIt);
    return item && parseItem(fleet, format, item);
  });
  return (await Promise.all(values)) as unknown as Partial<Values>;
}

export async function putItem<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  key: Key,
  value: T,
  expiresAt?: Date,
): Promise<void> {
  const command = new PutItemCommand({
    TableName: fleet.table,
    Item: {
      ...keyAttributes(key),
      v: versionValue(format),
      data: { S: serializeData(format, key, value) },
      ...(expiresAt && { expiresAt: epochSeconds(expiresAt) }),
    },
    ConditionExpression: notNewer,
    ExpressionAttributeValues: { ":v": versionValue(format) },
  });
  await writeUnlessNewer(fleet, format, key, "PutItem", (client, options) =>
    client.send(command, options),
  );
}

/**
 * Stores a value unless the item has been written since it was read at the revision before this one.
 * An item that is absent, or that release 0.1.0 wrote, is at revision 0. Resolves to whether the
 * value was stored.
 */
export async function putRevision<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  key: Key,
  value: T & { readonly revision: number },
  expiresAt?: Date,
): Promise<boolean> {
  const item = await updateItem(fleet, format, key, {
    data: value,
    set: `revision = :revision${expiresAt ? ", expiresAt = :expiry" : ""}`,
    remove: expiresAt ? undefined : "expiresAt",
    // An expired item reads as absent, whatever its revision.
    condition: "attribute_not_exists(revision) OR revision = :read OR expiresAt <= :now",
    values: {
      ":revision": { N: String(value.revision) },
      ":read": { N: String(value.revision - 1) },
      ":now": epochSeconds(fleet.clock.now()),
      ...(expiresAt && { ":expiry": epochSeconds(expiresAt) }),
    },
  });
  return item !== undefined;
}

/** Succeeds if the item is already absent. */
export async function deleteItem<T>(fleet: Fleet, format: ItemFormat<T>, key: Key): Promise<void> {
  const command = new DeleteItemCommand({
    TableName: fleet.table,
    Key: keyAttributes(key),
    ConditionExpression: notNewer,
    ExpressionAttributeValues: { ":v": versionValue(format) },
  });
  await writeUnlessNewer(fleet, format, key, "DeleteItem", (client, options) =>
    client.send(command, options),
  );
}

async function writeUnlessNewer<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  key: Key,
  operation: string,
  call: TableCall<object>,
): Promise<void> {
  const reply = await callTable(fleet, operation, call).catch(unlessConditionFailed);
  if (reply === undefined) throw newerFormat(describeKey(key), `above ${versionOf(format)}`);
}

/** `set`, `remove` and `condition` are in DynamoDB's expression language. */
interface Update<T> {
  /** Replaces the item's data. */
  readonly data?: T;
  readonly set?: string;
  readonly remove?: string;
  readonly condition: string;
  readonly values: Item;
}

/** Resolves to the updated item, or to undefined if the condition fails or the item is newer. */
export async function updateItem<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  key: Key,
  { data, set, remove, condition, values }: Update<T>,
): Promise<Item | undefined> {
  const json = data === undefined ? undefined : serializeData(format, key, data);
  // `v` describes the data, so an update that leaves older data in place must leave `v` too.
  const versioned = json === undefined ? "v = if_not_exists(v, :v)" : "v = :v, #data = :data";
  const command = new UpdateItemCommand({
    TableName: fleet.table,
    Key: keyAttributes(key),
    UpdateExpression: `SET ${versioned}${set ? `, ${set}` : ""}${remove ? ` REMOVE ${remove}` : ""}`,
    ConditionExpression: `${notNewer} AND (${condition})`,
    // `data` is a reserved word, and DynamoDB refuses a placeholder that no expression uses.
    ExpressionAttributeNames: json === undefined ? undefined : { "#data": "data" },
    ExpressionAttributeValues: {
      ":v": versionValue(format),
      ...(json !== undefined && { ":data": { S: json } }),
      ...values,
    },
    ReturnValues: "ALL_NEW",
  });
  const reply = await callTable(fleet, "UpdateItem", (client, options) =>
    client.send(command, options),
  ).catch(unlessConditionFailed);
  return reply?.Attributes;
}

interface QueryOptions {
  /** Only items whose sort key starts with this. */
  readonly prefix?: string;
  readonly descending?: boolean;
  readonly pageSize?: number;
}

/** The items of one partition, in the order of their sort keys. */
export async function queryItems<T>(
  fleet: Fleet,
  format: ItemFormat<T>,
  pk: string,
  options?: QueryOptions,
): Promise<T[]> {
  const values = await Array.fromAsync(eachItem(fleet, pk, options), (item) =>
    parseItem(fleet, format, item),
  );
  return values.filter((value) => value !== undefined);
}

/** The unparsed items of one partition, or undefined if it has more than `most`. */
export async function itemsIfFew(
  fleet: Fleet,
  pk: string,
  most: number,
): Promise<Item[] | undefined> {
  const items: Item[] = [];
  for await (const item of eachItem(fleet, pk, { pageSize: most + 1 })) {
    if (items.push(item) > most) return undefined;
  }
  return items;
}

/** The unparsed items of one partition. A page is requested only once the previous one is used up. */
export async function* eachItem(
  fleet: Fleet,
  pk: string,
  { prefix, descending = false, pageSize }: QueryOptions = {},
): AsyncGenerator<Item, void> {
  let startKey: Item | undefined;
  do {
    const command = new QueryCommand({
      TableName: fleet.table,
      KeyConditionExpression: prefix ? "pk = :pk AND begins_with(sk, :prefix)" : "pk = :pk",
      ExpressionAttributeValues: { ":pk": { S: pk }, ...(prefix && { ":prefix": { S: prefix } }) },
      ConsistentRead: true,
      ScanIndexForward: !descending,
      Limit: pageSize,
      ExclusiveStartKey: startKey,
    });
    const page = await callTable(fleet, "Query", (client, options) =>
      client.send(command, options),
    );
    yield* page.Items ?? [];
    startKey = page.LastEvaluatedKey;
  } while (startKey !== undefined);
}
