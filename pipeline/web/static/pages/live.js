// One camera: the image or a layer, its status, its totals and its latest crossings.

import { createChart, createLegend } from "../components/chart.js";
import { createTileList } from "../components/tiles.js";
import {
  createLineTotals,
  createMovementTotals,
  createZoneTotals,
  selectCounters,
  sumCounters,
} from "../components/totals.js";
import { Viewer } from "../components/viewer.js";
import { getCrossingsUrl, getDefaultInterval, observeCounts } from "../lib/counts.js";
import { createButton, createElement, createFigures, createHint, createPanel, setChildren } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";
import { site } from "../lib/site.js";
import { createDrawingPrompt } from "./counts.js";

const FRAME_PERIOD_MS = 100;
const COUNTS_PERIOD_MS = 3000;
const LAYERS = {
  image: "",
  bands: "Layer 0: the brightness band of each pixel.",
  permanence: "Layer 1: the charge that motion has left at each pixel.",
  redistribution: "Layer 2: the charge after averaging among neighbors in the same band.",
  silhouettes: "Layer 3: the fused objects, one color each.",
  flow: "Optical flow inside the silhouettes. The hue is the direction.",
};

function createViewerControls(viewer, camera, signal) {
  const explanation = createElement("p.notice");
  const buttons = Object.keys(LAYERS).map((layer) =>
    createButton(capitalizeText(layer), () => selectLayer(layer), { value: layer }),
  );
  function selectLayer(layer) {
    viewer.setOptions({ layer });
    for (const button of buttons) button.ariaPressed = button.value === layer;
    const isOff = layer === "flow" && !camera.has_flow;
    explanation.textContent = isOff ? "Flow is off for this camera. Set flow.enabled = true to see it." : LAYERS[layer];
  }
  const createToggle = (option) => viewer.createToggle(option);
  const layerRow = createElement("div.row.tight", { role: "group", "aria-label": "Layer" }, buttons);
  const liveToggles = ["boxes", "trails"].map(createToggle);
  const toggleRow = createElement("div.row", {}, liveToggles, ["trajectories", "shapes"].map(createToggle));
  selectLayer("image");
  site.observeStatus(() => {
    for (const element of [layerRow, ...liveToggles]) element.hidden = !site.getCameraStatus(camera).isRunning;
  }, signal);
  return [createElement("div.row.spread", {}, layerRow, toggleRow), explanation];
}

function createStatusPanel(camera, signal) {
  const panel = createElement("section.panel");
  site.observeStatus(() => {
    const { isRunning, frameRate, latency, objectCount } = site.getCameraStatus(camera);
    panel.hidden = !isRunning;
    setChildren(
      panel,
      createFigures([
        ["Frame rate", frameRate],
        ["Latency", latency],
        ["In view", objectCount],
      ]),
    );
  }, signal);
  return panel;
}

function renderTotals(camera, { intervals, counters }) {
  const period = camera.is_live ? "last hour" : "whole recording";
  const getListUrl = (filters) =>
    getCrossingsUrl(camera, { start: camera.is_live ? intervals[0]?.start : null, ...filters });
  const series = sumCounters(selectCounters(counters, "line"), ({ direction }) => direction);
  const chart = intervals.length > 0 && createChart(intervals, series, ({ start, end }) => getListUrl({ start, end }));
  const panels = Object.entries({
    Movements: createMovementTotals(counters, getListUrl),
    Crossings: series.length > 0 && [createLineTotals(counters, getListUrl), chart, createLegend(series)],
    Zones: createZoneTotals(counters),
  });
  return panels.map(([title, content]) => content && createPanel(`${title}, ${period}`, content));
}

function createTotals(camera, signal) {
  if (!camera.drawing.lines.length && !camera.drawing.zones.length) return createDrawingPrompt(camera);
  const totals = createElement("div.stack", {}, createPanel("Counts", createHint("Counting…")));
  const range = { last_s: camera.is_live ? 3600 : null };
  const getQuery = () => ({ ...range, interval: getDefaultInterval(site.findCamera(camera.name), range) });
  observeCounts(camera, getQuery, totals, (counts) => renderTotals(camera, counts), {
    periodMs: COUNTS_PERIOD_MS,
    signal,
  });
  return totals;
}

export function renderLive({ camera, signal }) {
  const viewer = new Viewer(camera, { signal, periodMs: FRAME_PERIOD_MS, trajectories: !site.isRunning });
  const resource = camera.drawing.lines.length ? "crossings" : "events";
  const latest = createTileList(
    resource,
    { camera: camera.name },
    { signal, isStrip: true, emptyText: `No ${resource} yet.` },
  );
  return [
    createElement(
      "div.split",
      {},
      createElement("div.stack", {}, viewer.element, createViewerControls(viewer, camera, signal)),
      createElement("div.stack", {}, createStatusPanel(camera, signal), createTotals(camera, signal)),
    ),
    createPanel(`Latest ${resource}`, latest),
  ];
}
