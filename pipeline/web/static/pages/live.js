// One camera: the image or a layer, its status, its totals and its latest crossings.

import { createChart } from "../components/chart.js";
import { createTileList } from "../components/tiles.js";
import { createLineTotals, createTurnTotals, createZoneTotals, selectCounters } from "../components/totals.js";
import { Viewer } from "../components/viewer.js";
import { fetchJson, getCameraUrl, getPageUrl, startPolling } from "../lib/api.js";
import { createButton, createElement, createFigures, createHint, createPanel, setChildren } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";
import { site } from "../lib/site.js";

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
  const buttons = Object.keys(LAYERS).map((layer) => createButton(capitalizeText(layer), () => selectLayer(layer), { value: layer }));
  function selectLayer(layer) {
    viewer.setOptions({ layer });
    for (const button of buttons) button.ariaPressed = button.value === layer;
    const isOff = layer === "flow" && !camera.has_flow;
    explanation.textContent = isOff ? "Flow is off for this camera. Set flow.enabled = true to see it." : LAYERS[layer];
  }
  const createToggle = (option) => {
    const onchange = (event) => viewer.setOptions({ [option]: event.target.checked });
    const checkbox = createElement("input", { type: "checkbox", checked: viewer.options[option], onchange });
    return createElement("label", {}, checkbox, capitalizeText(option));
  };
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
    const { isRunning, frameRate, latency, active_objects } = site.getCameraStatus(camera);
    panel.hidden = !isRunning;
    setChildren(panel, createFigures([["Frame rate", frameRate], ["Latency", latency], ["In view", active_objects]]));
  }, signal);
  return panel;
}

function renderTotals(camera, { intervals, counters }) {
  const period = camera.is_live ? "last hour" : "whole recording";
  const series = Object.entries(Object.groupBy(selectCounters(counters, "line"), ({ direction }) => direction)).map(
    ([label, group]) => ({ label, counts: intervals.map((_, index) => group.reduce((sum, { counts }) => sum + counts[index], 0)) }),
  );
  const getIntervalUrl = ({ start, end }) => getPageUrl(camera, "crossings", { start, end });
  const chart = series.length > 0 && intervals.length > 0 && createChart(intervals, series, getIntervalUrl);
  const [turnTotals, zoneTotals] = [createTurnTotals(counters), createZoneTotals(counters)];
  return [
    turnTotals && createPanel(`Turning movements, ${period}`, turnTotals),
    series.length > 0 && createPanel(`Crossings, ${period}`, createLineTotals(counters), chart),
    zoneTotals && createPanel(`Zones, ${period}`, zoneTotals),
  ];
}

function getCountsRange({ is_live, start_time, end_time }) {
  const durationS = (Date.parse(end_time) - Date.parse(start_time)) / 1000;
  if (is_live || durationS <= 3600) return { interval: "1m", last_s: is_live ? 3600 : null };
  return { interval: durationS <= 86_400 ? "15m" : "1d" };
}

function createTotals(camera, signal) {
  if (!camera.drawing.lines.length && !camera.drawing.zones.length) {
    const link = createElement("a.button", { href: getPageUrl(camera, "draw") }, "Draw lines and zones");
    return createPanel("Counts", createHint("Nothing is counted until this camera has a line or a zone."), link);
  }
  const totals = createElement("div.stack", {}, createPanel("Counts", createHint("Loading…")));
  let previousText = "";
  startPolling(async () => {
    if (previousText && !site.isRunning) return;
    const range = getCountsRange(site.findCamera(camera.name));
    const counts = await fetchJson(getCameraUrl(camera, "counts", range), { signal });
    const text = JSON.stringify(counts);
    if (text !== previousText) setChildren(totals, renderTotals(camera, counts));
    previousText = text;
  }, COUNTS_PERIOD_MS, signal);
  return totals;
}

export function renderLive({ camera, signal }) {
  const viewer = new Viewer(camera, { signal, periodMs: FRAME_PERIOD_MS, trajectories: !site.isRunning });
  const resource = camera.drawing.lines.length ? "crossings" : "events";
  const latest = createTileList(resource, { camera: camera.name }, { signal, isStrip: true, emptyText: `No ${resource} yet.` });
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
