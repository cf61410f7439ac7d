// One node.
/** @import {Finding, Gpu, NodeDetail, Utilization} from "./types.js" */
import { benchmarksCard } from "./benchmarks.js";
import { byId, html, show } from "./dom.js";
import { matrixCards } from "./matrix.js";
import { badge, card, eventsCard, mark, nextStep, row, table, whole } from "./parts.js";
import { utilizationCard } from "./utilization.js";

const MIB = 2 ** 20;

/** @param {Finding} finding */
function findingItem({ verdict, code, device, message, action, age, job, evidence }) {
  const unsaid = evidence.filter((line) => !message.includes(line));
  return html(
    "article",
    { class: "cause" },
    html(
      "header",
      {},
      badge(verdict),
      html(
        "h3",
        {},
        html(
          "a",
          { href: `?${new URLSearchParams({ code })}`, title: "All nodes with this finding" },
          code,
        ),
        device && ` on ${device}`,
      ),
      html("span", { class: "dim" }, job && `job ${job}, `, age),
    ),
    html("p", {}, message),
    unsaid.length > 0 && html("pre", {}, unsaid.join("\n")),
    action && nextStep(action),
  );
}

/**
 * What was not reported is a dash, and never a zero.
 * @param {number | undefined} value
 * @param {string} [unit]
 * @param {number} [scale]
 */
const reading = (value, unit = "", scale = 1) =>
  typeof value === "number" ? whole(value / scale) + unit : "–";

/** @param {Gpu} gpu */
function gpuRow(gpu) {
  return row(
    [html("b", {}, gpu.name), " ", gpu.verdict && mark(gpu.verdict, gpu.verdict)],
    reading(gpu.temperature_celsius, " °C"),
    reading(gpu.power_draw_watts, " W"),
    reading(gpu.gpu_util_percent, "%"),
    `${reading(gpu.memory_used_bytes, "", MIB)} / ${reading(gpu.memory_total_bytes, " MiB", MIB)}`,
    reading(gpu.sm_clock_mhz, " MHz"),
    reading(gpu.ecc_volatile_correctable),
    reading(gpu.ecc_volatile_uncorrectable),
    html("code", {}, gpu.pci_address),
    html("code", { class: "dim" }, gpu.uuid),
  );
}

/** @param {NodeDetail} node */
function gpusCard({ gpus, gpusAge }) {
  const titles = [
    "GPU",
    "Temp",
    "Power",
    "Busy",
    "Memory",
    "Clock",
    "ECC corrected",
    "Uncorrected",
    "Address",
    "UUID",
  ];
  return (
    gpus.length > 0 && card("GPUs", `read ${gpusAge} ago`, table(titles, gpus.map(gpuRow), "gpus"))
  );
}

/**
 * @param {NodeDetail} node
 * @param {Utilization | undefined} utilization
 */
export function drawNode(node, utilization) {
  document.title = `${node.name} ${node.verdict} · Vitals`;
  show(byId("node"), [
    html(
      "header",
      {},
      html("nav", {}, html("a", { href: "./" }, "Fleet"), " /"),
      html("h1", {}, node.name),
      badge(node.verdict),
      html("p", { class: "dim" }, node.facts.join(" · ")),
    ),
    node.findings.length > 0 && card("Findings", "", node.findings.map(findingItem)),
    node.draining.length > 0 &&
      card(
        "Draining",
        "",
        node.draining.map((line) => html("p", {}, line)),
      ),
    node.benchmarks.length > 0 &&
      html(
        "div",
        { class: "beside" },
        benchmarksCard(node.benchmarks),
        matrixCards(node.benchmarks),
      ),
    gpusCard(node),
    utilizationCard(utilization),
    eventsCard(node.events, false),
  ]);
}
