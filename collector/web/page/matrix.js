// Figures between pairs of devices, as a heat map.
/** @import {Benchmark, Figure} from "./types.js" */
import { rounded, titleOf } from "./benchmarks.js";
import { html } from "./dom.js";
import { card, mark, whole } from "./parts.js";

const SHADES = 6;
const MOST_DEVICES = 72;
// The scale spans at least this share of the best figure, so that noise does not look like a fault.
const LEAST_SPAN = 0.4;

/** @param {Benchmark} benchmark */
function matrixCard(benchmark) {
  const figures = benchmark.figures.filter((figure) => figure.peer);
  const devices = [...new Set(figures.flatMap(({ device, peer }) => [device, peer]))];
  if (devices.length === 0 || devices.length > MOST_DEVICES) return undefined;
  devices.sort(new Intl.Collator("en", { numeric: true }).compare);
  const byPair = new Map(figures.map((figure) => [`${figure.device} ${figure.peer}`, figure]));
  const values = figures.map((figure) => figure.value);
  const high = Math.max(...values);
  const low = Math.min(...values, high * (1 - LEAST_SPAN));

  /** @param {Figure | undefined} figure */
  const cell = (figure) => {
    if (!figure) return html("td");
    const shade = Math.min(
      SHADES - 1,
      Math.floor((SHADES * (high - figure.value)) / (high - low || 1)),
    );
    return html(
      "td",
      {
        class: `shade-${shade}`,
        title: `${figure.device} to ${figure.peer}: ${rounded(figure.value)} ${benchmark.unit}`,
      },
      figure.outlier && mark("degraded", "outlier"),
      figure.value >= 100 ? whole(figure.value) : rounded(figure.value),
    );
  };
  const head = html(
    "tr",
    {},
    html("td"),
    devices.map((device) => html("th", { scope: "col" }, device)),
  );
  const rows = devices.map((device) =>
    html(
      "tr",
      {},
      html("th", { scope: "row" }, device),
      devices.map((peer) => cell(byPair.get(`${device} ${peer}`))),
    ),
  );
  const scale = Array.from({ length: SHADES }, (_, i) =>
    html("i", { class: `shade-${SHADES - 1 - i}` }),
  );
  return card(
    titleOf(benchmark),
    `${benchmark.unit}, from row to column`,
    html(
      "div",
      { class: "scrolls" },
      html("table", { class: "matrix" }, html("thead", {}, head), html("tbody", {}, rows)),
    ),
    html("p", { class: "scale dim" }, rounded(low), html("span", {}, scale), rounded(high)),
  );
}

/** @param {Benchmark[]} benchmarks */
export const matrixCards = (benchmarks) => benchmarks.map(matrixCard);
