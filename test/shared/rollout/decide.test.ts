import { describe, expect, test } from "vitest";
import {
  recordApproval,
  retryRollout,
  rollBack,
  skipClusters,
  skipStep,
} from "../../../shared/rollout/actions.ts";
import { decideRollout, isAtRest } from "../../../shared/rollout/decide.ts";
import { trimAttempts } from "../../../shared/rollout/expiry.ts";
import { progressOf } from "../../../shared/rollout/progress.ts";
import { placementOf } from "../../../shared/rollout/state.ts";
import { asker, createWorld, fleetAtRest, type World } from "./world.ts";

const minute = 60_000;
const five = ["dev-1", "prod-1", "prod-2", "prod-3", "staging-1"];
const byEnv = {
  waves: [
    { name: "dev", clusters: "env=dev" },
    { name: "staging", clusters: "env=staging" },
  ],
};
const gated = { waves: [byEnv.waves[0], { name: "prod", clusters: "env=prod", approval: true }] };

const cluster = (world: World, name: string) => world.clusters.get(name)!;
const verdictOn = (world: World, name: string) => world.state.rollout.members[name]?.verdict;
const refusal = (code: string) =>
  expect.objectContaining({ problems: [expect.objectContaining({ code })] });
const requestRollback = (world: World, to?: string) =>
  void (world.state = rollBack(world.state, to, world.facts(), asker(world)));

describe("waves", () => {
  test("with none configured, one cluster goes first and soaks for five minutes", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });

    world.until(() => verdictOn(world, "dev-1") === "soaking");
    world.run(5 * minute);
    expect(world.given("r2")).toEqual(["dev-1"]);
    world.run(minute + 30_000);
    expect(world.given("r2")).toEqual(five);
    expect(world.state.good.release).toBe("r1");
    expect(world.finish().phase).toBe("complete");
    expect(world.state).toMatchObject({ good: { release: "r2" }, placements: {} });
    expect(world.tick()).toMatchObject({ passRequests: [], recheckMs: undefined });
  });

  test("they take clusters by selector, count and percentage, and the rest come last", () => {
    const waves = [
      { name: "dev", clusters: "env=dev" },
      { name: "two", clusters: "env=prod", count: 2 },
      { name: "third", clusters: "env=prod", percent: 34 },
    ];
    const world = fleetAtRest(
      ["dev-1", "dev-2", ..."abcdefgh".split("").map((each) => `prod-${each}`)],
      { waves },
    );
    world.deploy("r2", { app: "2" });
    const forecast = progressOf(world.state, world.facts(), world.now).waves.map(
      ({ counts }) => counts.expected,
    );

    expect(world.finish().waves.map(({ tally }) => tally?.passed)).toEqual([2, 2, 3, 3]);
    expect(forecast).toEqual([2, 2, 3, 3]);
  });

  test("turned off, every cluster gets the release at once", () => {
    const world = fleetAtRest(five, { enabled: false });
    world.deploy("r2", { app: "stuck" });

    expect(world.given("r2")).toEqual(five);
    expect(isAtRest(world.state)).toBe(true);
  });

  test("a release that changes no cluster is good without a soak", () => {
    const world = fleetAtRest(five, gated);
    world.deploy("r2", { app: "1", unused: "1" });
    world.tick();

    expect(world.state.good.release).toBe("r2");
  });

  test("a wave that needs approval is not taken for empty while a search fails", () => {
    const world = fleetAtRest(["dev-1"], gated);
    world.search = "partial";
    world.deploy("r2", { app: "2" });
    world.run(30 * minute);

    world.add("prod-1");
    world.search = "complete";
    world.run(30 * minute);

    expect(world.given("r2")).toEqual(["dev-1"]);
    expect(world.told("awaits-approval")).toEqual([expect.stringContaining("a search fails")]);
    world.state = recordApproval(world.state, undefined, asker(world));
    expect(world.finish().phase).toBe("complete");
  });

  test("a wave that a failing search may hide is not passed over at once, nor waited for for ever", () => {
    const [found, lost] = [true, false].map((isFound) => {
      const world = fleetAtRest(["prod-1"], byEnv);
      world.search = "partial";
      world.deploy("r2", { app: "2" });
      world.run(3 * minute);
      expect(world.given("r2")).toEqual([]);
      if (isFound) {
        world.add("dev-1");
        world.search = "complete";
      }
      world.until(() => world.given("r2").length > 0);
      return world.given("r2");
    });

    expect([found, lost]).toEqual([["dev-1"], ["prod-1"]]);
  });

  test.for([
    { search: "complete", names: ["dev-1"] },
    { search: "partial", names: ["dev-1", "prod-1"] },
  ] as const)(
    "after a $search search that found $names, a change to dev alone needs no approval",
    ({ search, names }) => {
      const world = fleetAtRest(names, gated, { app: "1", tools: "1" });
      cluster(world, "dev-1").bundles.push("tools");
      world.search = search;
      world.deploy("r2", { app: "1", tools: "2" });

      expect(world.finish().phase).toBe("complete");
    },
  );

  test("a wave that needs approval waits for it, and the approval holds for one attempt", () => {
    const world = fleetAtRest(five, gated);
    world.deploy("r2", { app: "2" });
    world.run(120 * minute);
    expect(world.given("r2")).toEqual(["dev-1"]);
    expect(world.told("awaits-approval")).toHaveLength(1);
    expect(() => skipStep(world.state, world.facts(), asker(world))).toThrow(
      refusal("nothing-to-skip"),
    );

    world.state = recordApproval(world.state, undefined, asker(world));
    world.deploy("r3", { app: "3" });
    expect(() => recordApproval(world.state, undefined, asker(world))).toThrow(
      refusal("nothing-to-approve"),
    );
    world.run(60 * minute);
    expect(world.given("r3")).toEqual(["dev-1"]);
    world.state = recordApproval(world.state, "prod", asker(world));
    expect(world.finish().phase).toBe("complete");
  });

  test("a relapse starts the soak again, and a cluster that keeps relapsing fails", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");

    world.until(() => {
      cluster(world, "dev-1").ailing = verdictOn(world, "dev-1") === "soaking" ? "app" : undefined;
      expect(world.given("r2").length).toBeLessThan(2);
      return world.state.rollout.phase !== "running";
    });
    expect(world.state.rollout.phase).toBe("undone");
  });

  test("a heartbeat that was missed between two decisions starts the soak again", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    world.run(4 * minute);
    const dev = cluster(world, "dev-1");
    dev.heartbeat = { ...dev.heartbeat!, since: world.now.toISOString() };

    world.run(5 * minute);
    expect(world.given("r2")).toEqual(["dev-1"]);
    expect(world.finish().phase).toBe("complete");
  });

  test("no soak ends on old news", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    const after = (ms: number) =>
      decideRollout(world.state, world.facts(), new Date(world.now.getTime() + ms));

    expect(after(10 * minute).passRequests).toMatchObject([{ cluster: "dev-1" }]);
    expect(after(10 * minute).state.rollout.members["dev-1"]?.verdict).toBe("soaking");
    expect(after(60 * minute).state.rollout.failures).toMatchObject([{ code: "no-report" }]);
  });
});

