export interface Key {
  readonly pk: string;
  readonly sk: string;
}

/**
 * The table's partition keys. Items that are read for the whole fleet share a partition, so that one
 * paged query fetches them.
 *
 * IAM can restrict writes by partition key but not by sort key, so whatever a kind writes has the
 * function's name in its partition key. A name is always followed by `#` or by the end of the key,
 * and never contains `#`. So the rights of `seed` do not extend to a function called `seed-backup`.
 */
export const partitions = {
  /** Sorted by `clusterId`, as are leases, statuses and notifications. */
  clusters: "cluster",
  /** One item, which tells a warm function whether its copy of the deployment is still current. */
  deploymentDigest: "deployment",
  /** Sorted by account and region. */
  searches: "search",
  /** What `dispatch` answered to an operator's request to read clusters again, sorted by its id. */
  refreshes: "refresh",
  /** The latest event of each type about EKS, sorted by account, region, cluster and type. */
  events: "event",
  /** Every function that has ever been deployed, sorted by name. */
  functions: "function",
  leases: (functionName: string): string => `lease#${functionName}`,
  statuses: (functionName: string): string => `status#${functionName}`,
  /** What one function did in one cluster, sorted by time. */
  functionHistory: (functionName: string, cluster: string): string =>
    `history-by#${functionName}#${cluster}`,
  /** Operators' requests, sorted by time. In release 0.1.0, functions wrote their history here too. */
  operatorHistory: (cluster: string): string => `history#${cluster}`,
  /** Sorted by cluster, then by the id of the consent request. */
  approvals: "approval",
  /** Sorted by cluster, then by unit. */
  suspensions: "suspension",
  /** Sorted by cluster. */
  detachments: "detachment",
  /** The clusters that each watcher is to watch, sorted by the number of the shard. */
  shards: "share",
  /** Which invocation is watching each shard now, sorted by the number of the shard. */
  shardLeases: "shift",
  notifications: (functionName: string): string => `notification#${functionName}`,
  /** Where release 0.1.0 kept all notifications, sorted by function, then by cluster. */
  legacyNotifications: "notice",
  /** Which notifications have been published, sorted by function, then by cluster. */
  deliveries: "receipt",
} as const;
