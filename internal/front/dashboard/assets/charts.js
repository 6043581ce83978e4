import { el, svg } from "./dom.js";
import { duration, short, sum } from "./format.js";

// timeline returns the steps of a history that are worth drawing, with the
// seconds that each covers: the first and the last may be only a part of one.
export function timeline(history) {
  const [start, since, now] = [history.start, history.since, history.now].map((text) => Date.parse(text) / 1000);
  const steps = [];
  for (let index = 0, from = start; from < now; index++, from += history.step_seconds) {
    const end = Math.min(from + history.step_seconds, now);
    const seconds = end - Math.max(from, since);
    if (seconds >= 1) steps.push({ index, seconds, age: now - end }); // a rate over less is noise
  }
  return { steps, seconds: now - Math.max(start, since) };
}

const axis = (...labels) =>
  el(
    "div",
    "axis",
    labels.map((label) => el("span", "", label)),
  );

const plot = (label, shapes) =>
  svg("svg", { class: "chart", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);

// rates draws a line for each of these results.
export function rates(series, results, { steps, seconds }) {
  const rate = (result, step) => series[result][step.index] / step.seconds;
  const peak = Math.max(0, ...results.flatMap((result) => steps.map((step) => rate(result, step))));
  const point = (result, step, age) =>
    `${(100 - (100 * age) / seconds).toFixed(1)},${(99 - (92 * rate(result, step)) / (peak || 1)).toFixed(1)}`;
  const line = (result) => {
    const middles = steps.map((step) => point(result, step, step.age + step.seconds / 2));
    const points = [point(result, steps[0], seconds), ...middles, point(result, steps.at(-1), 0)].join(" ");
    return svg("g", result, svg("polygon", { points: `0,100 ${points} 100,100` }), svg("polyline", { points }));
  };
  return el(
    "div",
    "",
    plot("Checks a second", steps.length > 0 && results.map(line)),
    axis(`${duration(seconds)} ago`, `peak ${short(peak)}/s`, "now"),
  );
}

export function histogram(usage) {
  const most = Math.max(1, ...usage);
  const bars = usage.map((n, i) => {
    const height = n > 0 ? Math.max(3, (94 * n) / most) : 0;
    const share = Math.round((100 * n) / Math.max(1, sum(usage)));
    return svg(
      "rect",
      { x: 10 * i + 0.7, y: 100 - height, width: 8.6, height, class: i === 9 ? "denied" : i >= 7 ? "warn" : "allowed" },
      svg("title", {}, `${share}% of checks left their key at ${10 * i}–${10 * i + 10}% of its limit`),
    );
  });
  return el("div", "", plot("Checks, by how much of its limit the key had used", bars), axis("0", "limit used", "100%"));
}
