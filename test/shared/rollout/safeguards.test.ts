import { describe, expect, test } from "vitest";
import {
  recordApproval,
  recordOverride,
  retryRollout,
  rollBack,
} from "../../../shared/rollout/actions.ts";
import { isAtRest } from "../../../shared/rollout/decide.ts";
import { trimAttempts } from "../../../shared/rollout/expiry.ts";
import type { AlarmFact } from "../../../shared/rollout/facts.ts";
import { pinCluster, unpinCluster } from "../../../shared/rollout/pins.ts";
import { progressOf } from "../../../shared/rollout/progress.ts";
import { asker, fleetAtRest, type World } from "./world.ts";

const hourMs = 3_600_000;
const names = ["dev-1", "prod-1"];
const prod = { id: "prod-1", name: "prod-1" };
const progress = (world: World) => progressOf(world.state, world.facts(), world.now);
const untilSoaking = (world: World) =>
  world.until(() => world.state.rollout.members["dev-1"]?.verdict === "soaking");

function rollingOut(settings: object = {}, version = "2") {
  const world = fleetAtRest(names, settings);
  world.deploy("r2", { app: version });
  return world;
}

test("later waves wait for the approval of a wave whose selector matches no cluster", () => {
  const waves = [
    { name: "dev", clusters: "env=dev" },
    { name: "production", clusters: "env=production", approval: true },
  ];
  const world = rollingOut({ waves });
  world.run(hourMs);

  expect(world.given("r2")).toEqual(["dev-1"]);
  expect(progress(world).warnings).toMatchObject([
    { where: "wave production", what: expect.stringContaining("`env=production` matches no") },
  ]);
  world.state = recordApproval(world.state, undefined, asker(world));
  expect(world.finish().phase).toBe("complete");
});

test("one failed heartbeat check just before a wave does not excuse what the release breaks", () => {
  const world = rollingOut({}, "pull");
  world.tick();
  const dev = world.clusters.get("dev-1")!;
  const { decide } = world;
  world.decide = (state, _, now) => {
    world.decide = decide;
    dev.heartbeat = { ...dev.heartbeat!, state: "silent", doubt: "late" };
    return decide(state, world.facts(), now);
  };

  expect(world.finish()).toMatchObject({ phase: "undone", failures: [{ cluster: "dev-1" }] });
});

describe("restarts", () => {
  function restart(world: World, count: number) {
    world.run(60_000);
    world.clusters.get("dev-1")!.restart = { at: world.now.toISOString(), count };
  }

  test("one makes the soak start again", () => {
    const world = rollingOut();
    untilSoaking(world);
    restart(world, 1);
    const restartedMs = world.now.getTime();
    world.until(() => world.given("r2").length === 2);

    expect(world.now.getTime() - restartedMs).toBeGreaterThan(5 * 60_000);
    expect(world.finish().phase).toBe("complete");
  });

  test("a second one fails the release", () => {
    const world = rollingOut();
    untilSoaking(world);
    restart(world, 1);
    world.until(() => world.state.rollout.members["dev-1"]?.restarted);
    restart(world, 2);

    expect(world.finish()).toMatchObject({
      phase: "undone",
      failures: [{ code: "container-restarted", what: expect.stringContaining("code 1") }],
    });
  });

  test.for([
    [["a", "b"], 1, "complete"],
    [["a", "a"], 1, "complete"],
    [["a", "a"], 2, "undone"],
  ] as const)(
    "in the unchanged workloads %j, the last with a count of %i, leave the release %s",
    ([workloads, count, phase]) => {
      const world = rollingOut();
      untilSoaking(world);
      for (const [index, name] of workloads.entries()) {
        world.run(60_000);
        const object = { group: "apps", kind: "DaemonSet", namespace: "app", name };
        const at = world.now.toISOString();
        const latest = { object, at, count: index ? count : 1, cause: "", changedByRelease: false };
        world.alterUnit = (unit) => ({ ...unit, restarts: [latest] });
        world.until(() => world.state.rollout.members["dev-1"]?.restarted);
      }

      expect(world.finish().phase).toBe(phase);
    },
  );

  test("those of a container that kept restarting before the release do not count", () => {
    const world = fleetAtRest(["dev-1"]);
    restart(world, 40);
    world.deploy("r2", { app: "2" });
    for (let count = 41; count < 60; count += 1) restart(world, count);

    expect(world.state.rollout.waves[0]?.tally).toEqual({ inconclusive: 1 });
  });
});

