// Routes the URL fragment to a page, and shows the state of the service.

import { createStateBadge } from "./components/state.js";
import { renderEditor } from "./editor/page.js";
import { getPageUrl, startPolling } from "./lib/api.js";
import { createElement, createHint, setChildren } from "./lib/dom.js";
import { formatSpan } from "./lib/format.js";
import { site } from "./lib/site.js";
import { renderCounts } from "./pages/counts.js";
import { renderCrossings, renderEvents } from "./pages/lists.js";
import { renderLive } from "./pages/live.js";
import { renderOverview } from "./pages/overview.js";

const CAMERA_PAGES = new Map([
  ["view", ["View", renderLive]],
  ["draw", ["Draw", renderEditor]],
  ["counts", ["Counts", renderCounts]],
  ["crossings", ["Crossings", renderCrossings]],
  ["events", ["Events", renderEvents]],
]);
const CAMERA_REFRESH_PERIOD_MS = 10_000;

const main = document.querySelector("main");
let current = { controller: new AbortController(), hash: null, hasUnsavedChanges: () => false };
let cameraLoadTime = -Infinity;

function createCameraHeader({ camera, signal }, pageName) {
  const links = [...CAMERA_PAGES].map(([name, [title]]) =>
    createElement("a", { href: getPageUrl(camera, name), "aria-current": name === pageName && "page" }, title),
  );
  const span =
    !camera.is_live &&
    camera.start_time &&
    createHint(formatSpan(camera.start_time, camera.end_time), ` (${camera.timezone})`);
  const title = createElement(
    "div.row",
    {},
    createElement("h1", {}, camera.name),
    createStateBadge(camera, signal),
    span,
  );
  return createElement("div.row.spread.camera-header", {}, title, createElement("nav.tabs", {}, links));
}

function createPage(page, [section, cameraName, pageName = "view"]) {
  if (section === "events") return [createElement("h1", {}, "Events"), renderEvents(page)];
  if (section !== "cameras") return renderOverview(page);
  page.camera = site.findCamera(decodeURIComponent(cameraName));
  if (!page.camera || !CAMERA_PAGES.has(pageName)) return createHint("There is no such camera or page.");
  return [createCameraHeader(page, pageName), CAMERA_PAGES.get(pageName)[1](page)];
}

function renderPage() {
  if (current.hasUnsavedChanges() && !confirm("Discard the unsaved drawing?")) {
    history.replaceState(null, "", current.hash);
    return;
  }
  current.controller.abort();
  const [path, query] = location.hash.slice(2).split("?");
  const controller = new AbortController();
  const parameters = Object.fromEntries(new URLSearchParams(query));
  current = { controller, signal: controller.signal, hash: location.hash, parameters, hasUnsavedChanges: () => false };
  setChildren(main, createPage(current, path.split("/")));
  document.title = current.camera ? `${current.camera.name} · liac` : "liac";
  for (const link of document.querySelectorAll("[data-page]")) {
    link.ariaCurrent = (link.dataset.page === "events") === (path === "events") ? "page" : null;
  }
}

function showAlerts(...messages) {
  const alerts = document.querySelector("#alerts");
  if (alerts.textContent === messages.join("")) return;
  setChildren(
    alerts,
    messages.filter(Boolean).map((message) => createElement("p.notice.error", {}, message)),
  );
}

/** Reloads the camera list. The page is rendered again only if the cameras on it, or their sizes, have changed. */
async function refreshCameras() {
  const isShown = ({ name }) => !current.camera || name === current.camera.name;
  const getLayout = () => String(site.cameras.filter(isShown).map(({ name, width, height }) => [name, width, height]));
  const oldLayout = getLayout();
  await site.loadCameras();
  cameraLoadTime = performance.now();
  if (current.hash === null || (getLayout() !== oldLayout && !current.hasUnsavedChanges())) renderPage();
}

async function refreshSite() {
  try {
    await site.loadStatus();
    const isUnknown = ({ name, state }) => !site.findCamera(name) || (state === "up" && !site.findCamera(name).width);
    const isOutdated = performance.now() - cameraLoadTime > CAMERA_REFRESH_PERIOD_MS;
    if (isOutdated || site.status.cameras.some(isUnknown)) await refreshCameras();
  } catch (error) {
    showAlerts(
      error instanceof TypeError ? "No connection to liac. Retrying…" : `liac is unavailable: ${error.message}`,
    );
    return;
  }
  const { cameras, config_error, storage_error } = site.status;
  showAlerts(
    config_error ? `The config was not reloaded: ${config_error}` : "",
    storage_error ? `Results cannot be stored: ${storage_error}` : "",
  );
  const runningCount = cameras.filter(({ state }) => state === "up").length;
  const summary = site.isRunning ? `${runningCount} of ${cameras.length} up` : "Stored results";
  document.querySelector("#summary").textContent = summary;
}

addEventListener("hashchange", renderPage);
addEventListener("beforeunload", (event) => current.hasUnsavedChanges() && event.preventDefault());
startPolling(refreshSite, 1000, new AbortController().signal);
