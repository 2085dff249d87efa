import { isThrifty } from "../../support/thrift.ts";
import type { Activity } from "../activity.ts";
import type { Aws } from "../aws/aws.ts";
import { parseArn } from "../aws/call.ts";
import { queueArnOf } from "../aws/permissions.ts";
import type { Invocation, Lambda } from "./lambda.ts";

interface Queue {
  readonly arn: string;
  readonly url: string;
  readonly visibilityMs: number;
  readonly delayMs: number;
  readonly deadLetterArn?: string;
}

/** An event source mapping. */
interface Mapping {
  readonly functionArn: string;
  readonly batchSize: number;
  readonly maxConcurrency: number;
  readonly reportsItemFailures: boolean;
}

interface SentMessage {
  readonly queueArn: string;
  /** The short name of the function that the queue feeds. */
  readonly to?: string;
  readonly body: string;
  readonly delayMs: number;
  /** The functions that led to it. Empty if no function sent it. */
  readonly chain: readonly string[];
}

export interface Queues {
  /** By ARN. */
  readonly queues: Map<string, Queue>;
  /** By the ARN of the queue. */
  readonly mappings: Map<string, Mapping>;
  /** Caps each mapping's own limit, as every further process costs a cold start. */
  concurrency: number;
  /** Every message sent so far, or those for one function. */
  sent(to?: string): SentMessage[];
  /** Puts a message on a function's queue, as a duplicate or a stranger's would arrive. */
  send(to: string, body: string, delaySeconds?: number): Promise<void>;
  /** Leaves a function's messages on their queue until what this returns is called. */
  pause(to: string): () => void;
  /** Looks at a queue now. Sending to it does so anyway. */
  wake(queueArn: string): void;
  /** The bodies of up to ten messages of each dead-letter queue. They stay there. */
  deadLetters(): Promise<string[]>;
  stop(): void;
}

interface Received {
  readonly MessageId: string;
  readonly ReceiptHandle: string;
  readonly Body: string;
  readonly MD5OfBody: string;
  readonly Attributes: object;
}

/**
 * Lambda's SQS pollers. The messages are moto's, as are delays, visibility and redrive. This sees
 * every send, so it asks moto only when a message is due and not in a loop.
 */
