// The model's health: counts, charts and rejections.

import { get } from "./api.js";
import { Chart } from "./chart.js";
import { byId, element, number, percent, redraw, showProblem } from "./dom.js";

const STALE_SECONDS = 30;

const charts = {
  rate: new Chart(byId("rate-chart")),
  lag: new Chart(byId("lag-chart")),
  error: new Chart(byId("error-chart"), { digits: 3, fromZero: false }),
  drift: new Chart(byId("drift-chart"), { digits: 2, limit: 1 }),
};
let previous = null;

export function showStatus(status) {
  byId("model").textContent = `model ${status.model}`;
  showHealth(...healthOf(status));
  showProblem(byId("problem"), status.problem);
  showCounts(status);
  plot(status);
}

export function showOutage(message) {
  showHealth("No answer", "bad");
  showProblem(byId("problem"), message);
  plot(null);
}

function healthOf(status) {
  if (status.drift.runaway) return ["Wrong answers", "bad"];
  if (status.store_reachable && !status.learner_alive) return ["No learner", "bad"];
  if (status.problem) return ["Held up", "bad"];
  if (status.drift.alarm) return ["Drift alarm", "warn"];
  if (status.model_age_seconds > STALE_SECONDS) {
    return [`${number(status.model_age_seconds)} s behind`, "warn"];
  }
  return ["Live", "good"];
}

function showHealth(text, tone) {
  byId("health").className = `pill ${tone}`;
  redraw(byId("health"), text, () => [text]);
}

function showCounts(status) {
  const freshness = status.freshness_seconds;
  const counts = [
    ["Events", number(status.events)],
    ["Ratings", number(status.ratings)],
    ...(status.interactions ? [["Interactions", number(status.interactions)]] : []),
    ["Users", number(status.users)],
    ["Items", number(status.items)],
    ["Rejected", number(status.rejected)],
    ["Log to answer", freshness == null ? "–" : duration(freshness)],
    ["In 90% interval", percent(status.drift.coverage)],
  ];
  redraw(byId("counts"), counts, () =>
    counts.map(([name, value]) =>
      element("div", {}, element("dt", {}, name), element("dd", {}, value)),
    ),
  );
}

function duration(seconds) {
  if (seconds < 1) return `${number(1000 * seconds)} ms`;
  return seconds < 120 ? `${number(seconds, 1)} s` : `${number(seconds / 60)} min`;
}

function plot(status) {
  const time = performance.now() / 1000;
  // The count falls when a model is restored or rebuilt, which is no rate at all.
  const counted = status && previous && status.events >= previous.events;
  const rate = counted ? (status.events - previous.events) / (time - previous.time) : null;
  previous = status && { events: status.events, time };

  const drift = status?.drift;
  const scores = Object.entries(drift?.scores ?? {}).sort((a, b) => b[1] - a[1]);
  const [signal, score] = scores[0] ?? ["", null];
  charts.rate.add(time, [["", rate]]);
  charts.lag.add(time, [["", status?.lag]]);
  charts.error.add(time, [["model", drift?.rmse], ["baseline", drift?.baseline_rmse]]);
  charts.drift.add(time, [[signal && `highest: ${signal.replaceAll("_", " ")}`, score]]);
}

export async function refreshRejections() {
  const { rejections } = await get("rejections");
  const row = (...cells) => element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
  const none = element("td", { colSpan: 4, className: "quiet" }, "None.");
  redraw(byId("rejections"), rejections, () =>
    rejections.length === 0
      ? [element("tr", {}, none)]
      : rejections.map(({ time, reason, detail, topic, partition, offset }) =>
          row(
            new Date(1000 * time).toLocaleString(),
            element("span", { className: "pill bad" }, reason),
            detail,
            `${topic}, ${partition}, ${offset}`,
          ),
        ),
  );
}
