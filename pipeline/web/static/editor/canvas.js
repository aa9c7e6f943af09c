// Pointer interaction on the image: drawing a new shape, and moving shapes and their points.

import { createShapeElement, getCenter, listShapes, scalePoints } from "../components/shapes.js";
import { createSvgElement, setChildren } from "../lib/dom.js";

const POINT_COUNTS = { lines: 2, calibration: 4 }; // Polygons take any number from 3.
const SNAP_DISTANCE = 10;

const roundFraction = (value) => Math.round(Math.min(Math.max(value, 0), 1) * 1e4) / 1e4;

export class EditorCanvas {
  #draft = []; // The points of the shape being drawn.
  #pointer = null;
  #applyDrag = null;
  #dragStart = null;

  constructor(viewer, model) {
    Object.assign(this, { viewer, model });
    viewer.renderShapes = () => this.render();
    viewer.svg.addEventListener("pointerdown", (event) => event.button === 0 && this.#handleDown(event));
    viewer.svg.addEventListener("pointermove", (event) => this.#handleMove(event));
    viewer.svg.addEventListener("pointerup", (event) => event.button === 0 && this.#handleUp(event));
    viewer.svg.addEventListener("pointercancel", () => this.#endDrag());
    model.addEventListener("change", () => {
      this.#draft = [];
      this.render();
    });
  }

  render() {
    const { svg, size } = this.viewer;
    const { tool, selection, drawing } = this.model;
    const elements = listShapes(drawing).map((shape) => this.#createEditableShape(shape));
    if (this.#draft.length) {
      const draft = createShapeElement({ kind: tool, label: "", points: [...this.#draft, this.#pointer] }, size);
      draft.append(...scalePoints(this.#draft, size).map((pixel) => this.#createHandle(pixel, "handle")));
      elements.push(draft);
    }
    svg.classList.toggle("drawing", tool !== null);
    svg.classList.toggle("has-selection", selection !== null);
    setChildren(svg, elements);
  }

  /** Adds the polygon being drawn, if it has enough points. */
  finishPolygon() {
    if (this.#draft.length >= (POINT_COUNTS[this.model.tool] ?? 3)) this.model.addShape(this.#draft);
  }

  #createHandle([cx, cy], className, onpointerdown = null) {
    return createSvgElement("circle", { class: className, cx, cy, r: className === "handle" ? 5 : 3.5, onpointerdown });
  }

  #createEditableShape(shape) {
    const element = createShapeElement(shape, this.viewer.size);
    const pixels = scalePoints(shape.points, this.viewer.size);
    const onpointerdown = () => this.#startShapeDrag(shape);
    element.append(createSvgElement("polygon", { class: "hit-area", points: pixels.join(" "), onpointerdown }));
    const isSelected = this.model.isSelected(shape);
    element.classList.toggle("selected", isSelected);
    if (isSelected && !POINT_COUNTS[shape.kind]) {
      for (const [index, pixel] of pixels.entries()) {
        const midpoint = getCenter([pixel, pixels[(index + 1) % pixels.length]]);
        element.append(
          this.#createHandle(midpoint, "handle midpoint", (event) => {
            shape.points.splice(index + 1, 0, this.#getPoint(event));
            this.#startPointDrag(shape, index + 1);
          }),
        );
      }
    }
    for (const [index, pixel] of isSelected || shape.kind === "lines" ? pixels.entries() : []) {
      element.append(this.#createHandle(pixel, "handle", () => this.#startPointDrag(shape, index)));
    }
    return element;
  }

  #getPoint({ clientX, clientY }) {
    const { left, top, width, height } = this.viewer.svg.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map(roundFraction);
  }

  #isNear(first, second) {
    const [[x0, y0], [x1, y1]] = scalePoints([first, second], this.viewer.size);
    return Math.hypot(x1 - x0, y1 - y0) < SNAP_DISTANCE;
  }

  #startPointDrag(shape, index) {
    this.model.selection = shape;
    this.#applyDrag = (point) => (shape.points[index] = point);
  }

  #startShapeDrag(shape) {
    const startPoints = structuredClone(shape.points);
    this.model.selection = shape;
    this.#applyDrag = (point) => {
      // The shift is limited so that every point stays inside the frame.
      const shift = [0, 1].map((axis) => {
        const values = startPoints.map((start) => start[axis]);
        return Math.min(Math.max(point[axis] - this.#dragStart[axis], -Math.min(...values)), 1 - Math.max(...values));
      });
      for (const [index, [x, y]] of startPoints.entries())
        shape.points[index] = [x + shift[0], y + shift[1]].map(roundFraction);
    };
  }

  #handleDown(event) {
    this.viewer.svg.setPointerCapture(event.pointerId);
    this.#dragStart = this.#pointer = this.#getPoint(event);
    if (this.model.tool) this.#addPoint(this.#pointer);
    else if (!this.#applyDrag) this.model.selectShape(null);
  }

  #handleMove(event) {
    this.#pointer = this.#getPoint(event);
    this.#applyDrag?.(this.#pointer);
    if (this.#applyDrag || this.#draft.length) this.render();
  }

  #handleUp(event) {
    if (this.model.tool === "lines" && this.#draft.length) this.#addPoint(this.#getPoint(event)); // Drawn by dragging.
    this.#endDrag();
  }

  #endDrag() {
    if (!this.#applyDrag) return;
    this.#applyDrag = null;
    const { kind, points } = this.model.selection;
    // A polygon's point that is dropped onto its neighbor is removed.
    const index = points.findIndex(
      (point, i) =>
        point === this.#pointer && [i - 1, (i + 1) % points.length].some((j) => this.#isNear(point, points.at(j))),
    );
    if (index >= 0 && !POINT_COUNTS[kind] && points.length > 3) points.splice(index, 1);
    this.model.commitChange();
  }

  #addPoint(point) {
    const draft = this.#draft;
    // A click on the first point closes a polygon, as does the second click of a double click.
    if (draft.length && (this.#isNear(point, draft[0]) || this.#isNear(point, draft.at(-1))))
      return this.finishPolygon();
    draft.push(point);
    if (draft.length === POINT_COUNTS[this.model.tool]) this.model.addShape(draft);
    else this.render();
  }
}
