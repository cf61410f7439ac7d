// Each benchmark of a node, drawn on its peers' distribution.
/** @import {Benchmark, Figure, Peers} from "./types.js" */
import { html, svg } from "./dom.js";
import { card, row, SHAPES, table, whole } from "./parts.js";

/** @type {Record<string, string>} */
const TITLES = {
  GPU_BW_HTD: "Host to GPU",
  GPU_BW_DTH: "GPU to host",
  GPU_BW_P2P: "GPU to GPU",
  GPU_MEMORY_BW: "GPU memory",
  GPU_COMPUTE: "GPU compute",
  NCCL_ALL_REDUCE: "All-reduce",
  NCCL_ALL_REDUCE_LOOP_BACK: "All-reduce by network",
  IB_WRITE_GDR: "RDMA write, GPU",
  IB_WRITE_NON_GDR: "RDMA write, host",
  CPU_STREAM: "STREAM",
};
const MIDDLE = 15;

/** @param {number} value */
export function rounded(value) {
  const size = Math.abs(value);
  return size >= 1000 ? whole(value) : value.toFixed(size >= 10 ? 1 : 2);
}

/** @param {Benchmark} benchmark */
export function titleOf({ category, name }) {
  return `${TITLES[category] ?? category} ${name.endsWith("bandwidth") ? "" : name}`.trim();
}

/** @param {Figure} figure */
const placeOf = ({ device, peer }) => (peer ? `${device} → ${peer}` : device);

/**
 * @param {Figure[]} figures
 * @param {Peers} peers
 */
function distribution(figures, { quantiles, median }) {
  // It spans a tenth of the median at least, so that noise does not look like a difference.
  const all = [
    ...quantiles,
    ...figures.map((figure) => figure.value),
    median * 0.93,
    median * 1.03,
  ];
  const [low, high] = [Math.min(...all), Math.max(...all)];
  /** @param {number} value */
  const at = (value) => 2 + (96 * (value - low)) / (high - low || 1);
  /**
   * @param {number} from An index in the quantiles. The band ends as far from the top.
   * @param {number} height
   */
  const band = (from, height) => {
    const [start, end] = [at(quantiles[from] ?? low), at(quantiles.at(-1 - from) ?? high)];
    return svg("rect", {
      class: "band",
      x: `${start}%`,
      width: `${end - start}%`,
      y: MIDDLE - height / 2,
      height,
      rx: 2,
    });
  };
  const dots = figures.map((figure) =>
    svg(
      "svg",
      { x: `${at(figure.value)}%`, y: MIDDLE },
      svg("title", {}, `${placeOf(figure)} ${rounded(figure.value)}`),
      figure.outlier
        ? svg("path", { class: "outlier", d: SHAPES.degraded(-6, -7, 12) })
        : svg("circle", { r: 3 }),
    ),
  );
  return svg(
    "svg",
    {
      class: "spread",
      width: "100%",
      height: 40,
      role: "img",
      "aria-label": `Peers range from ${rounded(quantiles[0] ?? low)} to ${rounded(quantiles.at(-1) ?? high)}`,
    },
    band(0, 2),
    band(1, 14),
    band(5, 22),
    svg("line", { x1: `${at(median)}%`, x2: `${at(median)}%`, y1: MIDDLE - 13, y2: MIDDLE + 13 }),
    dots,
    svg("text", { x: "0%", y: 39 }, rounded(low)),
    svg("text", { x: "100%", y: 39, "text-anchor": "end" }, rounded(high)),
  );
}

/** @param {Benchmark} benchmark */
function benchmarkRow(benchmark) {
  const { category, unit, age, note, figures, worst, peers } = benchmark;
  const change = peers?.median ? (100 * worst.value) / peers.median - 100 : undefined;
  /** @param {string} text */
  const small = (text) => html("small", { class: "dim" }, text);
  return row(
    [
      html("b", { title: category }, titleOf(benchmark)),
      small(`${age} ago${note && `; not judged: ${note}`}`),
    ],
    peers ? distribution(figures, peers) : small("not compared with peers"),
    [
      html("b", { class: worst.outlier && "degraded" }, `${rounded(worst.value)} ${unit}`),
      small(placeOf(worst)),
    ],
    peers && [rounded(peers.median), small(`of ${whole(peers.count)}`)],
    change !== undefined &&
      html(
        "span",
        { class: worst.outlier && "degraded" },
        `${change < 0 ? "−" : "+"}${Math.abs(change).toFixed(1)}%`,
        worst.outlier && small("outlier"),
      ),
  );
}

/** @param {Benchmark} benchmark */
function figuresLine(benchmark) {
  const each = benchmark.figures.map((figure) =>
    `${placeOf(figure)} ${rounded(figure.value)}`.trim(),
  );
  return html(
    "p",
    {},
    html("code", {}, `${benchmark.category} ${benchmark.name}`),
    ` (${benchmark.unit}): ${each.join(", ")}`,
  );
}

/** @param {Benchmark[]} benchmarks */
export function benchmarksCard(benchmarks) {
  return card(
    "Benchmarks",
    "● this node, ▲ outlier; bands hold 50%, 90% and all of its peers",
    table(
      ["Test", "Among its peers", "Lowest", "Peers' median", "Difference"],
      benchmarks.map(benchmarkRow),
      "benchmarks",
    ),
    html("details", {}, html("summary", {}, "Every figure"), benchmarks.map(figuresLine)),
  );
}