export function startQueues(aws: Aws, lambda: Lambda, activity: Activity): Queues {
  const queues = new Map<string, Queue>();
  const mappings = new Map<string, Mapping>();
  const sent = new Map<string, SentMessage>();
  const pollers = new Map<string, number>();
  const mayHaveMessages = new Set<string>();
  const paused = new Set<string>();
  const receives = new Map<string, number>();
  let stopped = false;

  const nameAt = (arn: string) => lambda.functions.get(mappings.get(arn)?.functionArn ?? "")?.name;

  function queueOf(name: string): Queue {
    // Of the two queues of `dispatch`, this is the one for sweeps.
    const queue = [...queues.values()].find(
      ({ arn }) => nameAt(arn) === name && !arn.includes("EventQueue"),
    );
    if (queue === undefined) throw new Error(`no queue feeds a function named ${name}`);
    return queue;
  }

  function wakeIn(arn: string, delayMs: number) {
    if (delayMs === 0) wake(arn);
    else aws.clock.at(aws.clock.now().getTime() + delayMs + 1, () => wake(arn));
  }

  function wake(arn: string) {
    mayHaveMessages.add(arn);
    if (pollers.get(arn)) scaleOutLater(arn);
    else addPoller(arn);
  }

  /**
   * A further poller joins only those that stay busy, so that quick work stays in one warm process.
   * In tests it joins only those that are stuck on one batch.
   */
  function scaleOutLater(arn: string) {
    const before = receives.get(arn);
    if (isThrifty())
      setTimeout(() => receives.get(arn) === before && addPoller(arn), 2_000).unref();
    else setTimeout(() => addPoller(arn), 500).unref();
  }

  function work(arn: string) {
    const [queue, mapping] = [queues.get(arn), mappings.get(arn)];
    const isOn = !stopped && !paused.has(arn) && mayHaveMessages.has(arn);
    return isOn && queue && mapping ? { queue, mapping } : undefined;
  }

  function addPoller(arn: string) {
    const limit = Math.min(work(arn)?.mapping.maxConcurrency ?? 0, result.concurrency);
    if ((pollers.get(arn) ?? 0) < limit) activity.add(poll(arn));
  }

  async function poll(arn: string) {
    pollers.set(arn, (pollers.get(arn) ?? 0) + 1);
    try {
      for (let next = work(arn); next !== undefined; next = work(arn)) {
        mayHaveMessages.delete(arn);
        receives.set(arn, (receives.get(arn) ?? 0) + 1);
        await deliverBatch(next.queue, next.mapping);
      }
    } finally {
      pollers.set(arn, (pollers.get(arn) ?? 1) - 1);
    }
  }

  async function deliverBatch(queue: Queue, mapping: Mapping) {
    const { region } = parseArn(queue.arn);
    // Lambda polls with the function's own role.
    const caller = aws.iam.startSession(lambda.find(mapping.functionArn).role, "poller");
    const sqs = (operation: string, input: object) =>
      aws.call("sqs", operation, { QueueUrl: queue.url, ...input }, { region, caller });
    const batchSize = Math.min(mapping.batchSize, 10);
    const { Messages: messages = [] }: { Messages?: Received[] } = await sqs("ReceiveMessage", {
      MaxNumberOfMessages: batchSize,
      MessageSystemAttributeNames: ["All"],
    });
    if (messages.length === 0) return;
    const visibleAtMs = aws.clock.now().getTime() + queue.visibilityMs + 1;
    // Unlike SQS, moto fills a batch if it can.
    if (messages.length === batchSize) wake(queue.arn);
    const Records = messages.map((message) => ({
      messageId: message.MessageId,
      receiptHandle: message.ReceiptHandle,
      body: message.Body,
      md5OfBody: message.MD5OfBody,
      attributes: message.Attributes,
      messageAttributes: {},
      eventSource: "aws:sqs",
      eventSourceARN: queue.arn,
      awsRegion: region,
    }));
    const ids = messages.map((message) => message.MessageId);
    const [chain] = ids.map((id) => sent.get(id)?.chain ?? []).sort((a, b) => b.length - a.length);
    const failed = failedOf(
      ids,
      await lambda.invoke(mapping.functionArn, { Records }, chain),
      mapping,
    );
    for (const { MessageId, ReceiptHandle } of messages) {
      if (!failed.includes(MessageId)) await sqs("DeleteMessage", { ReceiptHandle });
    }
    if (failed.length > 0) aws.clock.at(visibleAtMs, () => wake(queue.arn));
  }

  aws.observe(({ service, operation, input, region, caller }, reply) => {
    if (service !== "sqs" || !/^(SendMessage|ChangeMessageVisibility)/.test(operation)) return;
    const queueArn = queueArnOf(input.QueueUrl, region);
    const answer = JSON.parse(reply.body.toString() || "{}");
    for (const { Id, MessageId } of answer.Successful ?? [answer]) {
      const entry = input.Entries?.find((each: { Id: string }) => each.Id === Id) ?? input;
      const seconds = entry.DelaySeconds ?? entry.VisibilityTimeout;
      const delayMs = seconds === undefined ? (queues.get(queueArn)?.delayMs ?? 0) : seconds * 1000;
      if (MessageId !== undefined) {
        const chain = caller.origin?.chain ?? [];
        const to = nameAt(queueArn);
        sent.set(MessageId, { queueArn, to, body: entry.MessageBody, delayMs, chain });
      }
      wakeIn(queueArn, delayMs);
    }
  });

  const result: Queues = {
    queues,
    mappings,
    concurrency: 4,
    wake,
    sent: (to) => [...sent.values()].filter((each) => to === undefined || each.to === to),
    async send(to, MessageBody, DelaySeconds = 0) {
      const { arn, url: QueueUrl } = queueOf(to);
      await aws.call("sqs", "SendMessage", { QueueUrl, MessageBody, DelaySeconds }, parseArn(arn));
    },
    pause(to) {
      const { arn } = queueOf(to);
      paused.add(arn);
      return () => {
        paused.delete(arn);
        wake(arn);
      };
    },
    async deadLetters() {
      const targets = new Set([...queues.values()].map((each) => each.deadLetterArn));
      const bodies: string[] = [];
      for (const { arn, url } of [...queues.values()].filter((each) => targets.has(each.arn))) {
        const input = { QueueUrl: url, MaxNumberOfMessages: 10, VisibilityTimeout: 0 };
        const { Messages = [] } = await aws.call("sqs", "ReceiveMessage", input, parseArn(arn));
        bodies.push(...Messages.map((message: Received) => message.Body));
      }
      return bodies;
    },
    stop: () => void (stopped = true),
  };
  return result;
}

/** As Lambda reads a result: an empty one is success, and an unknown id fails the whole batch. */
function failedOf(ids: readonly string[], { outcome, result }: Invocation, mapping: Mapping) {
  if (outcome !== "returned") return ids;
  if (!mapping.reportsItemFailures) return [];
  const failures: { itemIdentifier: string }[] = result?.batchItemFailures ?? [];
  const named = failures.map((each) => each.itemIdentifier);
  return named.every((id) => ids.includes(id)) ? named : ids;
}
