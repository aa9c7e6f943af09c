// One camera's counts: a chart, the totals, a table by interval, and the report downloads.

import { createChart, createLegend } from "../components/chart.js";
import { Filters } from "../components/filters.js";
import * as totals from "../components/totals.js";
import { getApiUrl, getPageUrl } from "../lib/api.js";
import { getCrossingsUrl, getDefaultInterval, observeCounts } from "../lib/counts.js";
import { createElement, createHint, createPanel, createTable } from "../lib/dom.js";
import { capitalizeText, formatCount, formatDate, formatMinute, formatPercent, formatSpan } from "../lib/format.js";

const REFRESH_PERIOD_MS = 10_000;
const DAY_S = 86_400;
const REPORT_INTERVAL = "15m";
const MAX_TABLE_ROW_COUNT = 400;
const INTERVALS = { "1m": "1 minute", "5m": "5 minutes", "15m": "15 minutes", "1h": "1 hour", "1d": "1 day" };
const KINDS = { movement: "Movements", line: "Lines", zone: "Zones" };
const FORMATS = {
  html: ["Printable", ".html"],
  xlsx: ["Excel", ".xlsx"],
  csv: ["CSV", ".csv"],
  utdf: ["UTDF", ".utdf.csv"],
};

function listKinds({ lines, zones }) {
  const kinds = [lines.length > 0 && "line", lines.length > 1 && "movement", zones.length > 0 && "zone"].filter(
    Boolean,
  );
  return hasLegs(lines) ? ["movement", ...kinds.filter((kind) => kind !== "movement")] : kinds;
}

function hasLegs(lines) {
  return lines.filter(({ leg }) => leg).length > 1;
}

function createDownloads(camera, range, interval) {
  const formats = Object.entries(FORMATS).filter(([format]) => format !== "utdf" || hasLegs(camera.drawing.lines));
  const createLink = ([format, [title, suffix]]) => {
    const href = getApiUrl("report", { ...range, interval, camera: camera.name, format });
    return createElement("a.button", { href, download: camera.name + suffix }, title);
  };
  return createElement(
    "div.row.tight",
    {},
    createHint(`Download by ${INTERVALS[interval] ?? interval}:`),
    formats.map(createLink),
  );
}

function getColumnLabel({ kind, name, direction }) {
  return kind === "line" ? `${name} · ${direction}` : name;
}

/** A chart of all 16 movements would be unreadable, so they are added up by approach. */
function getSeriesLabel(counter) {
  return counter.kind === "movement" && totals.isTurn(counter.name)
    ? totals.APPROACHES[counter.name.slice(0, 2)]
    : getColumnLabel(counter);
}

function createIntervalTable(intervals, columns, getListUrl) {
  if (intervals.length > MAX_TABLE_ROW_COUNT) {
    return createHint(
      `${formatCount(intervals.length)} intervals are too many to list. Choose longer ones, or download a report.`,
    );
  }
  const createRow = ({ start, end, coverage }, index) => [
    createElement("a", { href: getListUrl({ start, end }) }, `${formatDate(start)} ${formatMinute(start)}`),
    formatPercent(coverage),
    ...columns.map(({ first, counts }) =>
      coverage ? totals.createCount(counts[index], getListUrl({ start, end }, first)) : "–",
    ),
  ];
  return createTable(["Start", "Analyzed", ...columns.map(({ label }) => label)], intervals.map(createRow));
}

function renderResults(camera, kind, counts) {
  const { intervals, counters, notes, peak_hours } = counts;
  const notices = notes.map((note) => createElement("p.notice", {}, note));
  if (!intervals.length) return [notices, createHint("No video was analyzed in this time range.")];
  const range = { start: intervals[0].start, end: intervals.at(-1).end };
  const getListUrl = (filters) => getCrossingsUrl(camera, { ...range, ...filters });
  const getIntervalUrl = ({ start, end }, { name, direction } = {}) =>
    kind === "zone"
      ? getPageUrl(camera, "events", { start, end, zone: name })
      : getListUrl({ start, end, [kind]: name, direction });
  const selected = totals.selectCounters(counters, kind);
  const series = totals.sumCounters(selected, getSeriesLabel).filter(({ total }) => total);
  const panels = Object.entries({
    Movements: totals.createMovementTotals(counters, getListUrl),
    "Peak hours": totals.createPeakHours(peak_hours),
    Zones: totals.createZoneTotals(counters),
  }).map(([title, content]) => content && createPanel(title, content));
  const lineDetails = totals.createLineDetails(counts, getListUrl);
  return [
    notices,
    createPanel(
      `${KINDS[kind]}, ${formatSpan(range.start, range.end)}`,
      createChart(intervals, series, getIntervalUrl),
      createElement(
        "div.row.spread",
        {},
        createLegend(series),
        createHint("Shaded: video is missing. Click a count to see its pictures."),
      ),
    ),
    createElement(
      "div.columns",
      {},
      panels.some(Boolean) && createElement("div.stack", {}, panels),
      lineDetails && createPanel("Lines", lineDetails),
    ),
    createPanel(
      `${capitalizeText(kind)} counts by interval`,
      createIntervalTable(intervals, totals.sumCounters(selected, getColumnLabel), getIntervalUrl),
    ),
  ];
}

export function createDrawingPrompt(camera) {
  const link = createElement("a.button", { href: getPageUrl(camera, "draw") }, "Draw lines and zones");
  return createPanel(
    "Counts",
    createHint("Nothing is counted until this camera has a line or a zone."),
    createElement("div", {}, link),
  );
}

export function renderCounts(page) {
  const { camera, parameters, signal } = page;
  const kinds = listKinds(camera.drawing);
  if (!kinds.length) return createDrawingPrompt(camera);
  const { start, end } = parameters;
  const range = { start, end, last_s: camera.is_live && !start ? DAY_S : null };
  const filters = new Filters(page, "counts", { kind: kinds[0], interval: getDefaultInterval(camera, range) });
  const kind = kinds.includes(filters.values.kind) ? filters.values.kind : kinds[0];
  const controls = [
    filters.createSelect(
      "Show",
      "kind",
      kinds.map((value) => [value, KINDS[value]]),
    ),
    filters.createSelect("Interval", "interval", Object.entries(INTERVALS)),
    filters.createRangeInputs(),
  ];
  const results = createElement("div.stack", {}, createHint("Counting…"));
  const getQuery = () => ({ ...range, interval: filters.values.interval });
  observeCounts(camera, getQuery, results, (counts) => renderResults(camera, kind, counts), {
    periodMs: REFRESH_PERIOD_MS,
    signal,
  });
  const downloads = createDownloads(camera, range, parameters.interval ?? REPORT_INTERVAL);
  return [createElement("div.row.spread", {}, createElement("div.row", {}, controls), downloads), results];
}
