// The cameras and their status, shared by all pages.

import { fetchJson, getApiUrl } from "./api.js";

const STATE_TONES = { up: "good", starting: "warning", down: "bad", failed: "bad" };

class Site extends EventTarget {
  isRunning = false;
  configPath = "";
  cameras = [];
  status = { cameras: [] };

  async loadCameras() {
    const { is_running, config_path, cameras } = await fetchJson(getApiUrl("cameras"));
    Object.assign(this, { isRunning: is_running, configPath: config_path, cameras });
  }

  async loadStatus() {
    this.status = await fetchJson(getApiUrl("status"));
    this.dispatchEvent(new Event("status"));
  }

  findCamera(name) {
    return this.cameras.find((camera) => camera.name === name);
  }

  /** Returns a camera's status. A camera of an earlier run has the state "stopped". */
  getCameraStatus(camera) {
    const status = this.status.cameras.find(({ name }) => name === camera.name) ?? {
      state: camera.is_complete ? "finished" : "stopped",
    };
    const isRunning = status.state === "up";
    return {
      ...status,
      isRunning,
      tone: STATE_TONES[status.state] ?? "",
      objectCount: camera.has_tracking ? status.active_track_count : status.active_object_count,
      frameRate: isRunning ? `${status.frames_per_second.toFixed(1)} fps` : null,
      latency: isRunning && status.latency_seconds != null ? `${Math.round(1000 * status.latency_seconds)} ms` : null,
    };
  }

  /** Calls `listener` now and after each status update, until `signal` aborts. */
  observeStatus(listener, signal) {
    listener();
    this.addEventListener("status", listener, { signal });
  }
}

export const site = new Site();
