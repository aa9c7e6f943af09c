// The paged lists of crossings and events.

import { Filters } from "../components/filters.js";
import { createTileList } from "../components/tiles.js";
import { createElement } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";
import { site } from "../lib/site.js";

const SIZE_CLASSES = ["vehicle", "small", "medium", "large", "pedestrian", "unclassified"];
const EVENT_KINDS = ["motion", "zone_entry", "zone_dwell", "scene_change"];

function createOptions(values, formatValue = (value) => value) {
  return [["", "All"], ...values.map((value) => [value, formatValue(value)])];
}

function renderList({ camera, signal }, resource, filters, selects) {
  const parameters = { ...filters.values, camera: camera?.name ?? filters.values.camera };
  return [
    createElement("div.row", {}, selects, filters.createRangeInputs()),
    createTileList(resource, parameters, { signal, emptyText: `No ${resource} match.` }),
  ];
}

export function renderCrossings(page) {
  const filters = new Filters(page, "crossings");
  return renderList(page, "crossings", filters, [
    filters.createSelect("Line", "line", createOptions(page.camera.drawing.lines.map(({ name }) => name))),
    filters.createSelect("Direction", "direction", createOptions(["forward", "backward"], capitalizeText)),
    page.camera.drawing.calibration &&
      filters.createSelect("Class", "size_class", createOptions(SIZE_CLASSES, capitalizeText)),
    filters.values.movement && filters.createSelect("Movement", "movement", createOptions([filters.values.movement])),
  ]);
}

export function renderEvents(page) {
  const filters = new Filters(page, "events");
  const zoneNames = page.camera?.drawing.zones.map(({ name }) => name) ?? [];
  return renderList(page, "events", filters, [
    !page.camera && filters.createSelect("Camera", "camera", createOptions(site.cameras.map(({ name }) => name))),
    filters.createSelect("Kind", "kind", createOptions(EVENT_KINDS, capitalizeText)),
    zoneNames.length > 0 && filters.createSelect("Zone", "zone", createOptions(zoneNames)),
  ]);
}
