// Draws lines, zones, exclusions and calibration points as SVG. Points are fractions of the frame.

import { createSvgElement } from "../lib/dom.js";

/** Lists the shapes of a drawing as {kind, index, label, points}; `points` is the drawing's own array. */
export function listShapes({ lines, zones, exclusions, calibration }) {
  const calibrations = calibration?.image_points.length ? [calibration.image_points] : [];
  return [
    ...exclusions.map((points, index) => ({ kind: "exclusions", index, label: `excluded ${index + 1}`, points })),
    ...calibrations.map((points, index) => ({ kind: "calibration", index, label: "", points })),
    ...zones.map(({ name, points }, index) => ({ kind: "zones", index, label: name, points })),
    ...lines.map(({ name, points }, index) => ({ kind: "lines", index, label: name, points })),
  ];
}

export function scalePoints(points, { width, height }) {
  return points.map(([x, y]) => [x * width, y * height]);
}

export function getCenter(points) {
  return [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
}

function createText(text, [x, y], { width, height }) {
  const margin = Math.min(4 * text.length, width / 2);
  const position = { x: Math.min(Math.max(x, margin), width - margin), y: Math.min(Math.max(y, 10), height - 10) };
  return createSvgElement("text", position, text);
}

/** The arrow points in the direction `forward`; the name stands on the other side. */
function createLineMarks(label, pixels, size) {
  const [[x0, y0], [x1, y1]] = pixels;
  const [x, y] = getCenter(pixels);
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const transform = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
  const position = [x + Math.sin(angle) * (10 + 4 * label.length), y - Math.cos(angle) * 14];
  return [
    createSvgElement("path", { class: "arrow", d: "M-7 0H7L0 12Z", transform }),
    createText(label, position, size),
  ];
}

function createMarks({ kind, label }, pixels, size) {
  if (kind === "calibration") return pixels.map(([x, y], index) => createText("ABCD"[index], [x, y - 17], size));
  if (kind === "lines") return pixels.length === 2 && createLineMarks(label, pixels, size);
  return createText(label, getCenter(pixels), size);
}

export function createShapeElement(shape, size) {
  const pixels = scalePoints(shape.points, size);
  const outline = createSvgElement("polygon", { class: "outline", points: pixels.join(" ") });
  return createSvgElement("g", { class: `shape ${shape.kind}` }, outline, createMarks(shape, pixels, size));
}
