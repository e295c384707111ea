// Builds and updates elements. Every string becomes a text node or an attribute, never markup.

const svgTags = new Set(["svg", "g", "path", "line", "rect", "circle", "text"]);

// Controls but for tab and newline, and the marks that hide text or turn it round.
const unprintable = /[\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

function spell(character) {
  const hex = character.charCodeAt(0).toString(16);
  return { "\n": "\\n", "\r": "\\r", "\t": "\\t" }[character] ?? (hex.length > 2 ? `\\u${hex.padStart(4, "0")}` : `\\x${hex.padStart(2, "0")}`);
}

export const printable = (text) => String(text).replace(unprintable, spell);

export const oneLine = (text) => text.replace(/[\n\t]/g, spell);

const present = (value) => value !== undefined && value !== null && value !== false && value !== "";

// h("td.num", {title}, ...children) makes an element. Attributes are optional, and absent values are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = svgTags.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  const className = [...classes, attributes.class].filter(present).join(" ");
  for (const [name, value] of Object.entries({ ...attributes, class: className })) {
    if (present(value)) element.setAttribute(name, value === true ? "" : printable(value));
  }
  element.append(...children.flat(Infinity).filter(present).map((child) => (child instanceof Node ? child : printable(child))));
  return element;
}

// show makes parent hold children by changing only what differs, so that focus, selection and scrolling survive a poll.
export function show(parent, ...children) {
  patchChildren(parent, h("div", ...children));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, i) => (old.childNodes[i] ? patch(old.childNodes[i], node) : old.append(node)));
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function patch(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.dataset?.key !== fresh.dataset?.key) return old.replaceWith(fresh);
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  if (old.nodeName === "INPUT" && old !== document.activeElement) old.value = fresh.value;
  if (old.nodeName === "TIME-CHART") old.plot = fresh.plot;
  else patchChildren(old, fresh);
}
