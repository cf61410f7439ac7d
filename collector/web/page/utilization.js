// A node's utilization over time, under the phases of its jobs.
/** @import {Chart, Point, Utilization} from "./types.js" */
import { html, svg } from "./dom.js";
import { card, linkWith, quiet, since, whole } from "./parts.js";

const RANGES = ["1h", "6h", "1d", "7d"];
const TICK_SECONDS = [60, 300, 600, 1800, 3600, 10800, 21600, 86400, 604800];
const MOST_TICKS = 8;
const LANE_HEIGHT = 20;
const MOST_LANES = 6;
const PHASE_TINTS = 4;
/** @type {Record<string, string>} */
const RESOURCES = { cpu: "CPU", gpu: "GPU", memory: "Memory", io: "Disk", network: "Network" };

/** @typedef {(time: number) => number} Scale From a time to a percentage of the width. */

/**
 * Splits the points wherever samples are missing, so that no line stands for a time without any.
 * @param {Point[]} points
 * @param {Chart} chart
 */
function runsOf(points, { step, sampled }) {
  const gaps = points.map(([time], i) => time - (points[i - 1]?.[0] ?? time));
  const usual = gaps.toSorted((a, b) => a - b)[Math.floor((gaps.length - 1) / 2)] ?? 0;
  const longest = (sampled ? 6 : 2.5) * Math.max(usual, step);
  const starts = gaps.flatMap((gap, i) => (i === 0 || gap > longest ? [i] : []));
  return starts.map((start, i) => points.slice(start, starts[i + 1]));
}

/**
 * @param {Chart} chart
 * @param {Scale} at
 */
function phaseBoxes({ phases }, at) {
  const names = [...new Set(phases.map((phase) => phase.name))];
  /** @type {number[]} */
  const laneEnds = [];
  return phases.map(({ name, start, end }) => {
    const free = laneEnds.findIndex((time) => time <= start);
    const lane = free >= 0 ? free : Math.min(laneEnds.length, MOST_LANES - 1);
    laneEnds[lane] = end;
    const place = { x: `${at(start)}%`, width: `${Math.max(0, at(end) - at(start))}%` };
    return { name, lane, place, tint: `tint-${names.indexOf(name) % PHASE_TINTS}` };
  });
}

/** @param {ReturnType<typeof phaseBoxes>} boxes */
function phasesRow(boxes) {
  const lanes = boxes.reduce((most, box) => Math.max(most, box.lane + 1), 0);
  const bars = boxes.map(({ name, lane, place, tint }) =>
    svg(
      "svg",
      { ...place, y: lane * LANE_HEIGHT, height: LANE_HEIGHT - 2 },
      svg("title", {}, name),
      svg("rect", { class: tint, width: "100%", height: "100%" }),
      svg("text", { x: 4, y: 13 }, name),
    ),
  );
  return [
    html("span", { class: "dim" }, "Phase"),
    svg("svg", { class: "phases", width: "100%", height: lanes * LANE_HEIGHT }, bars),
  ];
}

/**
 * @param {Chart["series"][number]} series
 * @param {Chart} chart
 * @param {Scale} at
 * @param {ReturnType<typeof phaseBoxes>} boxes
 */
function seriesRow({ resource, points }, chart, at, boxes) {
  /**
   * @param {Point[]} run
   * @param {1 | 2 | 3} part The mean, the least or the most.
   */
  const line = (run, part) =>
    run.map((point) => `${at(point[0]).toFixed(2)} ${(100 - point[part]).toFixed(1)}`).join(" ");
  const runs = runsOf(points, chart);
  const name = RESOURCES[resource] ?? resource;
  const latest = `last ${whole(points.at(-1)?.[1] ?? 0)}%`;
  const [least, most] = [
    Math.min(...points.map((p) => p[2])),
    Math.max(...points.map((p) => p[3])),
  ];
  const plot = svg(
    "svg",
    {
      class: "plot",
      viewBox: "0 0 100 100",
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `${name}, from ${whole(least)}% to ${whole(most)}%`,
    },
    boxes
      .filter((box) => box.lane === 0)
      .map(({ place, tint }) => svg("rect", { class: tint, ...place, height: 100 })),
    svg("path", {
      class: "range",
      d: runs.map((run) => `M${line(run, 3)} ${line(run.toReversed(), 2)}z`).join(""),
    }),
    svg("path", { class: "mean", d: runs.map((run) => `M${line(run, 1)}h0`).join("") }),
  );
  return [html("div", {}, html("b", {}, name), html("small", { class: "dim" }, latest)), plot];
}

/**
 * In the browser's time zone.
 * @param {Chart} chart
 * @param {Scale} at
 */
function timeAxis(chart, at) {
  const wanted = (chart.until - chart.since) / MOST_TICKS;
  const step = TICK_SECONDS.find((seconds) => seconds >= wanted) ?? wanted;
  const zone = new Date().getTimezoneOffset() * 60;
  const format = new Intl.DateTimeFormat(
    [],
    step >= 86400 ? { month: "short", day: "numeric" } : { timeStyle: "short", hourCycle: "h23" },
  );
  const ticks = [];
  for (
    let time = Math.ceil((chart.since - zone) / step) * step + zone;
    time < chart.until;
    time += step
  ) {
    ticks.push(
      svg(
        "text",
        { x: `${at(time)}%`, y: 11, "text-anchor": "middle" },
        format.format(time * 1000),
      ),
    );
  }
  return [html("span"), svg("svg", { class: "axis", width: "100%", height: 14 }, ticks)];
}

/** @param {Chart} chart */
function plots(chart) {
  if (!chart.series.length) return quiet("There are no samples in this time.");
  /** @type {Scale} */
  const at = (time) => (100 * Math.max(0, time - chart.since)) / (chart.until - chart.since);
  const boxes = phaseBoxes(chart, at);
  return html(
    "div",
    { class: "plots" },
    boxes.length > 0 && phasesRow(boxes),
    chart.series.flatMap((series) => seriesRow(series, chart, at, boxes)),
    timeAxis(chart, at),
  );
}

/** @param {Utilization | undefined} utilization */
export function utilizationCard(utilization) {
  const chart = utilization?.chart;
  const ranges = RANGES.map((range) =>
    html("a", { href: linkWith({ since: range }), "aria-current": range === since }, range),
  );
  const key = `0 to 100%; the line is the mean, and the band the range${chart?.sampled ? "; read in parts" : ""}`;
  return card(
    "Utilization",
    html("span", { class: "ranges" }, key, ranges),
    chart ? plots(chart) : quiet(utilization?.error ?? "Reading…"),
  );
}
