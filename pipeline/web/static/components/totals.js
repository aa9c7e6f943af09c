// Tables of totals, from the counters of the counts API. `getListUrl(filters)` links a count to its crossings.

import { createElement, createTable } from "../lib/dom.js";
import { capitalizeText, formatCount, formatDate, formatDuration, formatMinute } from "../lib/format.js";

export const APPROACHES = { NB: "Northbound", SB: "Southbound", EB: "Eastbound", WB: "Westbound" };
const TURNS = { L: "Left", T: "Through", R: "Right", U: "U-turn" };
const UNASSIGNED = "unassigned";

const sumValues = (values) => values.reduce((sum, value) => sum + value, 0);
export const isTurn = (name) => /^[NSEW]B[LTRU]$/.test(name);

export function selectCounters(counters, kind) {
  return counters.filter((counter) => counter.kind === kind);
}

/** Adds up the counters that `getLabel` gives the same label, as {label, first, total, counts}. */
export function sumCounters(counters, getLabel) {
  return [...Map.groupBy(counters, getLabel)].map(([label, group]) => ({
    label,
    first: group[0],
    total: sumValues(group.map(({ total }) => total)),
    counts: group[0].counts.map((_, index) => sumValues(group.map(({ counts }) => counts[index]))),
  }));
}

export function createCount(count, url) {
  return createElement(count ? "a" : "span.muted", { href: count > 0 && url }, formatCount(count));
}

export function createLineTotals(counters, getListUrl) {
  const lines = Map.groupBy(selectCounters(counters, "line"), ({ name }) => name);
  const createRow = ([line, group]) => [
    line,
    ...["forward", "backward"].map((direction) =>
      createCount(
        group.find((counter) => counter.direction === direction)?.total ?? 0,
        getListUrl({ line, direction }),
      ),
    ),
  ];
  return lines.size > 0 && createTable(["Line", "Forward", "Backward"], [...lines].map(createRow));
}

/** Returns one row per line and direction, with the size classes and speeds that are known. */
export function createLineDetails({ counters, speed_unit }, getListUrl) {
  const lines = selectCounters(counters, "line");
  const hasClass = (name) => name !== "unclassified" && lines.some(({ class_totals }) => class_totals[name]);
  const classNames = Object.keys(lines[0]?.class_totals ?? {}).filter(hasClass);
  const speedHeadings = lines.some(({ mean }) => mean != null) ? [`Mean ${speed_unit}`, "85th percentile"] : [];
  const createRow = ({ name, direction, total, class_totals, mean, percentile_85 }) => [
    `${name} · ${direction}`,
    createCount(total, getListUrl({ line: name, direction })),
    ...classNames.map((className) =>
      createCount(class_totals[className], getListUrl({ line: name, direction, size_class: className })),
    ),
    ...(speedHeadings.length ? [mean?.toFixed(1), percentile_85?.toFixed(1)] : []),
  ];
  const headings = [
    "Line",
    classNames.length ? "Vehicles" : "Count",
    ...classNames.map(capitalizeText),
    ...speedHeadings,
  ];
  return lines.length > 0 && createTable(headings, lines.map(createRow));
}

/** Returns a table by approach and turn, or by name if the lines have no legs. */
export function createMovementTotals(counters, getListUrl) {
  const movements = sumCounters(selectCounters(counters, "movement"), ({ name }) => name);
  const totals = new Map(movements.map(({ label, total }) => [label, total]));
  const createCell = (movement) =>
    totals.has(movement) ? createCount(totals.get(movement), getListUrl({ movement })) : "";
  const turnRows = Object.entries(APPROACHES)
    .map(([code, name]) => [name, ...Object.keys(TURNS).map((turn) => createCell(code + turn))])
    .filter(([, ...cells]) => cells.some(Boolean));
  const otherRows = movements.filter(({ label, total }) => total && !isTurn(label) && label !== UNASSIGNED);
  const explanation = "Tracks that crossed only one line";
  const tables = [
    turnRows.length > 0 && createTable(["Approach", ...Object.values(TURNS)], turnRows),
    otherRows.length > 0 &&
      createTable(
        ["Route", "Count"],
        otherRows.map(({ label }) => [label, createCell(label)]),
      ),
    totals.get(UNASSIGNED) > 0 &&
      createElement("p.muted", { title: explanation }, "Unassigned: ", createCell(UNASSIGNED)),
  ];
  return tables.some(Boolean) && tables;
}

export function createZoneTotals(counters) {
  const createRow = ({ name, total, mean }) => [name, formatCount(total), mean == null ? "" : formatDuration(mean)];
  const rows = selectCounters(counters, "zone").map(createRow);
  return rows.length > 0 && createTable(["Zone", "Visits", "Mean dwell"], rows);
}

/** Lists the peak hours of the whole intersection if there are any, or else those of each line. */
export function createPeakHours(peakHours) {
  const overall = peakHours.filter(({ line }) => line === null);
  const createRow = ({ line, period, start, volume, factor }) => [
    line === null ? capitalizeText(period) : `${line} · ${period}`,
    `${formatDate(start)} ${formatMinute(start)}`,
    formatCount(volume),
    factor.toFixed(2),
  ];
  const rows = (overall.length ? overall : peakHours).map(createRow);
  return rows.length > 0 && createTable(["Period", "Start", "Volume", "Factor"], rows);
}
