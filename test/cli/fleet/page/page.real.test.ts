import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { renderPage, type Snapshot } from "../../../../cli/fleet/page/page.ts";
import { checkout } from "../../../../scripts/ensure-built.ts";
import { chromiumPath, launchChromium } from "../../../support/browser.ts";
import {
  bundleWith,
  everyKindSnapshot,
  largeSnapshot,
  minutesAgo,
  passWith,
  snapshotOf,
  takenAt,
  viewWith,
} from "./snapshot.ts";

if (chromiumPath === undefined) {
  console.warn("The status page's tests are skipped: install chromium, or set TRUEUP_CHROMIUM.");
}

describe.skipIf(chromiumPath === undefined)("the status page in Chromium", () => {
  let browser: Browser;
  let folder: string;
  beforeAll(async () => {
    browser = await launchChromium();
    folder = mkdtempSync(join(tmpdir(), "trueup-page-"));
    return async () => {
      await browser.close();
      rmSync(folder, { recursive: true });
    };
  });

  async function open(
    snapshot: Snapshot,
    { time = takenAt, ...options }: BrowserContextOptions & { time?: Date } = {},
  ) {
    const built = (name: string) => readFileSync(join(checkout, "dist/cli", name), "utf8");
    const file = join(folder, "status.html");
    writeFileSync(
      file,
      renderPage(snapshot, { script: built("page.js"), style: built("page.css") }),
    );
    const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
    onTestFinished(() => page.close());
    const complaints: string[] = [];
    const requests: string[] = [];
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.message));
    page.on("request", (request) => requests.push(request.url()));
    if (options.javaScriptEnabled !== false) await page.clock.install({ time });
    await page.goto(pathToFileURL(file).href);
    return { page, complaints, requests };
  }

  const shown = (page: Page) => page.locator("#clusters tbody:not([hidden]) th").allTextContents();
  const markAt = (page: Page, cluster: string, column: string) =>
    page
      .locator(`tbody[data-find^="${cluster} "] .cell .mark[title^="${column}:"]`)
      .getAttribute("title");

  test("500 clusters load nothing, put the worst first, and are narrowed by words, state and column", async () => {
    const { page, complaints, requests } = await open(largeSnapshot(500));

    expect((await shown(page)).slice(0, 3)).toEqual(["dev-8", "dev-107", "dev-221"]);
    expect(await page.locator("#tones b").allTextContents()).toEqual(["15", "10", "5", "5", "465"]);
    expect(await page.locator("#problems li").first().innerText()).toMatch(
      /webhook-denied\s+10 clusters: [^]*Change the manifest or the policy/,
    );

    await page.keyboard.press("/");
    await page.keyboard.type("WEBHOOK us-west-2");
    expect(await shown(page)).toEqual([]);
    expect(await page.getByText("No cluster matches.").isVisible()).toBe(true);
    await page.fill("#find", "webhook eu-west-1");
    expect(await shown(page)).toEqual(["dev-8", "dev-308", "prod-108", "prod-408", "staging-208"]);
    await page.fill("#find", "");
    await page.click("#tones .paused");
    expect(await page.textContent("#shown")).toBe("5 of 500");
    await page.click("#tones .paused");
    await page.click("thead button:text-is('ingress')");
    expect(await page.textContent("#shown")).toBe("20 of 500");

    await page.click("#clusters tbody button:text-is('dev-8')");
    expect(await page.locator(".detail:not([hidden])").innerText()).toContain("must be internal");
    expect([complaints, requests]).toEqual([[], [page.url()]]);
  });

  test("with every kind and an upgrade, no heading is cut off, and a phone shows a cluster's fix", async () => {
    const { page } = await open(everyKindSnapshot(100));

    const cutOff = await page.evaluate(`[...document.querySelectorAll("#clusters thead button")]
      .filter((each) => each.scrollHeight > each.clientHeight).map((each) => each.innerText)`);
    expect(cutOff).toEqual([]);
    expect(await markAt(page, "prod-0", "addon/vpc-cni")).toBe("addon/vpc-cni: in-sync");
    expect(await page.textContent("#upgrade tbody tr")).toContain("soaking");

    await page.setViewportSize({ width: 390, height: 800 });
    await page.click("#clusters tbody button");
    const { x, width } = (await page.locator(".detail:not([hidden]) .fix").boundingBox())!;
    expect(x + width).toBeLessThanOrEqual(390);
  });

  test("what a stale or lost cluster last reported is not shown as in sync", async () => {
    const { page } = await open(largeSnapshot(60));

    expect(await markAt(page, "prod-0", "baseline")).toBe("baseline: in-sync");
    expect(await markAt(page, "prod-33", "baseline")).toBe("baseline: unknown");
    expect(await markAt(page, "prod-45", "baseline")).toBe("baseline: stale");
    expect(await markAt(page, "prod-21", "shop")).toBe("shop: unhealthy");
  });

  test("the version table has one row for clusters that are alike, and marks stragglers", async () => {
    const running = (name: string, kubernetes: string, version: string, more = {}) => {
      const chart = { name: "nginx", version, appVersion: "<b>2" };
      const units = [bundleWith("ingress", { chart, ...more }), bundleWith("baseline")];
      const functions = [passWith("bundle", "in-sync", { units })];
      return viewWith(name, { version: kubernetes, functions });
    };
    const { page } = await open(
      snapshotOf([
        running("dev", "1.34", "4.10.0"),
        running("staging", "1.34", "4.10.0"),
        running("prod", "1.33", "4.9.0"),
        running("stuck", "1.34", "4.11.0", { sync: "blocked" }),
        viewWith("bare"),
      ]),
    );

    const rows = await page.locator("#versions tr").all();
    expect(await Promise.all(rows.map((row) => row.locator("th, td").allInnerTexts()))).toEqual([
      ["Clusters", "Kubernetes", "ingress"],
      ["dev, staging", "1.34", "4.10.0 (app <b>2)"],
      ["prod", "1.33, behind", "4.9.0 (app <b>2), behind"],
      ["stuck", "1.34", "4.11.0 (app <b>2), not confirmed"],
      ["bare", "1.34", "-"],
    ]);
    expect(await page.locator("#versions td:has(.busy)").count()).toBe(3);
  });

  test("names and messages stay text, wherever they are shown", async () => {
    const odd = `"'><img src=x onerror="document.title='ran'"></script>&amp;\`<b>\``;
    const problem = { code: odd, where: odd, what: odd, fix: odd };
    const units = [bundleWith(odd)];
    const functions = [passWith("bundle", "blocked", { problems: [problem], units })];
    const snapshot = snapshotOf([viewWith(odd, { state: "blocked", functions })]);
    const waves = [
      {
        name: odd,
        state: "failed",
        counts: {},
        clusters: [{ name: odd, note: odd, state: "failed" }],
      },
    ];
    const { page, complaints } = await open({
      ...snapshot,
      overview: {
        ...snapshot.overview,
        suspensions: [{ reason: odd, by: odd, at: minutesAgo(1) }],
      },
      rollout: {
        ...largeSnapshot(60).rollout!,
        summary: odd,
        failures: [problem],
        waves: waves as any,
      },
      records: [{ type: "suspension", at: minutesAgo(1), reason: odd, by: odd, cluster: odd }],
    });

    expect(await shown(page)).toEqual([odd]);
    expect(await page.getAttribute("td.cell .mark", "title")).toBe(`${odd}: in-sync`);
    expect(await page.textContent("#changes li")).toContain(odd);
    expect(await page.locator("img, [onerror], code b").count()).toBe(0);
    expect(complaints).toEqual([]);
  });

  test("its policy stops a script that is not its own", async () => {
    const { page } = await open(snapshotOf([]));

    await expect(page.addScriptTag({ content: "document.title = 'ran'" })).rejects.toThrow(
      /Content Security Policy/,
    );
  });

  test("a page that is opened a day later, or left open, says that it is old", async () => {
    const snapshot = snapshotOf([viewWith("one")]);
    const checked = "#clusters td.dim > time";
    const { page: late } = await open(snapshot, { time: new Date("2030-01-02T12:00:00Z") });
    expect(await late.innerText("#outdated")).toContain("This snapshot was taken 24h ago.");
    expect([await late.isVisible("#outdated"), await late.innerText(checked)]).toEqual([
      true,
      "24h ago",
    ]);

    const { page } = await open(snapshot);
    expect([await page.isVisible("#outdated"), await page.innerText(checked)]).toEqual([
      false,
      "3m ago",
    ]);
    await page.clock.fastForward("20:00");
    expect([await page.isVisible("#outdated"), await page.title()]).toEqual([
      true,
      expect.stringMatching(/^Outdated/),
    ]);
  });

  test("without its script it gives dates and no ages", async () => {
    const { page } = await open(snapshotOf([viewWith("one")]), { javaScriptEnabled: false });

    expect(await page.isVisible("#outdated")).toBe(true);
    expect(await page.innerText("body")).toMatch(/taken 2030-01-01 12:00 UTC[^]*one[^]*in-sync/);
    expect(await page.innerText("body")).not.toContain(" ago");
  });

  test.for(["light", "dark"] as const)(
    "in %s, text has contrast and each state a shape of its own",
    async (colorScheme) => {
      const { page } = await open(largeSnapshot(100), {
        colorScheme,
        viewport: { width: 390, height: 800 },
      });

      const { paper, inks, shapes, overflow } = await page.evaluate<any>(`({
        paper: getComputedStyle(document.querySelector(".card")).backgroundColor,
        inks: [...document.querySelectorAll("#tones b, h1, .dim")].map((each) => getComputedStyle(each).color),
        shapes: [...document.querySelectorAll("#tones .mark")].map((each) => {
          const { clipPath, content, borderRadius } = getComputedStyle(each, "::before");
          return clipPath + content + borderRadius;
        }),
        overflow: document.documentElement.scrollWidth - innerWidth,
      })`);

      expect(luminance(paper) > 0.5).toBe(colorScheme === "light");
      expect(Math.min(...inks.map((ink: string) => contrast(ink, paper)))).toBeGreaterThan(4.5);
      expect([new Set(shapes).size, overflow]).toEqual([5, 0]);
    },
  );
});

/** As WCAG 2 defines these two. */
function luminance(colour: string) {
  const [red, green, blue] = colour.match(/\d+/g)!.map((text) => {
    const share = Number(text) / 255;
    return share <= 0.04045 ? share / 12.92 : ((share + 0.055) / 1.055) ** 2.4;
  });
  return 0.2126 * red! + 0.7152 * green! + 0.0722 * blue!;
}

function contrast(...colours: [string, string]) {
  const levels = colours.map((each) => luminance(each) + 0.05);
  return Math.max(...levels) / Math.min(...levels);
}
