// Builds elements from values. Nothing in the console is parsed as HTML, so a name is always text.

function configureElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return setChildren(element, children);
}

/** Replaces the children of `element`. Arrays are flattened; false, null and undefined are skipped. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

/** Creates an element from a selector such as "div.row.tight". */
export function createElement(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  return configureElement(element, attributes, children);
}

export function createSvgElement(tag, attributes = {}, ...children) {
  return configureElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

export function createButton(text, onclick, attributes = {}) {
  return createElement("button", { type: "button", onclick, ...attributes }, text);
}

/** `options` holds [value, text] pairs. */
export function createSelect(label, options, selectedValue, handleChange) {
  return createElement(
    "select",
    { "aria-label": label, onchange: (event) => handleChange(event.target.value) },
    options.map(([value, text]) => createElement("option", { value, selected: value === selectedValue }, text)),
  );
}

export function createLabel(text, control) {
  return createElement("label", {}, text, control);
}

export function createPanel(title, ...children) {
  return createElement("section.panel", {}, createElement("h2", {}, title), children);
}

export function createHint(...children) {
  return createElement("p.muted", {}, children);
}

export function createTable(headings, rows) {
  const createRow = (tag, cells) =>
    createElement(
      "tr",
      {},
      cells.map((cell) => createElement(tag, {}, cell ?? "")),
    );
  const head = createElement("thead", {}, createRow("th", headings));
  const body = createElement(
    "tbody",
    {},
    rows.map((row) => createRow("td", row)),
  );
  return createElement("div.table-scroll", {}, createElement("table", {}, head, body));
}

/** `entries` holds [term, description] pairs; those without a description are skipped. */
export function createFigures(entries) {
  const createFigure = ([term, value]) =>
    value != null && createElement("div", {}, createElement("dt", {}, term), createElement("dd", {}, value));
  return createElement("dl.figures", {}, entries.map(createFigure));
}