describe("who goes first", () => {
  test.for([
    { was: "down", change: { down: true } },
    { was: "suspended", change: { suspended: "app" } },
    { was: "unhealthy", change: { ailing: "app" } },
    { was: "silent", change: { silent: true } },
  ])("a first wave that was $was is no pass: one cluster of the next stands in", ({ change }) => {
    const world = fleetAtRest(five, { waves: [byEnv.waves[0]] });
    Object.assign(cluster(world, "dev-1"), change);
    world.deploy("r2", { app: "2" });

    expect(world.finish().phase).toBe("complete");
    expect(world.told("opened").slice(-2)).toEqual([
      "wave rest opened at first only for prod-1",
      "wave rest opened for prod-2, prod-3, staging-1",
    ]);
    expect(world.given("r2")).toEqual(five);
  });

  test("a wave by count takes a well cluster that the release changes", () => {
    const world = fleetAtRest(five);
    cluster(world, "dev-1").bundles = [];
    cluster(world, "prod-1").ailing = "app";
    world.deploy("r2", { app: "crash" });

    expect(world.finish().failures).toMatchObject([{ cluster: "prod-2" }]);
  });

  test("a bundle that the first wave does not have is tried in one cluster too", () => {
    const world = fleetAtRest(five, byEnv, { app: "1", edge: "1" });
    for (const name of ["prod-1", "prod-2", "prod-3"]) cluster(world, name).bundles.push("edge");
    world.deploy("r2", { app: "2", edge: "crash" });

    expect(Object.keys(world.finish().members)).toEqual(["dev-1", "staging-1", "prod-1"]);
    expect(world.given("r1")).toEqual(five);
  });

  test("where every cluster is unwell, the release goes on in steps that double", () => {
    const world = fleetAtRest("abcdefghij".split(""));
    for (const each of world.clusters.values()) each.ailing = "app";
    world.deploy("r2", { app: "2" });
    const sizes = new Set<number>();
    world.until(
      () => sizes.add(world.given("r2").length) && world.state.rollout.phase !== "running",
    );

    expect([...sizes]).toEqual([0, 1, 2, 4, 8, 10]);
    expect(world.state.rollout.waves.map(({ tally }) => tally)).toEqual([
      { inconclusive: 1 },
      { inconclusive: 9 },
    ]);
  });

  test("a cluster that the release cures counts as a pass", () => {
    const world = fleetAtRest(five, {}, { app: "stuck" });
    world.deploy("r2", { app: "2" });

    expect(world.finish().waves.map(({ tally }) => tally)).toEqual([{ passed: 1 }, { passed: 4 }]);
  });

  test("with nobody to try it, a release waits, halts, and is never made good unasked", () => {
    const world = fleetAtRest(five);
    for (const each of world.clusters.values()) each.suspended = "app";
    world.deploy("r2", { app: "2" });

    expect(world.finish()).toMatchObject({ phase: "halted", failures: [{ code: "no-witness" }] });
    expect(world.given("r2")).toEqual([]);
    world.state = skipStep(world.state, world.facts(), asker(world));
    expect(world.finish().phase).toBe("complete");
  });

  test("a cluster that comes back while the rollout waits for one tries the release", () => {
    const world = fleetAtRest(five);
    for (const each of world.clusters.values()) each.suspended = "app";
    world.deploy("r2", { app: "crash" });
    world.until(() => world.state.rollout.waitsFor === "canary");
    for (const each of world.clusters.values()) each.suspended = undefined;

    expect(Object.keys(world.finish().members)).toEqual(["dev-1"]);
  });

  test("a cluster that is deleted on trial fails nothing and proves nothing", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    cluster(world, "dev-1").membership = "deleted";

    expect(world.finish().phase).toBe("complete");
    expect(world.told("opened")).toContain("wave rest opened at first only for prod-1");
  });

  test("a lost table is not an empty fleet", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.search = "none";
    world.run(60 * minute);
    expect(world.given("r2")).toEqual([]);

    for (const each of world.clusters.values())
      Object.assign(each, { status: undefined, heartbeat: undefined });
    world.search = "complete";
    expect(world.finish().waves.map(({ tally }) => tally?.passed)).toEqual([1, 4]);
  });
});

