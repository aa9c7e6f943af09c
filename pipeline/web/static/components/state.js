import { createElement } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";
import { site } from "../lib/site.js";

/** Returns a badge that follows the camera's state. */
export function createStateBadge(camera, signal) {
  const badge = createElement("span");
  site.observeStatus(() => {
    const { state, tone } = site.getCameraStatus(camera);
    Object.assign(badge, { className: `state ${tone}`, textContent: capitalizeText(state) });
  }, signal);
  return badge;
}
