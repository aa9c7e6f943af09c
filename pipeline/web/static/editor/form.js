// The panels beside the image: names, legs and calibration distances.

import { createButton, createElement, createHint, createLabel, createPanel, createSelect } from "../lib/dom.js";
import { capitalizeText } from "../lib/format.js";

const LEG_OPTIONS = [["", "No leg"], ...["north", "east", "south", "west"].map((leg) => [leg, capitalizeText(leg)])];

function createShapeRow(model, shape, ...controls) {
  const onfocusin = () => model.selectShape(shape, { keepsForm: true });
  const removeButton = createButton("✕", () => model.removeShape(shape), { "aria-label": "Delete", title: "Delete" });
  return createElement(
    "div.shape-row",
    { onfocusin, "data-kind": shape.kind, "data-index": shape.index },
    controls,
    removeButton,
  );
}

function createNameInput(model, shape) {
  const oninput = (event) => {
    model.renameShape(shape, event.target.value.trim());
    model.commitChange({ keepsForm: true });
  };
  return createElement("input", {
    "aria-label": "Name",
    value: model.drawing[shape.kind][shape.index].name,
    maxlength: 100,
    oninput,
  });
}

function createLineRow(model, line, index) {
  const shape = { kind: "lines", index };
  const reverseLine = () => {
    line.points.reverse();
    model.commitChange();
  };
  return createShapeRow(
    model,
    shape,
    createNameInput(model, shape),
    createSelect("Leg", LEG_OPTIONS, line.leg ?? "", (leg) => model.setLeg(index, leg)),
    createButton("Flip", reverseLine, { title: "Swap forward and backward" }),
  );
}

function createMeterInput(model, label, value, setValue) {
  const oninput = (event) => {
    setValue(event.target.valueAsNumber);
    model.commitChange({ keepsForm: true });
  };
  const input = createElement("input", { type: "number", step: "any", "aria-label": label, value, oninput });
  return createElement("label", {}, label, input, "m");
}

function createRectangleInputs(model, calibration) {
  const sides = [1, 2].map((index) => calibration.ground_points[index]?.[index - 1]);
  const createSide = (label, index) =>
    createMeterInput(model, label, sides[index], (value) => {
      sides[index] = value;
      const [width, length] = sides;
      calibration.ground_points =
        width > 0 && length > 0
          ? [
              [0, 0],
              [width, 0],
              [width, length],
              [0, length],
            ]
          : [];
    });
  const useMapPositions = () => {
    calibration.ground_points = [0, null, null, null].map((value) => [value, value]);
    model.commitChange();
  };
  return [
    createHint("The sides of the rectangle, as measured on the ground:"),
    createElement("div.row", {}, ["A to B", "B to C"].map(createSide)),
    createButton("Enter map positions instead", useMapPositions),
  ];
}

function createMapInputs(model, calibration) {
  const createRow = (point, index) =>
    createElement(
      "div.row",
      {},
      ["east", "north"].map((axis, axisIndex) =>
        createMeterInput(model, `${"ABCD"[index]} ${axis}`, point[axisIndex], (value) => (point[axisIndex] = value)),
      ),
    );
  return createElement(
    "details",
    { open: model.selection?.kind === "calibration" },
    createElement("summary", {}, "Positions on a map, from any origin"),
    calibration.ground_points.map(createRow),
  );
}

function createDistanceInputs(model, calibration) {
  const createLineSelect = (label, index) => {
    const options = model.drawing.lines.map(({ name }, lineIndex) => [String(lineIndex), name]);
    const selected = options.find(([, name]) => name === calibration.lines[index])?.[0];
    return createLabel(
      label,
      createSelect(label, options, selected, (lineIndex) => {
        calibration.lines[index] = model.drawing.lines[lineIndex].name;
        model.commitChange();
      }),
    );
  };
  return [
    createElement("div.row", {}, ["From", "To"].map(createLineSelect)),
    createMeterInput(model, "Distance", calibration.distance_m, (value) => (calibration.distance_m = value)),
  ];
}

function isRectangle(groundPoints) {
  const [width, length] = groundPoints[2] ?? [];
  return !groundPoints.length || String(groundPoints) === String([0, 0, width, 0, width, length, 0, length]);
}

function createCalibrationForm(model) {
  const { calibration, lines, speed_unit } = model.drawing;
  if (!calibration) {
    const useTwoLines = () => {
      const names = lines.slice(0, 2).map(({ name }) => name);
      model.drawing.calibration = { image_points: [], ground_points: [], lines: names, distance_m: null };
      model.commitChange();
    };
    return [
      createHint("Optional. It gives speeds and size classes."),
      lines.length >= 2 && createButton("Use the distance between two lines", useTwoLines),
    ];
  }
  const unitSelect = createSelect(
    "Speed unit",
    [
      ["km/h", "km/h"],
      ["mph", "mph"],
    ],
    speed_unit,
    (unit) => {
      model.drawing.speed_unit = unit;
      model.commitChange();
    },
  );
  const usesLines = calibration.lines.length > 0;
  const createPointInputs = isRectangle(calibration.ground_points) ? createRectangleInputs : createMapInputs;
  return [
    createShapeRow(
      model,
      { kind: "calibration", index: 0 },
      createElement("span", {}, usesLines ? "Two lines" : "Four points"),
      unitSelect,
    ),
    (usesLines ? createDistanceInputs : createPointInputs)(model, calibration),
  ];
}

export function createForm(model) {
  const { lines, zones, exclusions } = model.drawing;
  const createZoneRow = (_, index) =>
    createShapeRow(model, { kind: "zones", index }, createNameInput(model, { kind: "zones", index }));
  const createExclusionRow = (_, index) =>
    createShapeRow(
      model,
      { kind: "exclusions", index },
      createElement("span", { tabindex: 0 }, `excluded ${index + 1}`),
    );
  return [
    createPanel(
      "Lines",
      lines.map((line, index) => createLineRow(model, line, index)),
      createHint(
        "The arrow marks the direction forward. ",
        "For turning movements, draw one line across each leg and choose its compass side.",
      ),
    ),
    createPanel(
      "Zones",
      zones.length ? zones.map(createZoneRow) : createHint("A zone gives occupancy, dwell times and events."),
    ),
    createPanel(
      "Exclusions",
      exclusions.length ? exclusions.map(createExclusionRow) : createHint("Nothing is detected in an exclusion."),
    ),
    createPanel("Calibration", createCalibrationForm(model)),
  ];
}
