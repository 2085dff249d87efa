/** List prices in us-east-1, in dollars, with no free tier. Those of standing things are a month's. */
export const prices = {
  lambdaGbSecond: 0.0000133334,
  lambdaRequest: 0.2e-6,
  sqsRequest: 0.4e-6,
  s3Get: 0.4e-6,
  tableRead: 0.125e-6,
  tableWrite: 0.625e-6,
  logGb: 0.5,
  metric: 0.3,
  metricInAlarm: 0.1,
  dashboard: 3,
  natGateway: 32.85,
  natGb: 0.045,
};

export const monthMs = 730 * 3_600_000;

/** What AWS has and the stage has not. None of it is measured. */
export const assumed = {
  /** Lambda gives a function with less memory a share of one CPU. */
  wholeCpuMb: 1769,
  /** For each call to AWS or to an API server, as if none overlapped. */
  roundTripMs: 20,
  /** The start and report lines that Lambda adds to each invocation's log. */
  platformLogBytes: 500,
  /** Five pollers, each of which waits 20 s for a message. */
  idlePollsAMinute: 15,
  /** Full watchers overlap for a fifth of the time, as each takes minutes to start. */
  watcherOverlap: 1.2,
};