describe("failure", () => {
  test.for([
    { version: "stuck", code: "object-progressing", minutes: [15, 18] },
    { version: "crash", code: "object-failed", minutes: [0, 3] },
    { version: "invalid", code: "object-blocked", minutes: [0, 3] },
    { version: "mute", code: "nodes-silent", minutes: [0, 3] },
  ])(
    "$code halts it after $minutes.0 minutes and is undone",
    ({ version, code, minutes: [least, most] }) => {
      const world = fleetAtRest(five, byEnv);
      world.deploy("r2", { app: version });
      const { tag, sequence } = world.state.rollout;
      world.until(() => world.state.rollout.phase === "undone");

      const { failures, startedAt, endedAt } = world.state.rollout;
      expect(failures).toMatchObject([{ cluster: "dev-1", code }]);
      expect(Date.parse(endedAt!) - Date.parse(startedAt)).toSatisfy(
        (ms) => ms >= least! * minute && ms <= most! * minute,
      );
      expect(world.state.placements).toEqual({
        "dev-1": expect.objectContaining({
          release: "r1",
          tried: [tag],
          rollingBack: expect.anything(),
        }),
      });
      world.finish();
      expect(world.state.placements["dev-1"]).toEqual({
        ...world.state.good,
        sequence: expect.any(Number),
      });
      expect(world.state.placements["dev-1"]!.sequence).toBeGreaterThan(sequence);
      expect(isAtRest(world.state)).toBe(true);
    },
  );

  test("an object that the release did not change counts if it was well before", () => {
    const world = fleetAtRest(five, byEnv);
    world.deploy("r2", { app: "2" });
    world.until(() => world.given("r2").includes("staging-1"));
    cluster(world, "dev-1").ailing = "app";

    expect(world.finish().failures).toMatchObject([
      { cluster: "dev-1", where: expect.stringContaining("old") },
    ]);
    expect(world.given("r1")).toEqual(five);
  });

  test.for([
    { broken: 1, phase: "complete" },
    { broken: 2, phase: "undone" },
  ])(
    "with a tolerance of a quarter, $broken of four failing leaves it $phase",
    ({ broken, phase }) => {
      const world = fleetAtRest(five, { tolerancePercent: 25 });
      world.deploy("r2", { app: "2" });
      for (const name of ["prod-1", "prod-2"].slice(0, broken)) {
        world.until(() => verdictOn(world, name) === "soaking");
        cluster(world, name).silent = true;
        world.until(() => verdictOn(world, name) !== "soaking");
        cluster(world, "prod-3").ailing = broken > 1 ? "app" : undefined;
      }

      expect(world.finish().phase).toBe(phase);
      expect(world.told("tolerated")).toEqual([
        "prod-1 failed, which is within the wave's tolerance",
      ]);
    },
  );

  test("a fleet of one cluster is watched and returned too", () => {
    const world = fleetAtRest(["only"]);
    world.deploy("r2", { app: "crash" });

    expect(world.finish().phase).toBe("undone");
    expect(cluster(world, "only").applied).toBe("r1");
  });

  test("the very first release goes in waves, and stays where it failed until a fix comes", () => {
    const world = createWorld();
    for (const name of five) world.add(name);
    world.deploy("r1", { app: "crash" });

    expect(world.finish().phase).toBe("halted");
    expect([...world.clusters.values()].flatMap(({ applied }) => applied ?? [])).toEqual(["r1"]);
    expect(() => requestRollback(world)).toThrow(refusal("nothing-to-roll-back"));
    world.deploy("r2", { app: "2" });
    expect(world.finish().phase).toBe("complete");
    expect(world.given("r2")).toEqual(five);
  });

  test("the same bundles are not tried again, under any id, until someone asks", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "crash" });
    world.finish();
    world.deploy("r2", { app: "crash" });
    expect(world.state.attempts).toHaveLength(2);
    world.deploy("r1", { app: "1" });
    world.finish();
    world.deploy("r3", { app: "crash" });

    expect(world.finish()).toMatchObject({ members: {}, failures: [{ code: "rejected-before" }] });
    world.state = retryRollout(world.state, asker(world));
    expect(world.finish().failures).toMatchObject([{ cluster: "dev-1" }]);
  });

  test("with onFailure: halt the release stays, and skipping the cluster goes on from there", () => {
    const world = fleetAtRest(five, { onFailure: "halt" });
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    cluster(world, "dev-1").down = true;
    expect(world.finish().phase).toBe("halted");
    expect(world.given("r2")).toEqual(["dev-1"]);

    world.state = skipClusters(world.state, [{ id: "dev-1", name: "dev-1" }], asker(world));
    expect(world.finish().phase).toBe("complete");
    expect(world.told("opened")).toContain("wave rest opened at first only for prod-1");
  });

  test("a cluster that is down goes back before it takes a newer release", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    cluster(world, "dev-1").down = true;
    world.finish();
    world.deploy("r3", { app: "3" });
    expect(world.finish().phase).toBe("complete");
    expect(placementOf(world.state, "dev-1")).toMatchObject({ release: "r1", rollingBack: {} });

    cluster(world, "dev-1").down = false;
    const seen = new Set<string | undefined>();
    world.until(() => seen.add(cluster(world, "dev-1").applied).has("r3"));
    expect([...seen]).toEqual(["r2", "r1", "r3"]);
  });

  test("a cluster that cannot finish rolling back is reported once, and can get a fix", () => {
    const world = fleetAtRest(["only"], {}, { app: "1", other: "1" });
    cluster(world, "only").bundles.push("other");
    world.deploy("r2", { app: "crash", other: "1" });
    world.until(() => world.state.rollout.phase === "undone");
    cluster(world, "only").suspended = "other";
    world.run(60 * minute);
    expect(world.told("return-stuck")).toEqual(["only cannot finish rolling back"]);

    world.deploy("r1", { app: "1", other: "1" });
    world.finish();
    expect(
      world.state.placements.only?.rollingBack,
      "a revert does not end the undoing",
    ).toBeDefined();
    world.deploy("r3", { app: "3", other: "1" });
    world.finish();
    expect(cluster(world, "only").applied).toBe("r3");
  });
});

