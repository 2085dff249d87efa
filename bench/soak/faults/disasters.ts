import { ledgerLabel } from "../../../shared/sync/ledger/store.ts";
import { fleetOf } from "../../../test/stage/fleet.ts";
import { isRolling } from "../actors/operators.ts";
import type { Dice } from "../dice.ts";
import { kinds } from "../release/objects.ts";
import { type Actor, withServersUp } from "../storm.ts";
import { renewKubeconfig } from "../world/kubeconfig.ts";
import { termsOf } from "../world/terms.ts";
import { latestRelease, type Site, type World } from "../world/world.ts";

/** Resolves to false if there was nothing to hit. */
type Disaster = (world: World, site: Site, dice: Dice) => Promise<boolean>;

/**
 * The fake EKS cannot replace nodes without the server. And a wave passes over a cluster that is
 * down, so the one cluster of the first wave that can show a flaw stays up until it has the release.
 */
function mustStayUp(world: World, site: Site): boolean {
  const latest = latestRelease(world);
  const isReplacingNodes = site.cluster?.updates.some(
    ({ nodegroupName, status }) => nodegroupName !== undefined && status === "InProgress",
  );
  const awaitsBadRelease =
    latest.flaw !== undefined &&
    isRolling(world) &&
    termsOf(world, site).at(-1)?.release !== latest;
  return isReplacingNodes === true || (site === world.dev && awaitsBadRelease);
}

async function restart(world: World, site: Site, newCertificate: boolean): Promise<boolean> {
  if (mustStayUp(world, site)) return false;
  const { apiServer, proxy, cluster } = site;
  await apiServer.stopControllers();
  await apiServer.stopApiServer();
  await apiServer.startApiServer({ newCertificate });
  proxy.restart();
  if (cluster !== undefined) await apiServer.startControllers("workloads");
  else if (newCertificate) await renewKubeconfig(world);
  return true;
}

const toLedger =
  (harm: "delete" | "corrupt"): Disaster =>
  async (_, { apiServer: { kube }, lostLedgers }, dice) => {
    const ledger = dice.pick(await kube.list(kinds.Secret, { labelSelector: ledgerLabel }));
    if (ledger === undefined) return false;
    const { metadata, data } = ledger as typeof ledger & { data: { ledger: string } };
    lostLedgers.push({ atMs: Date.now(), name: metadata.name });
    if (harm === "delete") {
      await kube.delete(kinds.Secret, metadata, { uid: metadata.uid });
      return true;
    }
    const bytes = Buffer.from(data.ledger, "base64");
    const at = dice.between(bytes.length >> 1, bytes.length - 1);
    bytes.writeUInt8(bytes.readUInt8(at) ^ 0xff, at);
    const damaged = dice.chance(0.5) ? bytes : bytes.subarray(0, at);
    await kube.patch(kinds.Secret, metadata, { data: { ledger: damaged.toString("base64") } });
    return true;
  };

/** Leases go with it, so passes on one cluster can overlap afterwards. */
async function loseTable({ stage }: World): Promise<boolean> {
  const TableName = fleetOf(stage).table;
  const { Table } = await stage.aws.call("dynamodb", "DescribeTable", { TableName });
  const { KeySchema, AttributeDefinitions } = Table;
  await stage.aws.call("dynamodb", "DeleteTable", { TableName });
  const empty = { TableName, KeySchema, AttributeDefinitions, BillingMode: "PAY_PER_REQUEST" };
  await stage.aws.call("dynamodb", "CreateTable", empty);
  return true;
}

const large: Readonly<Record<string, Disaster>> = {
  "status table lost": loseTable,
  "CA rotated": (world, site) => restart(world, site, true),
  "API server restarted": (world, site) => restart(world, site, false),
};
const small: Readonly<Record<string, Disaster>> = {
  "ledger deleted": toLedger("delete"),
  "ledger corrupted": toLedger("corrupt"),
};

export const disasterFaults = Object.keys({ ...large, ...small });

/** Whichever has struck least comes next, so that a run has them all. */
function inTurn(name: string, everyMs: number, all: Readonly<Record<string, Disaster>>): Actor {
  return {
    name,
    everyMs,
    act: ({ world, faults }, dice) =>
      withServersUp(async () => {
        const [kind = ""] = Object.keys(all).sort((a, b) => faults.of(a) - faults.of(b));
        const site = dice.pick(world.sites) ?? world.dev;
        if (await all[kind]?.(world, site, dice)) faults.add(kind);
      }),
  };
}

export function disasters({ stage }: World): Actor[] {
  // An update of a node group must not begin while its cluster's server is down, either.
  stage.aws.intercept((call, send) =>
    call.operation === "UpdateNodegroupVersion" ? withServersUp(send) : send(),
  );
  return [inTurn("large disasters", 70_000, large), inTurn("small disasters", 15_000, small)];
}
