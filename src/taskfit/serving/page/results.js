// The answer: how many rows have each label, give or take how many, and how right the model is.

import { useResource } from "./api.js";
import { DownloadButton } from "./download.js";
import { Changes, Quotes } from "./findings.js";
import { go, queryString, sheetLink } from "./router.js";
import { Problem, Select, columnName, hasLabels, html, number, percent, plural, stem, wholePercents } from "./ui.js";

const GROUPS_SHOWN = 60;
const DATES = [["", "By month"], ["dmy", "By month, read as day/month"], ["mdy", "By month, read as month/day"], ["no", "As they are written"]];
const NO_COMPARISON = "none";

/** @param {ScreenProps} props */
export function ResultsScreen({ sheet, query }) {
  const { name, path, file, state } = sheet;
  const { by, also_by, weight, dates } = query;
  const hasBatches = file.batches.length > 1;
  const compare = (query.compare ?? (hasBatches ? "batch" : "")).replace(NO_COMPARISON, "");
  const split = { by, also_by, compare, weight, dates };
  /** @type {Resource<Api.SheetResults>} */
  const { data, error } = useResource(`${path}/results${queryString(split)}`, state.stamp);
  const change = (/** @type {{}} */ changes) => go(sheetLink(name, "results", { ...query, ...changes }));
  const own = [...file.columns.keys()].filter((column) => !state.plan.text_columns.includes(column));
  const options = (/** @type {number[]} */ some) => some.map((column) => [column, columnName(file, column)]);
  const columns = [...(hasBatches ? [["batch", "Batch"]] : []), ...options(own)];
  const figures = own.filter((column) => /^\s*-?[\d.,]*\s*%?$/.test(file.columns[column].first));
  const mayBeDates = [by, also_by, compare].some((column) => /\d/.test(file.columns[Number(column || Number.NaN)]?.first ?? ""));
  const isCounted = sheet.questions.some(hasLabels);
  const find = (/** @type {string} */ id) => sheet.questions.find((question) => question.id === id);
  const parts = (data?.parts ?? []).filter((part) => Object.keys(part.counts).every(find));
  /** @param {string} kind @param {string} title */
  const report = (kind, title) => html`
    <${DownloadButton} path="${path}/report${queryString({ ...split, kind })}" fileName="${stem(file.title)}-report" waiting="Writing it…">${title}<//>`;
  return html`
    ${isCounted && columns.length > 0 && html`
      <div class="line toolbar">
        <${Select} label="Split by" value=${by ?? ""} options=${[["", "Nothing"], ...columns]}
          onChange=${(column) => change({ by: column, also_by: column && also_by, dates: "" })} />
        ${by && html`
          <${Select} label="Then by" value=${also_by ?? ""} options=${[["", "Nothing"], ...columns]} onChange=${(column) => change({ also_by: column })} />`}
        <${Select} label="Changes between" value=${compare || NO_COMPARISON} options=${[[NO_COMPARISON, "Nothing"], ...columns]}
          onChange=${(column) => change({ compare: column })} />
        ${figures.length > 0 && html`
          <${Select} label="Weights" value=${weight ?? ""} options=${[["", "None"], ...options(figures)]} onChange=${(column) => change({ weight: column })} />`}
        ${(dates || mayBeDates) && html`
          <${Select} label="Dates" value=${dates ?? ""} options=${DATES} onChange=${(order) => change({ dates: order })} />`}
      </div>`}
    <${Problem} message=${error} />
    ${parts.map((part) => html`
      <${Part} key=${part.part} sheet=${sheet} split=${split} part=${part} questions=${Object.keys(part.counts).map(find)} />`)}
    ${isCounted && parts.length > 0 && html`
      <div class="actions">${report("html", "Download the report")}${report("xlsx", "The report as a workbook")}</div>`}`;
}

