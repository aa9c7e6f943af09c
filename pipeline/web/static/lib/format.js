// The API gives times in ISO 8601 in the camera's time zone, so slicing them shows the camera's local time.

export const formatDate = (time) => time.slice(0, 10);
export const formatMinute = (time) => time.slice(11, 16);
export const formatSecond = (time) => time.slice(11, 19);
export const formatDateTime = (time) => `${formatDate(time)} ${formatSecond(time)} (UTC${time.slice(-6)})`;
export const formatCount = (count) => count.toLocaleString("en");
export const formatPercent = (fraction) => `${Math.floor(100 * fraction + 1e-6)}%`;

export function formatSpan(start, end) {
  const endDate = formatDate(end) === formatDate(start) ? "" : `${formatDate(end)} `;
  return `${formatDate(start)} ${formatMinute(start)} to ${endDate}${formatMinute(end)}`;
}

export function formatDuration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Formats a position in a video file as a player shows it. */
export function formatOffset(seconds) {
  const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${minutes}:${(Math.floor((seconds % 60) * 10) / 10).toFixed(1).padStart(4, "0")}`;
}

export function capitalizeText(text) {
  return text[0].toUpperCase() + text.slice(1).replaceAll("_", " ");
}

const COLORS = ["#3d8bfd", "#f59e3b", "#2fb87c", "#e25c9b", "#8f73e8", "#1fb6c9", "#d4b72a", "#ee6352"];

/** Returns a color per index; each further round through the palette is darker or lighter. */
export function getColor(index) {
  const tint = ["white 0%", "black 35%", "white 45%"][Math.floor(index / COLORS.length) % 3];
  return `color-mix(in srgb, ${COLORS[index % COLORS.length]}, ${tint})`;
}
