import { fleetTag } from "../../../shared/contracts/names.ts";
import { isRegistered } from "../../../shared/config/selector.ts";
import { countsOf, rowFactsOf, noteOn, sinceOf } from "../status/summary.ts";
import { functionColumns, unitColumns } from "./columns.ts";
import { type Html, html } from "./html.ts";
import { badge, explanation, icon, moment, shortId } from "./pieces.ts";
import { type Row, indicatorFor } from "./rows.ts";

/** With more columns than this, their names are written vertically. */
const mostUpright = 9;

/** A table of clusters against units and functions. Clicking a row opens its details. */
export function matrix(fleet: string, rows: readonly Row[]): Html {
  if (rows.length === 0) {
    return html`<p class="card empty">
      No clusters. Tag one with <code>${fleetTag}=${fleet}</code>.
    </p>`;
  }
  const groups = [
    ...Map.groupBy([...unitColumns(rows), ...functionColumns(rows)], ({ group }) => group),
  ];
  const columns = groups.flatMap(([, members]) =>
    members.map((column, index) => ({ ...column, edge: index === 0 ? "edge" : "" })),
  );
  const body = rows.map((row) => {
    const { cluster, suspensions, problems } = row;
    const { since, checkedAt, release } = rowFactsOf(cluster);
    const note = noteOn(cluster, suspensions);
    const cells = columns.map((column) => {
      const indicator = column.indicatorIn(row);
      const shape = indicator && icon(indicator.tone, `${column.name}: ${indicator.word}`);
      return html`<td class="cell ${column.edge}">${shape}</td>`;
    });
    const found = problems.flatMap(({ code, where }) => [code, where]);
    const terms = [row.label, cluster.account, cluster.region, row.word, release, note, ...found];
    return html`<tbody data-tone="${row.tone}" data-find="${terms.join(" ")}">
      <tr>
        <th scope="row"><button type="button" aria-expanded="false">${row.label}</button></th>
        <td class="dim">${cluster.region}</td>
        <td>
          ${badge(row.word, row.tone)}
          <span class="dim">${row.word === cluster.state && moment(since, "for")}</span>
        </td>
        ${cells}
        <td class="edge">${shortId(release)}</td>
        <td class="dim">${moment(checkedAt)}</td>
        <td class="note" title="${note}">${note}</td>
      </tr>
      <tr class="detail" hidden>
        <td colspan="${columns.length + 6}">${detail(row)}</td>
      </tr>
    </tbody>`;
  });
  const heads = columns.map(
    ({ name, heading, edge }) =>
      html`<th scope="col" class="cell ${edge}">
        <button
          type="button"
          aria-pressed="false"
          title="Only clusters where ${name} is not in order"
        >
          ${heading}
        </button>
      </th>`,
  );
  return html`<div class="card scroll" tabindex="0">
    <table id="clusters" class="${columns.length > mostUpright ? "dense" : ""}">
      <thead>
        <tr class="groups">
          <td colspan="3"></td>
          ${groups.map(([title, { length }]) => html`<th class="edge" colspan="${length}">${title}</th>`)}
          <td class="edge" colspan="3"></td>
        </tr>
        <tr>
          <th scope="col">Cluster</th>
          <th scope="col">Region</th>
          <th scope="col">State</th>
          ${heads}
          <th scope="col" class="edge">Release</th>
          <th scope="col">Checked</th>
          <th scope="col">Note</th>
        </tr>
      </thead>
      ${body}
    </table>
    <p class="empty" data-unmatched hidden>No cluster matches.</p>
  </div>`;
}

function detail({ cluster, units, problems }: Row): Html {
  const { arn, version, eksStatus, liveness, functions } = cluster;
  const { nodes } = liveness ?? {};
  const functionRows = functions.map(
    (each) =>
      html`<dt>${each.name}</dt>
        <dd>${badge(each.state)}</dd>
        <dd class="dim">
          ${moment(sinceOf(each, liveness), "for")} checked ${moment(each.lastPass?.checkedAt)}
        </dd>`,
  );
  const unitRows = units.map((each) => {
    const { word, tone } = indicatorFor(each.sync, each.health);
    return html`<dt>${each.name}</dt>
      <dd>${badge(word, tone)}</dd>
      <dd class="dim">${each.version && html`<code>${each.version}</code>`} ${countsOf(each)}</dd>`;
  });
  return html`<div class="inside">
    <p class="dim">
      <code>${arn}</code> · Kubernetes ${version || "unknown"}
      ${!isRegistered(cluster) && `· ${eksStatus}`}
      ${liveness && html`· last heard ${moment(liveness.heardAt)}`}
      ${nodes && `· ${nodes.total - nodes.silent} of ${nodes.total} nodes report`}
    </p>
    ${problems.map((each) => html`<div class="finding">${explanation(each)}</div>`)}
    <div class="lists">
      <dl>${functionRows}</dl>
      <dl>${unitRows}</dl>
    </div>
  </div>`;
}
