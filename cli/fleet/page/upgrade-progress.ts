import type { ClusterStanding, UpgradeProgress } from "../../../shared/upgrade/rollout/progress.ts";
import { type Result, resultOf, stepOf, summaryOf } from "../../upgrade/wording.ts";
import { type Tone, tones as worstFirst } from "../status/tones.ts";
import { type Html, html } from "./html.ts";
import { badge } from "./pieces.ts";
import { wavesCard } from "./rollout.ts";
import { tableOf } from "./table.ts";

const tones: Readonly<Record<Result | Exclude<ClusterStanding["state"], "pending">, Tone>> = {
  upgraded: "good",
  running: "busy",
  upgrading: "busy",
  soaking: "busy",
  "going-back": "busy",
  incomplete: "paused",
  skipped: "paused",
  halted: "bad",
  failed: "bad",
  unknown: "unknown",
};

/** The steps of more clusters than this would push the rest of the page out of sight. */
const mostUnfolded = 6;

/** What `trueup upgrade status` shows: the waves, and each cluster's step. */
export function upgradeProgressSection(progress: UpgradeProgress): Html {
  const { round, clusters, kubernetes } = progress;
  const rankOf = ({ state }: ClusterStanding): number =>
    state === "pending" ? worstFirst.length : worstFirst.indexOf(tones[state]);
  const rows = clusters
    .toSorted((a, b) => rankOf(a) - rankOf(b))
    .map((each) => ({
      label: each.name,
      cells: [
        each.version,
        each.oldestNode || "-",
        each.state === "pending" ? each.state : badge(each.state, tones[each.state]),
        stepOf(each),
      ],
    }));
  const shown = { ...round, summary: summaryOf(progress), deferrals: [] };
  return html`<section id="upgrade">
    <h2>Upgrade to ${round.release}</h2>
    ${wavesCard(shown, html`floor ${kubernetes}`, tones[resultOf(progress)])}
    ${
      rows.length > 0 &&
      html`<details ${rows.length <= mostUnfolded && "open"}>
        <summary>Each cluster's step</summary>
        ${tableOf(["Cluster", "Control plane", "Oldest node", "State", "Step"], rows)}
      </details>`
    }
  </section>`;
}