describe("one release after another", () => {
  test("a new cluster gets the good release, and the new one with a later wave", () => {
    const world = fleetAtRest(five, byEnv);
    world.deploy("r2", { app: "2" });
    world.until(() => verdictOn(world, "dev-1") === "soaking");
    const joined = world.add("dev-2");

    world.until(() => joined.applied);
    expect(joined.applied).toBe("r1");
    world.until(() => joined.applied === "r2");
    expect(world.state.rollout.members["dev-2"]?.wave).toBe(2);
  });

  test("a newer release starts from the first wave, and its failure undoes both", () => {
    const world = fleetAtRest(five, byEnv);
    world.deploy("r2", { app: "2" });
    world.until(() => world.given("r2").includes("staging-1"));
    const first = world.state.rollout.tag;
    world.deploy("r3", { app: "crash" });
    world.until(() => world.state.rollout.phase === "undone");

    expect(world.state.placements).toMatchObject({
      "dev-1": { release: "r1", tried: [first, world.state.rollout.tag] },
      "staging-1": { release: "r1", tried: [first] },
    });
    expect(world.state.attempts.map(({ outcome }) => outcome)).toEqual([
      "failed",
      "superseded",
      "good",
    ]);
  });

  test("harm from a superseded release is not taken for how the cluster always was", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "stuck" });
    world.run(5 * minute);
    world.deploy("r3", { app: "stuck-still" });

    expect(Object.keys(world.finish().members)).toEqual(["dev-1"]);
    expect(world.state.rollout.phase).toBe("undone");
  });

  test("deploying the good release again undoes the one in flight", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "stuck" });
    world.run(5 * minute);
    const { tag } = world.state.rollout;
    world.deploy("r1", { app: "1" });

    expect(world.state.placements["dev-1"]).toMatchObject({
      release: "r1",
      tried: [tag],
      rollingBack: {},
    });
    expect(world.finish().phase).toBe("complete");
  });

  test("a second attempt at a release does not undo what its first attempt created", () => {
    const world = fleetAtRest(five, { enabled: false });
    const { tag } = world.state.good;
    world.deploy("r2", { app: "2" });
    world.deploy("r1", { app: "1" });
    requestRollback(world);

    expect(world.given("r2")).toEqual(five);
    expect(world.state.placements["dev-1"]?.tried).toEqual([world.state.rollout.tag]);
    expect(world.state.rollout.tag).not.toBe(tag);
  });
});

