// Loads a camera's counts, and keeps them current while the camera runs.

import { fetchJson, getCameraUrl, getPageUrl, startQueryPolling } from "./api.js";
import { createElement, setChildren } from "./dom.js";
import { site } from "./site.js";

const MAX_DURATIONS_S = { "1m": 3600, "15m": 2 * 86_400, "1h": 14 * 86_400, "1d": Infinity };

/** Returns an interval that gives a readable chart of the camera's video within `range`. */
export function getDefaultInterval(camera, { start, end, last_s }) {
  const durationS = (Date.parse(end ?? camera.end_time) - Date.parse(start ?? camera.start_time)) / 1000 || 0;
  return Object.entries(MAX_DURATIONS_S).find(([, limit]) => Math.min(durationS, last_s ?? Infinity) <= limit)[0];
}

/** Returns the page that lists the crossings behind a count. With a calibration, counts leave out pedestrians. */
export function getCrossingsUrl(camera, filters) {
  return getPageUrl(camera, "crossings", { size_class: camera.drawing.calibration && "vehicle", ...filters });
}

/** Fills `element` with `renderCounts(counts)`, again whenever the counts change. */
export function observeCounts(camera, getQuery, element, renderCounts, { periodMs, signal }) {
  let previousText = "";
  async function updateCounts() {
    if (previousText && !site.isRunning) return;
    try {
      const counts = await fetchJson(getCameraUrl(camera, "counts", getQuery()), { signal });
      const text = JSON.stringify(counts);
      const listTables = () => [...element.querySelectorAll(".table-scroll")];
      const offsets = listTables().map(({ scrollLeft, scrollTop }) => [scrollLeft, scrollTop]);
      if (text !== previousText) setChildren(element, renderCounts(counts));
      for (const [index, table] of listTables().entries()) table.scrollTo(...(offsets[index] ?? [0, 0]));
      previousText = text;
    } catch (error) {
      if (!previousText) setChildren(element, createElement("p.notice.error", {}, error.message));
    }
  }
  startQueryPolling(updateCounts, periodMs, signal);
}
