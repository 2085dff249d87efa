import { createHash } from "node:crypto";
import type { Overview } from "../../../shared/status/overview.ts";
import type { RolloutProgress } from "../../../shared/rollout/progress.ts";
import type { UpgradeProgress } from "../../../shared/upgrade/rollout/progress.ts";
import type { HistoryRecord } from "../history/records.ts";
import { type Tone, tones } from "../status/tones.ts";
import { changeItems } from "./changes.ts";
import { type Html, html, inlined } from "./html.ts";
import { matrix } from "./matrix.ts";
import { shortTime } from "../../../shared/wording.ts";
import { commitNote, icon, moment, shortId } from "./pieces.ts";
import { problemItems, suspensionItems } from "./problems.ts";
import { rolloutCard } from "./rollout.ts";
import { type Row, rowsOf } from "./rows.ts";
import { upgradeProgressSection } from "./upgrade-progress.ts";
import { type Upgrades, upgradeSection } from "./upgrades.ts";
import { versionTable } from "./versions.ts";

export interface Snapshot extends Upgrades {
  readonly fleet: string;
  readonly now: Date;
  readonly overview: Overview;
  readonly rollout?: RolloutProgress;
  readonly upgrade?: UpgradeProgress;
  readonly records: readonly HistoryRecord[];
}

/** The page's script and styles, after bundling. */
export interface Assets {
  readonly script: string;
  readonly style: string;
}

const toneNames: Readonly<Record<Tone, string>> = {
  bad: "Need attention",
  unknown: "Unknown or stale",
  busy: "In progress",
  paused: "Suspended",
  good: "In sync",
};

/** Renders one HTML file that loads nothing else. Its script only adds filters and relative times. */
export function renderPage(snapshot: Snapshot, { script, style }: Assets): string {
  const { fleet, now, overview, rollout, upgrade, records } = snapshot;
  const { release } = overview;
  const takenAt = now.toISOString();
  const rows = rowsOf(overview);
  const problems = [...problemItems(overview, rollout, rows), ...suspensionItems(overview)];
  const policy = `default-src 'none'; script-src ${hashOf(script)}; style-src ${hashOf(style)}; base-uri 'none'; form-action 'none'`;

  return html`<!doctype html>
    <html lang="en" data-taken-at="${takenAt}">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${policy}" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <title>${fleet} at ${shortTime(takenAt)} · trueup</title>
        ${inlined("style", style)}
      </head>
      <body>
        <p id="outdated" role="alert">
          <b>This snapshot was taken ${moment(takenAt)}.</b> It does not update, and the fleet may
          have changed. For a new one, run <code>trueup status --html FILE</code>.
        </p>
        <header>
          <h1><span class="dim">trueup /</span> ${fleet}</h1>
          <p class="dim">
            Last deploy: release ${shortId(release.id)}${commitNote(release)},
            ${moment(release.activatedAt)} · Snapshot of <b>${shortTime(takenAt)}</b>
          </p>
          <nav>
            <a href="#fleet">Clusters</a>
            <a href="#problems">Problems (${problems.length})</a>
            <a href="#changes">Recent changes</a>
          </nav>
        </header>
        <main>
          <div id="tones" role="group" aria-label="Clusters by state">${tiles(rows)}</div>
          ${
            rollout &&
            html`<section>
              <h2>Rollout</h2>
              ${rolloutCard(rollout)}
            </section>`
          }
          ${upgrade && upgradeProgressSection(upgrade)}
          <section id="fleet">
            <div class="headline">
              <h2>Clusters <output id="shown">${rows.length}</output></h2>
              <input
                id="find"
                type="search"
                aria-label="Filter"
                hidden
                placeholder="Filter by name, region, release, problem… ( / )"
              />
            </div>
            ${matrix(fleet, rows)}
          </section>
          <div class="pair">
            ${list("problems", "Problems", problems, "Nothing is reported.")}
            ${list("changes", "Recent changes", changeItems(records), "Nothing has changed lately.")}
          </div>
          ${
            rows.length > 0 &&
            html`<section>
              <h2>Versions</h2>
              ${versionTable(overview.clusters)}
            </section>`
          }
          ${upgradeSection(snapshot)}
        </main>
        ${inlined("script", script)}
      </body>
    </html>`.text;
}

/** A count of the clusters in each tone. The tiles also serve as the legend and as filters. */
function tiles(rows: readonly Row[]): Html[] {
  return tones.map((tone) => {
    const count = rows.filter((row) => row.tone === tone).length;
    return html`<button
      type="button"
      class="card ${tone} ${count === 0 ? "none" : ""}"
      value="${tone}"
      aria-pressed="false"
    >
      <b>${count}</b><span>${icon(tone)}${toneNames[tone]}</span>
    </button>`;
  });
}

function list(id: string, title: string, items: readonly Html[], nothing: string): Html {
  const body =
    items.length === 0
      ? html`<p class="empty">${nothing}</p>`
      : html`<ul>
            ${items}
          </ul>
          <p class="empty" data-unmatched hidden>Nothing matches.</p>`;
  return html`<section id="${id}">
    <h2>${title}</h2>
    <div class="card scroll" tabindex="0">${body}</div>
  </section>`;
}

function hashOf(source: string): string {
  return `'sha256-${createHash("sha256").update(source).digest("base64")}'`;
}