/** The results of one task. @param {{sheet: OpenSheet, split: Query, part: Api.PartResults, questions: Api.PlanQuestion[]}} props */
function Part({ sheet, split, part, questions }) {
  const fields = questions.filter((question) => !hasLabels(question));
  return html`
    <section class="card">
      ${fields.length > 0 && html`<${FieldCounts} sheet=${sheet} fields=${fields} counts=${fields.map(({ id }) => part.counts[id])} />`}
      ${questions.filter(hasLabels).map((question) => html`
        <${LabelCounts} key=${question.id} sheet=${sheet} split=${split} question=${question} counts=${part.counts[question.id]} />`)}
      <${Accuracy} sheet=${sheet} part=${part} />
    </section>`;
}

/** @param {{sheet: OpenSheet}} props */
function Waiting({ sheet }) {
  const done = Math.max(0, sheet.file.rows - (sheet.state.unswept ?? sheet.file.rows));
  return html`
    <p class="quiet">The counts come once the model has read every row.</p>
    <progress aria-label="Rows read" max=${sheet.file.rows} value=${done} />`;
}

/** @param {{sheet: OpenSheet, split: Query, question: Api.PlanQuestion, counts: Api.LabelResults | null}} props */
function LabelCounts({ sheet, split, question, counts }) {
  const heading = html`<h2 dir="auto">${question.description || question.name}</h2>`;
  if (!counts) return html`${heading}<${Waiting} sheet=${sheet} />`;
  const { total, groups, waves } = counts;
  const exact = total.labelled ? `${plural(total.labelled, "row")} with an answer count exactly. ` : "";
  let note = `${exact}${exact ? "The rest" : "These"} are the model's own counts, and they can be far off. Check ${plural(counts.checks_needed, "more random row")} to correct them and get margins.`;
  if (counts.is_corrected) {
    note = `${exact}Corrected for the model's mistakes on ${plural(total.checked, "random row")}. Each line spans the 95% interval. It narrows as you check more.`;
    if (total.skipped) note += ` It is wider for ${plural(total.skipped, "random row")} without an answer, which may have any label.`;
  }
  if (counts.is_complete) note = "Every row is answered, so these counts are exact.";
  if (counts.effective_rows !== null) note += ` Shares and counts are weighted. The rows say as much as ${number(counts.effective_rows)} equal ones.`;
  const shownWaves = waves.slice(0, GROUPS_SHOWN);
  const shownGroups = groups.slice(0, GROUPS_SHOWN);
  const reaches = [total, ...shownGroups, ...shownWaves].flatMap((group) => group.labels.map((count) => count.interval?.[1] ?? count.share));
  /** @param {Api.GroupCounts} group @param {string} caption @param {{}} [place] */
  const chart = (group, caption, place) => html`
    <${Chart} filter=${{ ...(place || split.weight ? split : {}), ...place }} isEstimate=${counts.effective_rows !== null || group.labels.some(({ interval }) => interval && interval[1] > interval[0])} sheet=${sheet} question=${question} group=${group} caption=${caption} scale=${Math.max(...reaches, 0.01)}
      isUnchecked=${counts.is_corrected && !group.labels[0].interval} />`;
  return html`
    ${heading}
    <p class=${counts.is_corrected || counts.is_complete ? "quiet" : "warning"}>${note}</p>
    ${chart(total, "All")}
    <div class="groups">${shownGroups.map((group) => chart(group, group.name || "(empty)", { group: group.name }))}</div>
    ${groups.length > GROUPS_SHOWN && html`<p class="quiet">Only ${GROUPS_SHOWN} of ${number(groups.length)} groups are shown.</p>`}
    <div class="groups">${shownWaves.map((wave) => chart(wave, wave.name ?? "", { wave: wave.name }))}</div>
    <${Changes} question=${question} changes=${counts.changes} />
    ${question.kind === "labels" && html`<${Quotes} path=${sheet.path} question=${question} />`}`;
}

