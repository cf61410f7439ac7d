// Building and updating the document. A string is always text, and never markup.

/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */
/** @typedef {Node | string | false | undefined} Child */
/** @typedef {(tag: string, attributes?: Attributes, ...children: (Child | Child[])[]) => Element} Builder */

/**
 * @param {string} namespace
 * @returns {Builder}
 */
function builder(namespace) {
  return (tag, attributes = {}, ...children) => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== undefined && value !== false) element.setAttribute(name, String(value));
    }
    element.append(...present(children.flat()));
    return element;
  };
}

/** @param {Child[]} children */
function present(children) {
  return children.flatMap((child) =>
    child ? [typeof child === "string" ? new Text(child) : child] : [],
  );
}

export const html = builder("http://www.w3.org/1999/xhtml");
export const svg = builder("http://www.w3.org/2000/svg");

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/**
 * Changes only what differs, so that an update keeps the focus, the selection and what is open.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, children) {
  const wanted = present(children);
  const existing = [...parent.childNodes];
  wanted.forEach((next, i) => {
    const old = existing[i];
    if (!old) {
      parent.append(next);
    } else if (old instanceof Element && next instanceof Element && old.tagName === next.tagName) {
      copyAttributes(next, old);
      show(old, [...next.childNodes]);
    } else if (!old.isEqualNode(next)) {
      old.replaceWith(next);
    }
  });
  for (const extra of existing.slice(wanted.length)) extra.remove();
}

/**
 * @param {Element} from
 * @param {Element} to
 */
function copyAttributes(from, to) {
  for (const name of to.getAttributeNames()) {
    if (name !== "open" && !from.hasAttribute(name)) to.removeAttribute(name);
  }
  for (const { name, value } of from.attributes) {
    if (to.getAttribute(name) !== value) to.setAttribute(name, value);
  }
}
