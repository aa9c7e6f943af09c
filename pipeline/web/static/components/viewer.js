// A camera's image with its boxes, trails and shapes. It requests frames only while it is on screen.

import { fetchJson, getCameraUrl, startPolling } from "../lib/api.js";
import { createElement, createSvgElement, setChildren } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";
import { site } from "../lib/site.js";
import { createShapeElement, listShapes } from "./shapes.js";

const TRAIL_DURATION_S = 6;
const VELOCITY_ARROW_S = 0.4;
const IMAGE_WIDTHS = [400, 640]; // Few sizes, so that viewers share their images. Wider views get the default.

const getTrackColor = (trackId) => `hsl(${(trackId * 137.5) % 360} 90% 66%)`;

function strokePath(context, points) {
  context.beginPath();
  for (const point of points) context.lineTo(...point);
  context.stroke();
}

export class Viewer {
  options = {
    layer: "image",
    boxes: true,
    trails: true,
    shapes: true,
    labels: true,
    trajectories: false,
    minImageWidth: 640,
  };
  size = { width: 0, height: 0 };
  #image = createElement("img", { alt: "" });
  #trajectoryCanvas = createElement("canvas");
  #trackCanvas = createElement("canvas");
  #caption = createElement("p");
  svg = createSvgElement("svg");
  #frame = null;
  #trails = new Map();
  #trajectories = null;
  #isOnScreen = false;
  #showsStill = false;

  constructor(camera, { signal, periodMs, ...options }) {
    Object.assign(this, { camera, signal });
    Object.assign(this.options, options);
    const layers = [this.#image, this.#trajectoryCanvas, this.#trackCanvas, this.svg, this.#caption];
    const viewer = createElement("div.viewer", {}, layers);
    viewer.style.setProperty("--aspect", camera.width ? camera.width / camera.height : 16 / 9);
    this.element = createElement("div.stage", {}, viewer);
    const observers = [
      new IntersectionObserver((entries) => (this.#isOnScreen = entries.at(-1).isIntersecting)),
      new ResizeObserver(([{ contentRect }]) => {
        this.size = contentRect;
        this.setOptions({});
      }),
    ];
    for (const observer of observers) {
      observer.observe(viewer);
      signal.addEventListener("abort", () => observer.disconnect());
    }
    requestAnimationFrame(() => setTimeout(() => startPolling(() => this.#update(), periodMs, signal)));
  }

  setOptions(options) {
    Object.assign(this.options, options);
    this.renderShapes();
    this.#drawTracks();
    this.#drawTrajectories();
  }

  /** Returns a checkbox for a boolean option. */
  createToggle(option) {
    const onchange = (event) => this.setOptions({ [option]: event.target.checked });
    const checkbox = createElement("input", { type: "checkbox", checked: this.options[option], onchange });
    return createElement("label", {}, checkbox, capitalizeText(option));
  }

  /** The editor replaces this method. */
  renderShapes() {
    const shapes = this.options.shapes ? listShapes(this.camera.drawing) : [];
    const visibleShapes = shapes.filter(({ kind }) => kind !== "calibration");
    setChildren(
      this.svg,
      visibleShapes.map((shape) => createShapeElement(shape, this.size)),
    );
  }

  async #update() {
    const status = site.getCameraStatus(this.camera);
    this.#caption.textContent = status.isRunning ? "" : (status.error ?? "");
    if (!status.isRunning) return this.#showStill();
    if (!this.#isOnScreen) return;
    const width = IMAGE_WIDTHS.find((width) => this.size.width <= width && width >= this.options.minImageWidth);
    const url = getCameraUrl(this.camera, "frame", { layer: this.options.layer, width });
    const frame = await fetchJson(url, { signal: this.signal });
    const image = createElement("img", { alt: "", src: frame.image });
    await image.decode(); // Before it is shown, so that it appears together with its boxes.
    this.#image.replaceWith(image);
    this.#image = image;
    this.#showsStill = false;
    this.#showFrame(frame);
  }

  #showStill() {
    if (this.#showsStill || !this.camera.width) return;
    this.#showsStill = true;
    this.#image.onerror = ({ target }) => target.removeAttribute("src");
    this.#image.src = getCameraUrl(this.camera, "media/still.jpg");
    this.#showFrame(null);
  }

  #showFrame(frame) {
    const extendTrail = ({ track_id, x, y, width, height }) => {
      const trail = this.#trails.get(track_id)?.filter(({ time }) => time > frame.timestamp - TRAIL_DURATION_S) ?? [];
      return [track_id, [...trail, { time: frame.timestamp, x: x + width / 2, y: y + height / 2 }]];
    };
    this.#frame = frame;
    this.#trails = new Map(frame?.tracks.map(extendTrail));
    this.#drawTracks();
  }

  /** Clears `canvas` and returns its context, in CSS pixels. */
  #resetCanvas(canvas) {
    canvas.width = this.size.width * devicePixelRatio;
    canvas.height = this.size.height * devicePixelRatio;
    const context = canvas.getContext("2d");
    context.scale(devicePixelRatio, devicePixelRatio);
    return Object.assign(context, { lineWidth: 1.5, lineJoin: "round", font: "600 10px system-ui" });
  }

  #drawTracks() {
    const context = this.#resetCanvas(this.#trackCanvas);
    if (!this.#frame) return;
    const scale = this.size.width / this.#frame.width;
    const showsObjects = this.options.layer !== "image" || !this.camera.has_tracking;
    for (const box of showsObjects ? this.#frame.objects : this.#frame.tracks) {
      const [x, y, width, height] = [box.x, box.y, box.width, box.height].map((value) => value * scale);
      context.strokeStyle = context.fillStyle = showsObjects ? "#fff" : getTrackColor(box.track_id);
      if (this.options.boxes) context.strokeRect(x, y, width, height);
      if (this.options.layer === "flow" && box.velocity_x != null) {
        const [centerX, centerY, length] = [x + width / 2, y + height / 2, VELOCITY_ARROW_S * scale];
        strokePath(context, [
          [centerX, centerY],
          [centerX + box.velocity_x * length, centerY + box.velocity_y * length],
        ]);
      }
      if (showsObjects) continue;
      if (this.options.trails)
        strokePath(
          context,
          this.#trails.get(box.track_id).map(({ x, y }) => [x * scale, y * scale]),
        );
      if (this.options.boxes && this.options.labels) {
        context.fillRect(x - 0.75, y - 13, context.measureText(box.track_id).width + 7, 13);
        context.fillStyle = "#000";
        context.fillText(box.track_id, x + 3, y - 3);
      }
    }
  }

  /** Draws the stored trajectories, with a hue for the direction of travel. */
  async #drawTrajectories() {
    if (this.options.trajectories) {
      this.#trajectories ??= fetchJson(getCameraUrl(this.camera, "trajectories"));
    }
    const { trajectories = [] } = this.options.trajectories ? await this.#trajectories : {};
    const context = this.#resetCanvas(this.#trajectoryCanvas);
    context.lineWidth = Math.min(this.size.width / 640, 1.5);
    context.globalAlpha = Math.min(Math.max(6 / Math.sqrt(trajectories.length), 0.2), 0.8);
    for (const { points } of this.options.trajectories ? trajectories : []) {
      const pixels = points.map(([x, y]) => [x * this.size.width, y * this.size.height]);
      const [[x0, y0], [x1, y1]] = [pixels[0], pixels.at(-1)];
      context.strokeStyle = `hsl(${Math.atan2(y1 - y0, x1 - x0)}rad 90% 62%)`;
      strokePath(context, pixels);
    }
  }
}
