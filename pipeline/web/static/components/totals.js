// Tables of totals, from the counters of the counts API.

import { createTable } from "../lib/dom.js";
import { formatCount } from "../lib/format.js";

const APPROACHES = { NB: "Northbound", SB: "Southbound", EB: "Eastbound", WB: "Westbound" };
const TURNS = { L: "Left", T: "Through", R: "Right", U: "U-turn" };

export function selectCounters(counters, kind) {
  return counters.filter((counter) => counter.kind === kind);
}

export function createLineTotals(counters) {
  const lines = Map.groupBy(selectCounters(counters, "line"), ({ name }) => name);
  const createRow = ([name, group]) => [
    name,
    ...["forward", "backward"].map((key) => formatCount(group.find(({ direction }) => direction === key)?.total ?? 0)),
  ];
  return lines.size > 0 && createTable(["Line", "Forward", "Backward"], [...lines].map(createRow));
}

/** Returns the approach-by-turn table, or false if no movement has a compass name. */
export function createTurnTotals(counters) {
  const totals = new Map(selectCounters(counters, "movement").map(({ name, total }) => [name, formatCount(total)]));
  const rows = Object.entries(APPROACHES)
    .map(([code, name]) => [name, ...Object.keys(TURNS).map((turn) => totals.get(code + turn))])
    .filter(([, ...cells]) => cells.some(Boolean));
  return rows.length > 0 && createTable(["Approach", ...Object.values(TURNS)], rows);
}

export function createZoneTotals(counters) {
  const rows = selectCounters(counters, "zone").map(({ name, total }) => [name, formatCount(total)]);
  return rows.length > 0 && createTable(["Zone", "Visits"], rows);
}