describe("a rollback", () => {
  function afterThree() {
    const world = fleetAtRest(five, { enabled: false });
    world.deploy("bbbb", { app: "2" });
    world.deploy("cccc", { app: "3" });
    world.finish();
    return world;
  }

  test("takes every cluster to the good release before, and an unchanged deploy leaves it there", () => {
    const world = afterThree();
    requestRollback(world);
    world.deploy("cccc", { app: "3" });
    world.deploy("same-bundles", { app: "3" });
    world.finish();

    expect(world.given("bbbb")).toEqual(five);
    expect(world.state.placements).toEqual({});
    expect(world.state.events.find(({ kind }) => kind === "rolled-back")?.by).toBe(asker(world).by);
    world.deploy("dddd", { app: "4" });
    expect(world.given("dddd")).toEqual(five);
  });

  test("during a rollout, touches only the clusters that it has reached", () => {
    const world = fleetAtRest(five);
    world.deploy("r2", { app: "2" });
    world.run(3 * minute);
    const { good } = world.state;
    requestRollback(world);

    expect(world.state).toMatchObject({ good, rollout: { phase: "rolled-back" } });
    expect(Object.keys(world.state.placements)).toEqual(["dev-1"]);
  });

  test("goes no further back unless told where, and only to a release that is good", () => {
    const world = afterThree();
    requestRollback(world, "bbbb");

    expect(() => requestRollback(world)).toThrow(refusal("nothing-to-roll-back"));
    expect(() => requestRollback(world, "bbbb")).toThrow(refusal("nothing-to-roll-back"));
    expect(() => requestRollback(world, "cccc")).toThrow(refusal("release-not-good"));
    expect(() => requestRollback(world, "")).toThrow(refusal("unknown-release"));
  });

  test("is refused while the fleet's clusters are not known", () => {
    const world = afterThree();
    world.search = "none";

    expect(() => requestRollback(world)).toThrow(refusal("not-searched"));
  });

  test("keeps its target, and the good release, however many releases fail after them", () => {
    const world = afterThree();
    for (let count = 0; count < 25; count += 1) {
      world.deploy(`bad${count}`, { app: `crash-${count}` }, { enabled: true });
      world.finish();
    }
    const kept = trimAttempts(world.state).attempts.map(({ release }) => release);

    expect(kept).toHaveLength(22);
    expect(kept.slice(-3)).toEqual(["bad5", "cccc", "bbbb"]);
  });
});
