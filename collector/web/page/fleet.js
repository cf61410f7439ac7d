// The fleet: counts, the map, and the findings by cause.
/** @import {Cause, Fleet} from "./types.js" */
import { byId, html, show } from "./dom.js";
import { drawMap } from "./map.js";
import {
  badge,
  card,
  counted,
  eventsCard,
  hostList,
  linkWith,
  mark,
  nextStep,
  nodeLink,
  query,
  quiet,
  whole,
} from "./parts.js";

/** @param {Fleet} fleet */
function tiles({ total, counts }) {
  const chosen = query.get("verdict") ?? "";
  /**
   * @param {string} verdict
   * @param {number} count
   * @param {(Element | string)[]} label
   */
  const tile = (verdict, count, ...label) =>
    html(
      "a",
      {
        class: `card tile ${count ? verdict : "none"}`,
        href: linkWith({ verdict, code: "" }),
        "aria-current": verdict !== "" && verdict === chosen,
      },
      html("b", {}, whole(count)),
      html("span", {}, label),
    );
  return [
    tile("", total, total === 1 ? "node" : "nodes", query.get("nodes") ? " found" : ""),
    ...counts.map(({ state, count }) => tile(state, count, mark(state), state)),
  ];
}

/**
 * What narrows the view, and what it leaves.
 * @param {Fleet} fleet
 */
function choice({ chosen, absent, total }) {
  const chips = ["nodes", "verdict", "code"].flatMap((name) => {
    const value = query.get(name);
    if (!value) return [];
    const attributes = {
      class: "chip",
      href: linkWith({ [name]: "" }),
      "aria-label": `Stop narrowing to ${value}`,
    };
    return [html("a", attributes, html("span", {}, value), " ×")];
  });
  if (!chips.length) return [total === 0 && quiet("No node has reported yet.")];
  return [
    html(
      "p",
      { class: "chips" },
      chips,
      html("span", { class: "dim" }, counted(chosen.count, "node")),
    ),
    chosen.count > 0 && hostList(chosen),
    absent.count > 0 &&
      html("p", { class: "dim clipped" }, "Not in the fleet: ", html("code", {}, absent.list)),
  ];
}

/**
 * @param {Cause} cause
 * @param {Fleet["incidents"]} incidents
 */
function causeItem({ verdict, code, nodes, cases, actions }, incidents) {
  const more = nodes.count - cases.length;
  const href = linkWith({ code });
  const bursts = incidents.filter(
    (incident) => incident.code === code && incident.verdict === verdict,
  );
  const lines = cases.map((one) =>
    html(
      "li",
      {},
      nodeLink(one.node),
      html(
        "span",
        {},
        one.device && html("b", {}, one.device, one.others > 0 && ` +${one.others}`, " "),
        one.message,
        " ",
        html("span", { class: "dim age" }, one.age),
      ),
    ),
  );
  return html(
    "article",
    { class: "cause" },
    html(
      "header",
      {},
      badge(verdict),
      html("h3", {}, html("a", { href }, code)),
      html("b", {}, counted(nodes.count, "node")),
    ),
    bursts.map((burst) =>
      html(
        "p",
        { class: "incident" },
        html("b", {}, "Incident: "),
        `it began on ${counted(burst.nodes.count, "node")} together, ${burst.age} ago`,
      ),
    ),
    nodes.count > 1 && hostList(nodes),
    html("ul", { class: "cases" }, lines),
    more > 0 &&
      (query.get("code")
        ? quiet(`and ${whole(more)} more`)
        : html("p", {}, html("a", { href }, `and ${whole(more)} more`))),
    actions.map(nextStep),
  );
}

/** @param {Fleet} fleet */
function causesCard({ causes, incidents, stale }) {
  return card(
    "Findings by cause",
    causes.length > 1 && "worst first",
    causes.length
      ? causes.map((cause) => causeItem(cause, incidents))
      : quiet("No finding stands."),
    stale && html("p", { class: "dim clipped" }, `Healthy, but with ${stale}`),
  );
}

/** @param {Fleet} fleet */
function groupsCard({ groups }) {
  const items = groups.map(({ what, nodes }) =>
    html(
      "article",
      { class: "cause" },
      html("header", {}, html("h3", {}, what), html("b", {}, counted(nodes.count, "node"))),
      hostList(nodes),
    ),
  );
  return items.length > 0 && card("In Slurm", "", items);
}

/** @param {Fleet} fleet */
export function drawFleet(fleet) {
  const unhealthy = fleet.counts.find(({ state }) => state === "unhealthy")?.count;
  document.title = `${unhealthy ? `${whole(unhealthy)} unhealthy` : counted(fleet.total, "node")} · Vitals`;
  show(byId("counts"), tiles(fleet));
  show(byId("choice"), choice(fleet));
  show(byId("causes"), [causesCard(fleet)]);
  show(byId("fleet-events"), [groupsCard(fleet), eventsCard(fleet.events, true)]);
  drawMap(fleet.map);
}
