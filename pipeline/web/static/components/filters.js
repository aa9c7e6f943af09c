// Filter controls whose values live in the page's URL, so that a view can be bookmarked.

import { getPageUrl } from "../lib/api.js";
import { createElement, createLabel, createSelect } from "../lib/dom.js";

export class Filters {
  constructor({ camera, parameters }, pageName, defaults = {}) {
    this.values = { ...defaults, ...parameters };
    this.applyValues = (changes) => location.assign(getPageUrl(camera, pageName, { ...parameters, ...changes }));
  }

  createSelect(label, key, options) {
    return createLabel(
      label,
      createSelect(label, options, this.values[key] ?? "", (value) => this.applyValues({ [key]: value })),
    );
  }

  /** The server reads a time without an offset in the camera's time zone. */
  createRangeInputs() {
    return Object.entries({ start: "From", end: "To" }).map(([key, label]) => {
      const value = this.values[key]?.slice(0, 16) ?? "";
      const applyInput = () => input.value !== value && this.applyValues({ [key]: input.value });
      const onkeydown = (event) => event.key === "Enter" && input.blur();
      const input = createElement("input", { type: "datetime-local", value, onblur: applyInput, onkeydown });
      return createLabel(label, input);
    });
  }
}
