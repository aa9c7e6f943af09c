// Thumbnails of crossings and events. Each opens a dialog with what is needed to find it in the video.

import { fetchJson, getApiUrl, startQueryPolling } from "../lib/api.js";
import { createButton, createElement, createHint, setChildren } from "../lib/dom.js";
import {
  capitalizeText,
  formatDate,
  formatDateTime,
  formatDuration,
  formatOffset,
  formatSecond,
} from "../lib/format.js";
import { site } from "../lib/site.js";

const REFRESH_PERIOD_MS = 2000;

function describeCrossing(crossing) {
  const speed = crossing.speed == null ? null : `${Math.round(crossing.speed)} ${crossing.speed_unit}`;
  const sizeClass = crossing.size_class === "unclassified" ? null : crossing.size_class;
  return {
    title: `${crossing.line} · ${crossing.direction}`,
    time: crossing.time,
    note: [speed, sizeClass].filter(Boolean).join(" · "),
    thumbnailUrl: crossing.thumbnail_url,
    imageUrl: crossing.image_url,
    details: [
      ["Time", formatDateTime(crossing.time)],
      ["Track", crossing.track_id],
      ["Frame", crossing.frame_index],
      ["Speed", speed],
      ["Size class", sizeClass],
      ["File", crossing.source_file],
      ["Position in file", crossing.source_file && formatOffset(crossing.source_offset_s)],
    ],
  };
}

function describeEvent(event) {
  const duration = event.duration_s == null ? "ongoing" : formatDuration(event.duration_s);
  return {
    title: capitalizeText(event.kind) + (event.zone ? ` · ${event.zone}` : ""),
    time: event.start_time,
    note: `${event.camera} · ${duration}${event.clip_url ? " · clip" : ""}`,
    thumbnailUrl: event.snapshot_url,
    imageUrl: event.snapshot_url,
    clipUrl: event.clip_url,
    details: [
      ["Camera", event.camera],
      ["Start", formatDateTime(event.start_time)],
      ["End", event.end_time ? formatDateTime(event.end_time) : "ongoing"],
      ["Track", event.track_id],
      ["Frame", event.frame_index],
      ["Clip", event.clip_url && createElement("a", { href: event.clip_url, download: true }, "Download")],
    ],
  };
}

const DESCRIBERS = { crossings: describeCrossing, events: describeEvent };

function openDetails({ title, imageUrl, clipUrl, details }) {
  const media = clipUrl
    ? createElement("video", { src: clipUrl, poster: imageUrl, controls: true })
    : imageUrl && createElement("img", { src: imageUrl, alt: title });
  const rows = details
    .filter(([, value]) => value != null)
    .map(([term, value]) => [createElement("dt", {}, term), createElement("dd", {}, value)]);
  const heading = createElement(
    "div.row.spread",
    {},
    createElement("h2", {}, title),
    createButton("Close", () => dialog.close()),
  );
  const content = createElement("div.panel", {}, heading, media, createElement("dl", {}, rows));
  const dialog = createElement("dialog", { closedby: "any", onclose: () => dialog.remove() }, content);
  document.querySelector("main").append(dialog);
  dialog.showModal();
}

function createTile(description) {
  const { title, time, note, thumbnailUrl } = description;
  const image = createElement("img", { loading: "lazy", src: thumbnailUrl, alt: "" });
  const lines = [`${formatDate(time)} ${formatSecond(time)}`, note].map((text) =>
    createElement("span.muted", {}, text),
  );
  const content = [image, createElement("strong", {}, title), lines];
  return createButton(content, () => openDetails(description), { class: "tile", title });
}

/**
 * Returns the tiles of `resource` ("crossings" or "events"), newest first. The first page refreshes itself until the
 * user loads a further one. A strip is one row, without further pages.
 */
export function createTileList(resource, parameters, { signal, emptyText, isStrip = false }) {
  const grid = createElement(isStrip ? "div.tiles.strip" : "div.tiles");
  const hint = createHint("Loading…");
  const moreButton = createButton("Load more", () => loadPage(nextCursor), { hidden: true });
  let tiles = new Map(); // By the item's JSON, so that an unchanged tile keeps its image and focus.
  let nextCursor = null;
  let isPaging = false;
  let isLoaded = false;

  async function loadPage(cursor) {
    isPaging ||= cursor !== null;
    try {
      const page = await fetchJson(getApiUrl(resource, { ...parameters, cursor, limit: isStrip ? 10 : 48 }), {
        signal,
      });
      if (isPaging && !cursor) return;
      const oldTiles = tiles;
      tiles = new Map(cursor ? oldTiles : []);
      for (const item of page.items) {
        const key = JSON.stringify(item);
        tiles.set(key, oldTiles.get(key) ?? createTile(DESCRIBERS[resource](item)));
      }
      if (String([...tiles.keys()]) !== String([...oldTiles.keys()])) setChildren(grid, [...tiles.values()]);
      isLoaded = true;
      nextCursor = page.next_cursor;
      moreButton.hidden = isStrip || !nextCursor;
      const summary = nextCursor ? `The latest ${tiles.size}` : `${tiles.size} in total`;
      Object.assign(hint, { textContent: tiles.size ? summary : emptyText, hidden: isStrip && tiles.size > 0 });
    } catch (error) {
      Object.assign(hint, { textContent: error.message, hidden: false });
    }
  }

  startQueryPolling(() => isPaging || (isLoaded && !site.isRunning) || loadPage(null), REFRESH_PERIOD_MS, signal);
  return createElement("div.stack", {}, hint, grid, moreButton);
}
