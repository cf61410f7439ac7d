// Asks the collector about what the address names, draws the answer, and asks again.
/** @import {Answer, Utilization} from "./types.js" */
import { byId, html, show } from "./dom.js";
import { nodeUrl, query, since } from "./parts.js";

const ANSWER_PAUSE_MS = 3000;
const CHART_PAUSE_MS = 30000;
const PATIENCE_MS = 10000;

// Only the view that is shown is loaded, and that while the collector answers.
const shownNode = query.get("node");
const nodeView = shownNode === null ? undefined : import("./node.js");
const fleetView = shownNode === null ? import("./fleet.js") : undefined;

const search = /** @type {HTMLInputElement} */ (byId("search"));
/** @type {Answer | undefined} */
let answer;
let answerTime = "";
/** @type {Utilization | undefined} */
let utilization;

/** @param {string} url */
async function ask(url) {
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) }).catch(
    () => undefined,
  );
  if (!response) throw new Error("the collector does not answer");
  if (response.status === 401) location.reload(); // To the sign-in, at the same address.
  if (response.headers.get("Content-Type") === "application/json") return response.json();
  throw new Error(`the collector answers with status ${response.status}`);
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} trouble Why what is shown is out of date. */
function drawFrame(trouble) {
  byId("banner").textContent = answer?.banner ?? "";
  byId("banner").hidden = !answer?.banner;
  byId("live").textContent = answerTime && `Updated ${answerTime}`;
  document.body.classList.toggle("stale", trouble !== "");
  const alerts = [
    trouble && `${answerTime ? `Not updated since ${answerTime}` : "Nothing to show"}: ${trouble}`,
    answer?.brake && `The brake is on: ${answer.brake}`,
    answer?.error,
  ];
  show(
    byId("alerts"),
    alerts.map((text) => text && html("p", { class: "alert" }, text)),
  );
}

async function drawView() {
  const [ofFleet, ofNode] = await Promise.all([fleetView, nodeView]);
  const { fleet, node } = answer ?? {};
  const only = fleet?.total === 1 ? fleet.map[0]?.name : undefined;
  if (only && only === query.get("nodes")?.trim()) return location.replace(nodeUrl(only));
  byId("fleet").hidden = !fleet;
  byId("node").hidden = !node;
  if (fleet) ofFleet?.drawFleet(fleet);
  if (node) ofNode?.drawNode(node, utilization);
}

/** @returns {Promise<number>} How long to pause. */
async function refreshAnswer() {
  try {
    answer = await ask(`page/answer${location.search}`);
    await drawView();
    answerTime = new Date().toLocaleTimeString([], { hourCycle: "h23" });
    drawFrame("");
  } catch (error) {
    drawFrame(messageOf(error));
  }
  return (answer?.fleet ?? answer?.node)?.events.loading ? ANSWER_PAUSE_MS / 3 : ANSWER_PAUSE_MS;
}

/** @param {string} node */
async function refreshChart(node) {
  const url = `page/utilization?${new URLSearchParams({ node, since })}`;
  utilization = await ask(url).catch((error) => ({ error: messageOf(error) }));
  await drawView();
  return utilization?.chart ? CHART_PAUSE_MS : ANSWER_PAUSE_MS;
}

/**
 * A hidden tab asks nothing until it is shown.
 * @param {() => Promise<number>} refresh
 */
async function keepFresh(refresh) {
  for (;;) {
    const pause = await refresh();
    await new Promise((resolve) => setTimeout(resolve, pause));
    if (!document.hidden) continue;
    await new Promise((resolve) =>
      document.addEventListener("visibilitychange", resolve, { once: true }),
    );
  }
}

search.value = query.get("nodes") ?? "";
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.focus();
  search.select();
});
document.addEventListener("click", async ({ target }) => {
  if (!(target instanceof HTMLElement) || target.dataset.copy === undefined) return;
  await navigator.clipboard.writeText(target.dataset.copy);
  target.textContent = "Copied";
});

void keepFresh(refreshAnswer);
if (shownNode) void keepFresh(() => refreshChart(shownNode));