/** @param {{sheet: OpenSheet, question: Api.PlanQuestion, group: Api.GroupCounts, caption: string, scale: number, isUnchecked: boolean, isEstimate: boolean, filter: Query}} props */
function Chart({ sheet, question, group, caption, scale, isUnchecked, isEstimate, filter }) {
  const length = (/** @type {number} */ share) => `${(100 * share) / scale}%`;
  const inOrder = question.labels.flatMap(({ id }) => group.labels.filter((count) => count.label === id));
  const percents = wholePercents(inOrder.map(({ share }) => share));
  return html`
    <table class="chart ${isUnchecked ? "unchecked" : ""}">
      <caption>
        <bdi>${caption}</bdi> <span class="quiet">${plural(group.rows, "row")}${isUnchecked && ". Too few are checked, so the model's mistakes are not corrected."}</span>
      </caption>
      <thead class="unseen"><tr><th>Label</th><th>Bar</th><th>Share</th><th>Rows</th></tr></thead>
      <tbody>
        ${inOrder.map(({ label, count, share, interval, sentiment }, at) => html`
          <tr key=${label}>
            <th scope="row">
              <a dir="auto" href=${sheetLink(sheet.name, "rows", { question: question.id, label, ...filter })}>
                ${question.labels.find((other) => other.id === label)?.name}
              </a>
            </th>
            <td class="plot">
              <div class="track">
                <div class="fill" style=${{ width: length(share) }} />
                ${interval && interval[1] > interval[0] && html`
                  <div class="margin" style=${{ left: length(interval[0]), width: length(interval[1] - interval[0]) }} />`}
              </div>
              ${sentiment && html`
                <span class="quiet feelings">${Object.entries(sentiment).map(([feeling, part]) => `${percent(part)} ${feeling}`).join(" · ")}</span>`}
            </td>
            <td class="share">
              <b>${percents[at]}%</b>
              ${interval && interval[1] > interval[0] && html`
                <span class="quiet interval"> ${Math.round(100 * interval[0])} to ${percent(interval[1])}</span>`}
            </td>
            <td class="count quiet">${isEstimate ? "≈ " : ""}${plural(count, "row")}</td>
          </tr>`)}
      </tbody>
    </table>`;
}

/** @param {{sheet: OpenSheet, fields: Api.PlanQuestion[], counts: Api.ValueResults[]}} props */
function FieldCounts({ sheet, fields, counts }) {
  if (!counts.every(Boolean)) return html`<h2>Fields</h2><${Waiting} sheet=${sheet} />`;
  return html`
    <h2>Fields</h2>
    <p class="quiet">Your answers and the model's values, as they are. These counts have no margin.</p>
    <dl class="pairs">
      ${fields.map((field, at) => html`
        <dt><a dir="auto" href=${sheetLink(sheet.name, "rows", { question: field.id, label: "found" })}>${field.name}</a></dt>
        <dd>
          In ${number(counts[at].filled)} of ${plural(counts[at].rows, "row")}
          <p class="quiet clipped" dir="auto">${counts[at].commonest.map(([value, rows]) => `${value} (${number(rows)})`).join(", ")}</p>
        </dd>`)}
    </dl>`;
}

/** @param {{sheet: OpenSheet, part: Api.PartResults}} props */
function Accuracy({ sheet, part }) {
  const { estimate } = part;
  return html`
    <p class="actions spread">
      <span class="accuracy">
        ${estimate
          ? html`
              The model is right about <b>${percent(estimate.accuracy)}</b> of the time${" "}
              <span class="quiet">(${estimate.interval.map(percent).join(" to ")}, from ${plural(estimate.rows, "random row")})</span>.`
          : html`<span class="quiet">How often the model is right will show once enough random rows are checked.</span>`}
      </span>
      ${!Object.values(part.counts).every((counts) => counts && "is_complete" in counts && counts.is_complete) && html`
        <a class="button primary" href=${sheetLink(sheet.name, "answer", { random: "yes" })}>Check random rows</a>`}
    </p>`;
}
