// A stacked bar chart of counts per interval. Intervals with missing video are shaded.

import { createElement, createSvgElement, setChildren } from "../lib/dom.js";
import { formatCount, formatDate, formatMinute, formatPercent, getColor } from "../lib/format.js";

const MARGIN = { left: 40, top: 8, bottom: 20 };
const MIN_LABEL_SPACING = 78;
const MAX_COLUMN_WIDTH = 90;
const COMPLETE_COVERAGE = 0.99;

/** Returns the smallest of 1, 2, 5, 10, 20, ... that reaches `maximum` in at most `maxTickCount` steps. */
function getTickStep(maximum, maxTickCount) {
  const magnitude = 10 ** Math.floor(Math.log10(Math.max(maximum / maxTickCount, 1)));
  return magnitude * [1, 2, 5, 10].find((factor) => factor * magnitude * maxTickCount >= maximum);
}

function createBars(intervals, series, getIntervalUrl, { width, height }) {
  const totals = intervals.map((_, index) => series.reduce((sum, { counts }) => sum + counts[index], 0));
  const maximum = Math.max(...totals, 1);
  const step = getTickStep(maximum, height > 160 ? 5 : 3);
  const tickCount = Math.ceil(maximum / step);
  const plotHeight = height - MARGIN.top - MARGIN.bottom;
  const getY = (count) => MARGIN.top + plotHeight * (1 - count / (step * tickCount));
  const columnWidth = Math.min((width - MARGIN.left) / intervals.length, MAX_COLUMN_WIDTH);
  const spansDays = formatDate(intervals[0].start) !== formatDate(intervals.at(-1).start);

  const createTick = (_, index) => [
    createSvgElement("line", { x1: MARGIN.left, x2: width, y1: getY(index * step), y2: getY(index * step) }),
    createSvgElement(
      "text",
      { x: MARGIN.left - 6, y: getY(index * step) + 4, "text-anchor": "end" },
      formatCount(index * step),
    ),
  ];
  const createColumn = ({ start, coverage }, index) => {
    const x = MARGIN.left + index * columnWidth;
    const label = (spansDays ? `${start.slice(5, 10)} ` : "") + formatMinute(start);
    const hasLabel = index % Math.ceil(MIN_LABEL_SPACING / columnWidth) === 0 && x + 6 * label.length < width;
    const className = coverage < COMPLETE_COVERAGE ? "column incomplete" : "column";
    let sum = 0;
    const bars = series.map(({ counts }, seriesIndex) => {
      const [bottom, top] = [getY(sum), getY((sum += counts[index]))];
      const bounds = { x: x + 0.12 * columnWidth, y: top, width: 0.76 * columnWidth, height: bottom - top };
      return counts[index] > 0 && createSvgElement("rect", { ...bounds, style: { fill: getColor(seriesIndex) } });
    });
    return createSvgElement(
      "a",
      { href: getIntervalUrl(intervals[index]), tabindex: -1 },
      createSvgElement(
        "title",
        {},
        `${label}: ${totals[index]} counted, ${formatPercent(coverage)} of the video analyzed`,
      ),
      createSvgElement("rect", { class: className, x, y: MARGIN.top, width: columnWidth, height: plotHeight }),
      bars,
      hasLabel && createSvgElement("text", { x: x + 0.12 * columnWidth, y: height - 4 }, label),
    );
  };
  return [Array.from({ length: tickCount + 1 }, createTick), intervals.map(createColumn)];
}

/** `series` holds {label, counts}, with one count per interval. */
export function createChart(intervals, series, getIntervalUrl) {
  const svg = createSvgElement("svg", { class: "chart", role: "img", "aria-label": "Counts per interval" });
  const container = createElement("div", {}, svg);
  const observer = new ResizeObserver(() => {
    if (!container.isConnected) observer.disconnect();
    else if (container.clientWidth > MARGIN.left)
      setChildren(svg, createBars(intervals, series, getIntervalUrl, svg.getBoundingClientRect()));
  });
  observer.observe(container);
  return container;
}

export function createLegend(series) {
  const createEntry = ({ label }, index) =>
    createElement("span", {}, createElement("i", { style: { background: getColor(index) } }), label);
  return createElement("div.row.legend", {}, series.map(createEntry));
}
