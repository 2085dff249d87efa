import { Lexer, type Token, walkTokens } from "marked";
import { expect, test } from "vitest";
import { upgradeSection } from "../../../cli/fleet/page/upgrades.ts";
import { reportMarkdown } from "../../../cli/upgrade/check/markdown.ts";
import type { ClusterReadiness } from "../../../cli/upgrade/check/report.ts";
import { reportText } from "../../../cli/upgrade/check/text.ts";
import { fixOf } from "../../../cli/upgrade/check/wording.ts";
import { TrueupError } from "../../../shared/problem.ts";
import { supportOf } from "../../../shared/upgrade/checks/support.ts";
import { offered } from "../../shared/upgrade/offered.ts";
import { viewWith } from "../fleet/page/snapshot.ts";

const now = new Date("2030-04-01T00:00:00Z");

function clusterAt(
  version: string,
  name: string,
  what = "it allows no eviction",
): ClusterReadiness {
  const problem = { code: "budget-blocks-drain", where: "a budget", what, fix: "Loosen it" };
  return {
    ...viewWith(name, { version }),
    label: name,
    target: "1.34",
    verdict: "not-ready",
    support: supportOf({ version }, offered, now),
    findings: [{ ...problem, name: "budget/shop/web", severity: "error", category: "drain" }],
  };
}
const reportOf = (...clusters: ClusterReadiness[]) => ({
  fleet: "test",
  now,
  clusters,
  problems: [],
});

test("a finding that clusters share is shown once, and the cost adds up only what is paid now", () => {
  const lines = reportText(
    reportOf(clusterAt("1.32", "a"), clusterAt("1.32", "b"), clusterAt("1.33", "c")),
  );

  expect(lines.filter((line) => line.includes("budget/shop/web"))).toEqual([
    expect.stringMatching(/ in a, b, c$/),
  ]);
  expect(lines.at(-1)).toBe("3 clusters: 3 not ready. Extended support now costs $730 a month.");
});

test("what a cluster or EKS says stays text, in Markdown and on the page", () => {
  const report = reportOf(clusterAt("1.33", "a", "` <img src=x> [go](//example.com)\n# @all"));
  const types = new Set<Token["type"]>();

  void walkTokens(
    new Lexer().lex(reportMarkdown(report).join("\n")),
    ({ type }) => void types.add(type),
  );

  expect(types).toContain("table");
  expect([...types].filter((type) => type === "html" || type === "link")).toEqual([]);
  expect(upgradeSection({ now, overview: { clusters: [] }, readiness: report })?.text).toContain(
    "&#60;img src=x&#62;",
  );
});

test("an upgrade is said to update an add-on only if it may choose the version", () => {
  const about = { name: "n", code: "c", where: "w", what: "old", fix: "Update it" };
  const fixFor = (category: any) => fixOf({ ...about, severity: "error", category });

  expect(fixFor("add-on-update")).toMatch(/itself, but only if .*`default`/);
  expect(fixFor("node-group-update")).toMatch(/itself$/);
});

test("the Markdown of a large fleet fits a comment, and says that it was cut", () => {
  const clusters = Array.from({ length: 1000 }, (_, index) =>
    clusterAt("1.33", `cluster-${index}`),
  );

  const text = reportMarkdown(reportOf(...clusters)).join("\n");

  expect(text.length).toBeLessThan(65_536);
  expect(text).toMatch(/budget\/shop\/web[^]*Shortened/);
});

test("without a check the page shows when support ends, or why that is not known", () => {
  const clusters = [
    viewWith("old", { version: "1.32" }),
    viewWith("strict", { version: "1.33", supportType: "STANDARD" }),
    viewWith("unlisted", { version: "1.20" }),
  ];
  const denied = new TrueupError({ code: "aws-denied", where: "EKS", what: "denied", fix: "Ask" });
  const textWith = (dates: typeof offered | TrueupError) =>
    upgradeSection({ now, overview: { clusters }, offered: dates })?.text.replace(
      /(<[^>]*>|\s)+/g,
      " ",
    );

  expect(textWith(offered)).toContain(
    "old 1.32 ended 2030-02-01 costs $365 a month, until 2031-02-01 strict 1.33 until 2030-06-01 off: EKS upgrades it unlisted 1.20 unknown unknown",
  );
  expect(textWith(denied)).toMatch(/could not be read EKS : denied/);
});
