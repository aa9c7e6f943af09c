// The drawing editor: toolbar, keyboard shortcuts and saving.

import { Viewer } from "../components/viewer.js";
import { fetchJson, getCameraUrl, getPageUrl } from "../lib/api.js";
import { createButton, createElement, createHint, setChildren } from "../lib/dom.js";
import { site } from "../lib/site.js";
import { EditorCanvas } from "./canvas.js";
import { createForm } from "./form.js";
import { EditorModel } from "./model.js";

const POLYGON_HINT = "Click each corner, then the first one again.";
const TOOLS = {
  lines: ["Line", "Drag across the trajectories to be counted, or click both ends."],
  zones: ["Zone", POLYGON_HINT],
  exclusions: ["Exclusion", POLYGON_HINT],
  calibration: ["Calibration", "Click, in order, the four corners of a rectangle on the road whose size you know."],
};
const SELECTION_HINT =
  "Drag a shape or its points. Drag a midpoint to add a corner, or a corner onto the next to remove it.";

function checkCalibration({ calibration }) {
  const distances = calibration?.lines.length ? [calibration.distance_m] : calibration?.ground_points.flat();
  if (distances && !(distances.length && distances.every(Number.isFinite))) {
    throw new Error("enter the calibration's distances in meters, or delete the calibration");
  }
}

function describeSave(camera, changesExclusions) {
  const countsLink = createElement("a", { href: getPageUrl(camera, "counts") }, "See the counts.");
  if (site.isRunning && camera.is_live) return [`Saved to ${site.configPath} and applied from now on. `, countsLink];
  const caveat = changesExclusions ? "Exclusions take effect when the video is analyzed again with this config. " : "";
  return [`Saved to ${site.configPath}. The stored trajectories are recounted. ${caveat}`, countsLink];
}

function handleKey(event, model, canvas) {
  if (event.target.closest("input, select")) return;
  if (event.key === "Escape") model.selectTool(null);
  else if (event.key === "Enter" && model.tool) canvas.finishPolygon();
  else if (["Delete", "Backspace"].includes(event.key) && model.selection) model.removeShape(model.selection);
  else if (event.key === "z" && (event.ctrlKey || event.metaKey)) model.undoChange();
  else return;
  event.preventDefault();
}

export function renderEditor(page) {
  const { signal } = page;
  let { camera } = page;
  const model = new EditorModel(camera.drawing);
  const viewer = new Viewer(camera, { signal, periodMs: 1000, boxes: false, trails: false, trajectories: true });
  const canvas = new EditorCanvas(viewer, model);
  const [message, hint, form] = [
    createElement("p.notice", { role: "status" }),
    createHint(),
    createElement("div.stack"),
  ];
  const toolButtons = Object.entries(TOOLS).map(([tool, [title]]) =>
    createButton(`+ ${title}`, () => model.selectTool(model.tool === tool ? null : tool), { value: tool }),
  );
  const undoButton = createButton("Undo", () => model.undoChange());
  const saveButton = createButton("Save", saveDrawing, { class: "primary" });

  async function saveDrawing() {
    saveButton.disabled = true;
    try {
      checkCalibration(model.drawing);
      const changesExclusions = String(model.drawing.exclusions) !== String(camera.drawing.exclusions);
      const url = getCameraUrl(camera, "drawing", { revision: camera.revision });
      const headers = { "Content-Type": "application/json" };
      camera = await fetchJson(url, { method: "PUT", headers, body: JSON.stringify(model.drawing) });
      model.markSaved(camera.drawing);
      await site.loadCameras();
      setChildren(message, describeSave(camera, changesExclusions)).classList.remove("error");
    } catch (error) {
      setChildren(message, `Not saved: ${error.message}`).classList.add("error");
      saveButton.disabled = false;
    }
  }

  function renderControls({ keepsForm }) {
    for (const button of toolButtons) button.ariaPressed = button.value === model.tool;
    undoButton.disabled = !model.canUndo;
    saveButton.disabled = !model.hasChanges;
    if (model.hasChanges && !message.classList.contains("error") && !keepsForm) message.replaceChildren();
    hint.textContent = model.tool ? TOOLS[model.tool][1] : SELECTION_HINT;
    if (!keepsForm) setChildren(form, createForm(model));
    if (!keepsForm && model.selection?.kind === "calibration" && !model.drawing.calibration.ground_points.length) {
      requestAnimationFrame(() => form.querySelector("[type=number]")?.focus());
    }
    for (const row of form.querySelectorAll(".shape-row")) {
      row.classList.toggle("selected", model.isSelected({ kind: row.dataset.kind, index: Number(row.dataset.index) }));
    }
  }

  model.addEventListener("change", ({ detail }) => renderControls(detail));
  addEventListener("keydown", (event) => handleKey(event, model, canvas), { signal });
  page.hasUnsavedChanges = () => model.hasChanges;
  renderControls({ keepsForm: false });
  const toolbar = [toolButtons, [viewer.createToggle("trajectories"), undoButton, saveButton]].map((buttons) =>
    createElement("div.row.tight", {}, buttons),
  );
  return createElement(
    "div.split.editor",
    {},
    createElement("div.stack", {}, createElement("div.row.spread", {}, toolbar), viewer.element, hint),
    createElement("div.stack", {}, message, form),
  );
}
