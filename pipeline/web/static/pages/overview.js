import { createStateBadge } from "../components/state.js";
import { createTileList } from "../components/tiles.js";
import { Viewer } from "../components/viewer.js";
import { getPageUrl } from "../lib/api.js";
import { createElement, createHint, createPanel } from "../lib/dom.js";
import { formatCount, formatSpan } from "../lib/format.js";
import { site } from "../lib/site.js";

const PREVIEW_PERIOD_MS = 500;

function describeStatus(camera) {
  const { isRunning, frameRate, latency, objectCount, dropped_frame_count } = site.getCameraStatus(camera);
  const dropped = dropped_frame_count > 0 && `${formatCount(dropped_frame_count)} dropped`;
  if (isRunning)
    return [frameRate, latency && `${latency} latency`, `${objectCount} in view`, dropped].filter(Boolean).join(" · ");
  return camera.end_time ? `Video from ${formatSpan(camera.start_time, camera.end_time)}` : "No video yet";
}

function createCameraCard(camera, signal) {
  const viewer = new Viewer(camera, {
    signal,
    periodMs: PREVIEW_PERIOD_MS,
    trails: false,
    labels: false,
    minImageWidth: 0,
  });
  const statusLine = createHint();
  site.observeStatus(() => (statusLine.textContent = describeStatus(site.findCamera(camera.name) ?? camera)), signal);
  const title = createElement(
    "div.row.spread",
    {},
    createElement("h2", {}, camera.name),
    createStateBadge(camera, signal),
  );
  const caption = createElement("div.stack", {}, title, statusLine);
  return createElement("a.panel.camera-card", { href: getPageUrl(camera, "view") }, viewer.element, caption);
}

export function renderOverview({ signal }) {
  if (!site.cameras.length) return createHint("There are no cameras yet.");
  const cards = site.cameras.map((camera) => createCameraCard(camera, signal));
  return [
    createElement(cards.length <= 2 ? "div.camera-grid.few" : "div.camera-grid", {}, cards),
    createPanel("Latest events", createTileList("events", {}, { signal, isStrip: true, emptyText: "No events yet." })),
  ];
}