test.for([
  [60_000, "complete"],
  [5 * 60_000, "undone"],
] as const)("a custom object that is failed for %i ms leaves the release %s", ([ms, phase]) => {
  const world = rollingOut({ deadline: "1h" });
  world.until(() => world.given("r2").length === 1);
  const endMs = world.now.getTime() + ms;
  const object = { group: "operator.tigera.io", kind: "Installation", name: "default" };
  const degraded = { object, state: "failed", cause: "Degraded", changedByRelease: true } as const;
  world.alterUnit = (unit) =>
    world.now.getTime() <= endMs ? { ...unit, objectProblems: [degraded] } : unit;

  expect(world.finish().phase).toBe(phase);
});

test("a cordoned node is no excuse for replicas that the release adds and that never run", () => {
  const world = rollingOut();
  world.until(() => world.given("r2").length === 1);
  world.clusters.get("dev-1")!.web = { state: "progressing", code: "NodeDrain" };

  expect(world.finish().phase).toBe("undone");
});

describe("alarms", () => {
  const withAlarm = (state: AlarmFact["state"] | undefined) => {
    const world = rollingOut({ alarms: ["errors"] });
    for (const each of world.clusters.values())
      each.alarms = state && [{ name: "errors", state, hasFired: false }];
    return world;
  };

  test.for<[AlarmFact["state"] | undefined, string]>([
    ["ALARM", "alarm-firing"],
    ["INSUFFICIENT_DATA", "alarm-without-data"],
    ["missing", "alarm-missing"],
    ["unreadable", "alarm-unreadable"],
    [undefined, "alarm-unreadable"],
  ])("one that is %s never counts as a pass", ([state, code]) => {
    expect(withAlarm(state).finish()).toMatchObject({
      phase: "undone",
      failures: [{ cluster: "dev-1", code, where: "alarm errors" }],
    });
  });

  test("an override lets the release through, in a retry too, and not the next release", () => {
    const world = withAlarm("missing");
    world.finish();
    const override = { of: "alarms", reason: "it is created by this release" } as const;
    world.state = retryRollout(
      recordOverride(world.state, override, [], asker(world)),
      asker(world),
    );

    expect(world.finish().phase).toBe("complete");
    world.deploy("r3", { app: "3" });
    expect(world.finish().phase).toBe("undone");
  });
});

