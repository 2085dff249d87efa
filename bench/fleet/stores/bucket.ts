import type { Reply, Service } from "../../../test/stage/aws/call.ts";

/** Repeats the answer to a read of a file until anything else is asked of S3. */
export function cachingReads(s3: Service): Service {
  const replies = new Map<string, Reply | Promise<Reply>>();
  return async (call) => {
    if (call.operation !== "GetObject") {
      return Promise.resolve(s3(call)).finally(() => replies.clear());
    }
    const question = `${call.request.url} ${String(call.request.headers["if-none-match"])}`;
    const reply = replies.get(question) ?? s3(call);
    replies.set(question, reply);
    return reply;
  };
}
