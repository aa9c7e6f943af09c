// The drawing being edited, with the tool, the selection and the undo history. It emits "change".

const DEFAULT_NAMES = { lines: "line", zones: "zone" };

export class EditorModel extends EventTarget {
  tool = null; // The kind of shape being drawn.
  selection = null; // {kind, index}
  #history = [];

  constructor(drawing) {
    super();
    this.markSaved(drawing);
  }

  get hasChanges() {
    return JSON.stringify(this.drawing) !== this.savedText;
  }

  get canUndo() {
    return this.#history.length > 1;
  }

  markSaved(drawing) {
    this.drawing = structuredClone(drawing);
    this.savedText = JSON.stringify(drawing);
    this.commitChange();
  }

  /** Records the current drawing as one undo step. `keepsForm` spares the form a rebuild while it is being filled. */
  commitChange({ keepsForm = false } = {}) {
    const text = JSON.stringify(this.drawing);
    if (text !== this.#history.at(-1)) this.#history.push(text);
    this.dispatchEvent(new CustomEvent("change", { detail: { keepsForm } }));
  }

  undoChange() {
    if (this.canUndo) this.#history.pop();
    this.drawing = JSON.parse(this.#history.at(-1));
    this.selectTool(null);
  }

  selectTool(tool) {
    Object.assign(this, { tool, selection: null });
    this.commitChange();
  }

  selectShape(selection, options) {
    this.selection = selection;
    this.commitChange(options);
  }

  isSelected({ kind, index }) {
    return this.selection?.kind === kind && this.selection.index === index;
  }

  addShape(points) {
    const kind = this.tool;
    const shapes = this.drawing[kind];
    if (kind === "calibration") {
      this.drawing.calibration = { image_points: points, ground_points: [], lines: [], distance_m: null };
    } else if (kind === "exclusions") {
      shapes.push(points);
    } else {
      let number = 1;
      while (shapes.some(({ name }) => name === `${DEFAULT_NAMES[kind]} ${number}`)) number += 1;
      shapes.push({ name: `${DEFAULT_NAMES[kind]} ${number}`, points, ...(kind === "lines" && { leg: null }) });
    }
    this.tool = null;
    this.selectShape({ kind, index: kind === "calibration" ? 0 : shapes.length - 1 });
  }

  removeShape({ kind, index }) {
    const [removed] = kind === "calibration" ? [] : this.drawing[kind].splice(index, 1);
    if (kind === "calibration" || (kind === "lines" && this.drawing.calibration?.lines.includes(removed.name))) {
      this.drawing.calibration = null;
    }
    this.selectShape(null);
  }

  renameShape({ kind, index }, name) {
    const shape = this.drawing[kind][index];
    const { calibration } = this.drawing;
    if (kind === "lines" && calibration)
      calibration.lines = calibration.lines.map((old) => (old === shape.name ? name : old));
    shape.name = name;
  }

  /** A line that still has its default name is named after its leg. */
  setLeg(index, leg) {
    const line = this.drawing.lines[index];
    const hasDefaultName = /^line \d+$/.test(line.name) || line.name === line.leg;
    if (leg && hasDefaultName && !this.drawing.lines.some(({ name }) => name === leg))
      this.renameShape({ kind: "lines", index }, leg);
    line.leg = leg || null;
    this.commitChange();
  }
}
