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
      html(
        "p",
        { class: "dim clipped" },
        "Not in the fleet: ",
        html("code", {}, absent.list || counted(absent.count, "name")),
      ),
  ];
}

/** @param {Cause["cases"][number]} one */
function caseItem({ node, device, others, age, message }) {
  const text = `${device}${others > 0 ? ` +${others}` : ""}${device && ": "}${message}`;
  const said = query.has("code")
    ? html("span", {}, text, html("span", { class: "dim" }, age && ` (${age})`))
    : html("span", { class: "clipped", title: age ? `${text} (${age})` : text }, text);
  return html("li", {}, nodeLink(node), said);
}

/** @param {Cause} cause */
function causeItem({ verdict, code, nodes, cases, actions }) {
  const href = linkWith({ code });
  const more = nodes.count - cases.length;
  const title = html("h3", {}, html("a", { href }, code));
  return html(
    "article",
    { class: "cause" },
    html("header", {}, badge(verdict), title, html("a", { href }, counted(nodes.count, "node"))),
    nodes.count > 1 && hostList(nodes),
    html("ul", { class: "cases" }, cases.map(caseItem)),
    more > 0 && query.has("code") && quiet(`and ${whole(more)} more`),
    actions.map(nextStep),
  );
}

/** @param {Fleet["incidents"][number]} incident */
function incidentItem({ verdict, code, nodes, age }) {
  return html(
    "div",
    { class: `incident ${verdict}` },
    html(
      "p",
      {},
      mark(verdict, verdict),
      html("b", {}, " Incident: "),
      html("a", { href: linkWith({ code }) }, code),
      ` began on ${counted(nodes.count, "node")} together, ${age} ago`,
    ),
    hostList(nodes),
  );
}

/** @param {Fleet} fleet */
function causesCard({ causes, moreCauses, incidents, stale }) {
  return card(
    "Findings by cause",
    causes.length > 1 && "worst first",
    incidents.map(incidentItem),
    causes.length ? causes.map(causeItem) : quiet("No finding stands."),
    moreCauses > 0 && quiet(`and ${whole(moreCauses)} more, on the nodes' own pages`),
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
