// Views build a fresh tree at each poll, and patch copies the differences into the page.
// So focus, selections and scroll positions stay, and no text is ever parsed as markup.

const svgTags = new Set(["svg", "path", "rect", "line"]);

/** Control, format and separator characters, which could hide or reorder text. */
const unseen = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;

/** @param {string} text */
export function visible(text) {
  return text.replace(unseen, (c) => (c === "\n" ? "\\n" : `\\u{${c.codePointAt(0)?.toString(16)}}`));
}

/**
 * Builds an element. Among siblings, data-key says which old element a new one updates.
 * @param {string} selector a tag and its classes, as in "td.number"
 * @param {Record<string, string | number>} attributes
 * @param {Child[]} children
 * @returns {Element}
 */
export function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  if (classes.length > 0) made.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  /** @param {Child} child */
  const add = (child) => {
    if (Array.isArray(child)) child.forEach(add);
    else if (child) made.append(typeof child === "string" ? visible(child) : child);
  };
  add(children);
  return made;
}

/** Builds an element without attributes. @param {string} selector @param {Child[]} children */
export const h = (selector, ...children) => element(selector, {}, children);

/** Keeps users' text from changing the direction of ours. @param {string} text */
export const theirs = (text) => element("bdi", { dir: "ltr" }, text);

/** @param {Node} node */
const keyOf = (node) => (node instanceof Element ? `${node.nodeName} ${node.getAttribute("data-key") ?? ""}` : node.nodeName);

/** Gives old the children of fresh. @param {Element} old @param {Element} fresh */
export function patch(old, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const child of old.childNodes) {
    const alike = spare.get(keyOf(child));
    if (alike) alike.push(child);
    else spare.set(keyOf(child), [child]);
  }
  const children = [...fresh.childNodes].map((child) => update(spare.get(keyOf(child))?.shift(), child));
  for (const left of spare.values()) left.forEach((child) => child.remove());
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else old.insertBefore(child, next);
  }
}

/** @param {ChildNode | undefined} old @param {ChildNode} fresh */
function update(old, fresh) {
  if (!old) return fresh;
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patch(old, fresh);
  } else if (old.nodeValue !== fresh.nodeValue) {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}
