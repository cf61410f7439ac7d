// Small pieces that both views use.
/** @import {Child} from "./dom.js" */
/** @import {Events, NodeSet, State} from "./types.js" */
import { html, svg } from "./dom.js";

export const query = new URLSearchParams(location.search);
export const since = query.get("since") || "1h";

/**
 * A link to this view with some of its query changed. An empty value takes one away.
 * @param {Record<string, string>} changes
 */
export function linkWith(changes) {
  const kept = Object.entries({ ...Object.fromEntries(query), ...changes }).filter(
    ([, value]) => value,
  );
  return kept.length ? `?${new URLSearchParams(kept)}` : "./";
}

/** @param {string} node */
export const nodeUrl = (node) => `?${new URLSearchParams({ node })}`;

/** @param {string} node */
export const nodeLink = (node) => html("a", { href: nodeUrl(node), class: "name" }, node);

/** @param {number} value */
export const whole = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 0 });

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * Each state has a shape of its own, so that none depends on colour. A path fills a square.
 * @type {Record<State, (x: number, y: number, size: number) => string>}
 */
export const SHAPES = {
  unhealthy: (x, y, s) => {
    const [arm, end] = [s / 4, s / 4];
    return (
      `M${x} ${y + end}l${end} ${-end} ${arm} ${arm} ${arm} ${-arm} ${end} ${end} ${-arm} ${arm} ` +
      `${arm} ${arm} ${-end} ${end} ${-arm} ${-arm} ${-arm} ${arm} ${-end} ${-end} ${arm} ${-arm}z`
    );
  },
  unknown: (x, y, s) => {
    /** @param {number} r */
    const circle = (r) =>
      `M${x + s / 2 - r} ${y + s / 2}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0z`;
    return circle(s / 2) + circle(s / 4);
  },
  degraded: (x, y, s) => `M${x} ${y + s}h${s}l${-s / 2} ${-s}z`,
  healthy: (x, y, s) => `M${x} ${y}h${s}v${s}h${-s}z`,
  away: (x, y, s) => `M${x} ${y + s * 0.375}h${s}v${s / 4}h${-s}z`,
};

/**
 * @param {State} state
 * @param {string} [label] For a mark that has no word beside it.
 */
export function mark(state, label) {
  return svg(
    "svg",
    {
      class: `mark ${state}`,
      viewBox: "0 0 12 12",
      role: "img",
      "aria-label": label,
      "aria-hidden": !label,
    },
    label && svg("title", {}, label),
    svg("path", { d: SHAPES[state](0, 0, 12) }),
  );
}

/** @param {State} state */
export const badge = (state) => html("span", { class: `badge ${state}` }, mark(state), state);

/**
 * @param {string} title
 * @param {Child} aside
 * @param {(Child | Child[])[]} content
 */
export function card(title, aside, ...content) {
  return html(
    "section",
    { class: "card", "aria-label": title },
    html("header", {}, html("h2", {}, title), aside && html("span", { class: "dim" }, aside)),
    ...content,
  );
}

/**
 * @param {string[]} titles
 * @param {Element[]} rows
 * @param {string} kind
 */
export function table(titles, rows, kind) {
  const head = html(
    "tr",
    {},
    titles.map((title) => html("th", { scope: "col" }, title)),
  );
  return html(
    "div",
    { class: "scrolls" },
    html("table", { class: kind }, html("thead", {}, head), html("tbody", {}, rows)),
  );
}

/** @param {(Child | Child[])[]} cells */
export const row = (...cells) =>
  html(
    "tr",
    {},
    cells.map((cell) => html("td", {}, cell)),
  );

/** @param {string} text */
export const quiet = (text) => html("p", { class: "dim" }, text);

/** @param {string} action */
export const nextStep = (action) => html("p", { class: "next" }, html("b", {}, "Next: "), action);

/**
 * A host list, to be pasted into a command.
 * @param {NodeSet} nodes
 */
export function hostList(nodes) {
  return html(
    "div",
    { class: "hosts" },
    html("code", {}, nodes.list),
    html(
      "button",
      { type: "button", "data-copy": nodes.list, "aria-label": "Copy the host list" },
      "Copy",
    ),
  );
}

/**
 * @param {Events} events
 * @param {boolean} withNodes
 */
export function eventsCard({ loading, lines }, withNodes) {
  if (!lines.length) return card("Events", "", quiet(loading ? "Reading the history…" : "None."));
  const items = lines.map((line) =>
    html(
      "li",
      {},
      html("time", { class: "dim", datetime: line.time, title: line.time }, `${line.age} ago`),
      html("span", {}, line.verdict && mark(line.verdict, line.verdict)),
      html(
        "span",
        {},
        (withNodes || !line.node) && [line.node ? nodeLink(line.node) : line.subject, " "],
        line.what,
        line.code !== "" && [" ", html("code", {}, line.code)],
        line.device && ` on ${line.device}`,
        line.by && ` by ${line.by}`,
        line.message && html("span", { class: "dim" }, `: ${line.message}`),
      ),
    ),
  );
  return card("Events", "newest first", html("ol", { class: "events" }, items));
}
