import { buffer } from "node:stream/consumers";
import { fieldManagerName } from "../../../shared/contracts/names.ts";
import { diceFor } from "../dice.ts";
import { type Exchange, relay } from "../world/proxy.ts";
import type { Storm } from "../storm.ts";
import { reconcilers, type Site } from "../world/world.ts";
import { kill } from "./kill.ts";
import { spells } from "./spells.ts";

const odds = {
  "429": 0.02,
  "5xx": 0.025,
  reset: 0.008,
  "lost reply": 0.012,
  "cut-off reply": 0.02,
  stall: 0.001,
};
type Fault = keyof typeof odds;

export const apiServerFaults = [...Object.keys(odds), "expired continuation"].map(
  (fault) => `API server: ${fault}`,
);

function refuse({ client }: Exchange, code: number, reason: string): void {
  const status = { kind: "Status", apiVersion: "v1", status: "Failure", code, reason };
  const pause = code === 429 && { "retry-after": "1" };
  client.respond({ ":status": code, "content-type": "application/json", ...pause });
  client.end(JSON.stringify({ ...status, message: "an injected fault" }));
}

/** Breaks requests between the functions and one cluster until the storm is over. */
export function disturbApiServer(storm: Storm, site: Site): void {
  const dice = diceFor(storm.world.seed, `API server of ${site.name}`);
  const next = spells<Fault>(dice, ["5xx", "lost reply", "cut-off reply"]);

  const inflict: Record<Fault, (exchange: Exchange) => void | Promise<void>> = {
    "429": (exchange) => refuse(exchange, 429, "TooManyRequests"),
    "5xx": (exchange) => refuse(exchange, dice.pick([500, 502, 503, 504]) ?? 500, "InternalError"),
    reset: (exchange) => exchange.reset(),
    stall: () => {},
    async "lost reply"(exchange) {
      await exchange.forward();
      exchange.reset();
    },
    /** Ends in good order, so that only the content shows it. A watch ends within its first event. */
    async "cut-off reply"(exchange) {
      const { headers, body } = await exchange.forward();
      exchange.client.respond({ ...headers, "content-length": undefined });
      const isWatch = exchange.url.searchParams.has("watch");
      const bytes = isWatch ? Buffer.from('{"type":"DELETED","object":{') : await buffer(body);
      exchange.client.end(bytes.subarray(0, dice.between(0, bytes.length - 2)));
    },
  };

  /** The worst moment to die: the cluster has changed, and the function does not know. */
  async function killAfterWrite(exchange: Exchange): Promise<void> {
    const manager = exchange.url.searchParams.get("fieldManager");
    await exchange.forward();
    await kill(storm, reconcilers.find((name) => fieldManagerName(name) === manager) ?? "bundle");
    exchange.reset();
  }

  site.proxy.handle = async (exchange) => {
    if (storm.signal.aborted) return relay(exchange);
    const { method, url } = exchange;
    const query = url.searchParams;
    if (query.has("continue") && dice.chance(0.3)) {
      storm.faults.add("API server: expired continuation");
      return refuse(exchange, 410, "Expired");
    }
    // A server may send less than was asked for, and only then is there a continuation.
    if (query.has("limit") && dice.chance(0.5)) query.set("limit", "12");
    const isWrite = method !== "GET" && !query.has("dryRun");
    // Hooks are few, and would otherwise seldom meet a fault.
    const isOfHook = isWrite && url.pathname.includes("/jobs");
    if (isWrite && dice.chance(isOfHook ? 0.15 : 0.006)) return killAfterWrite(exchange);
    const scale = isOfHook ? 5 : isWrite ? 2 : 1;
    const fault = next(method + url.pathname, () => dice.draw(odds, scale));
    if (fault === undefined) return relay(exchange);
    await inflict[fault](exchange);
    storm.faults.add(`API server: ${fault}`);
  };
}