describe("windows", () => {
  const windows = [{ clusters: "env=prod", from: "06:00", to: "07:00" }];

  test("a wave waits for its clusters' window, and says when that opens", () => {
    const world = rollingOut({ windows });
    world.run(hourMs);

    expect(world.given("r2")).toEqual(["dev-1"]);
    expect(progress(world)).toMatchObject({
      summary: expect.stringContaining("opens at 2030-01-01 06:00 UTC"),
      deferrals: [{ name: "prod-1", cause: "window", until: "2030-01-01T06:00:00.000Z" }],
    });
    expect(world.told("awaits-window")).toHaveLength(1);
    world.until(() => world.given("r2").length === 2);
    expect(world.now.toISOString()).toMatch(/T06:0[0-2]/);
  });

  test("a failed release is undone after the window has closed", () => {
    const world = fleetAtRest(["prod-1"], { windows });
    world.now = new Date("2030-01-01T06:55:00Z");
    world.deploy("r2", { app: "stuck" });

    expect(world.finish().phase).toBe("undone");
    expect(world.now.toISOString()).toMatch(/T07:/);
    expect(world.clusters.get("prod-1")?.applied).toBe("r1");
  });

  test("a cluster that was down gets the good release in its next window, not when it returns", () => {
    const world = fleetAtRest(names, { windows });
    const cluster = world.clusters.get("prod-1")!;
    cluster.down = true;
    world.now = new Date("2030-01-01T06:00:00Z");
    world.deploy("r2", { app: "2" });
    expect(world.finish().phase).toBe("complete");
    world.run(hourMs);
    cluster.down = false;
    world.run(hourMs);

    expect(cluster.applied).toBe("r1");
    expect(progress(world).deferrals).toMatchObject([{ until: "2030-01-02T06:00:00.000Z" }]);
    world.now = new Date("2030-01-02T06:00:00Z");
    world.run(120_000);
    expect([cluster.applied, isAtRest(world.state)]).toEqual(["r2", true]);
  });

  test("no wave waits for absent clusters, even if their windows never overlap", () => {
    const others = [...windows, { clusters: "env=test", from: "09:00", to: "10:00" }];
    const world = fleetAtRest([...names, "test-1"], { windows: others });
    world.clusters.get("prod-1")!.down = true;
    world.clusters.get("test-1")!.suspended = "app";
    world.deploy("r2", { app: "2" });

    expect(world.finish().phase).toBe("complete");
    expect(world.given("r2")).toEqual(["dev-1"]);
  });

  /** `prod-1` is back, and still has `r1`, after it was down while these releases became good. */
  function leftBehind(...releases: string[]) {
    const world = fleetAtRest(names, { windows });
    world.clusters.get("prod-1")!.down = true;
    for (const release of releases) {
      world.deploy(release, { app: release });
      world.finish();
    }
    world.clusters.get("prod-1")!.down = false;
    world.run(600_000);
    return world;
  }

  test("a rollback does not take a cluster that is further behind forward outside its window", () => {
    const world = leftBehind("r2", "r3");
    world.state = rollBack(world.state, undefined, world.facts(), asker(world));
    world.run(600_000);

    expect([world.given("r1"), world.given("r2")]).toEqual([["prod-1"], ["dev-1"]]);
    world.until(() => world.given("r2").length === 2);
    expect(world.now.toISOString()).toMatch(/T06:0/);
  });

  test("an override for one release does not deliver an earlier one", () => {
    const world = leftBehind("r2");
    world.deploy("r3", { app: "pull" });
    world.state = recordOverride(world.state, { of: "windows", reason: "x" }, [], asker(world));

    expect(world.finish().phase).toBe("undone");
    expect(world.given("r1")).toEqual(["prod-1"]);
  });

  test("a freeze that is deployed meanwhile holds a running rollout without restarting it", () => {
    const world = rollingOut();
    untilSoaking(world);
    const { tag } = world.state.rollout;
    world.deploy("r2", { app: "2" }, { freezes: [{ from: "2030-01-01", to: "2030-01-03" }] });
    world.run(hourMs);

    expect(world.state.rollout).toMatchObject({ tag, waitsFor: "window" });
    const override = { of: "windows", reason: "hot-fix" } as const;
    world.state = recordOverride(world.state, override, [prod], asker(world));
    expect(world.finish().phase).toBe("complete");
    expect(world.told("overridden")).toEqual([expect.stringMatching(/in prod-1: hot-fix$/)]);
  });
});

describe("pins", () => {
  function pin(world: World, cluster = prod) {
    const until = new Date(world.now.getTime() + 2 * hourMs);
    world.state = pinCluster(world.state, cluster, { reason: "demo", until }, asker(world));
  }

  test("a pinned cluster sits out releases and rollbacks, and follows when the pin expires", () => {
    const world = fleetAtRest(names);
    pin(world);
    for (const count of [2, 3]) {
      world.deploy(`r${count}`, { app: String(count) });
      expect(world.finish().phase).toBe("complete");
    }
    world.state = rollBack(world.state, undefined, world.facts(), asker(world));
    world.run(120_000);

    expect([world.given("r1"), world.given("r2")]).toEqual([["prod-1"], ["dev-1"]]);
    expect(progress(world)).toMatchObject({ rollingBack: [], deferrals: [{ cause: "pin" }] });
    world.run(2 * hourMs);
    expect([world.clusters.get("prod-1")?.applied, isAtRest(world.state)]).toEqual(["r2", true]);
  });

  test("its release is kept however many deploys follow", () => {
    const world = fleetAtRest(names);
    pin(world);
    for (let count = 2; count < 30; count += 1)
      world.deploy(`r${count}`, { app: String(count) }, { enabled: false });

    expect(trimAttempts(world.state).attempts.at(-1)?.release).toBe("r1");
  });

  test("a cluster that is pinned while it tries a release is judged again when unpinned", () => {
    const world = fleetAtRest(["prod-1"]);
    world.deploy("r2", { app: "stuck" });
    world.until(() => world.given("r2").length === 1);
    pin(world);
    world.run(5 * 60_000);
    expect(world.state.good.release).toBe("r1");

    world.state = unpinCluster(world.state, prod, asker(world));
    expect(world.finish().phase).toBe("undone");
  });
});
