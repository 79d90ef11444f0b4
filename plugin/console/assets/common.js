// Elements, requests and the wording of figures. Strings only ever become text nodes.
"use strict";

const $ = (selector) => document.querySelector(selector);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show changes only what differs, so that a selection lasts and a screen reader does not repeat itself.
// A child with a data-key stays the same element wherever it moves to.
function show(parent, ...children) {
  const keyOf = (node) => node.dataset?.key;
  const wanted = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  const keyed = new Map([...parent.childNodes].filter(keyOf).map((node) => [keyOf(node), node]));
  const unkeyed = [...parent.childNodes].filter((node) => !keyOf(node));
  const nodes = wanted.map((node) => updated(keyOf(node) ? keyed.get(keyOf(node)) : unkeyed.shift(), node));
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  nodes.forEach((node, i) => node === parent.childNodes[i] || parent.insertBefore(node, parent.childNodes[i] ?? null));
}

// updated returns the old node, made like the new one, or else the new one.
function updated(old, node) {
  if (old?.nodeName !== node.nodeName) return node;
  if (old.isEqualNode(node)) return old;
  if (old instanceof Text) {
    const { isCollapsed, anchorNode, focusNode } = getSelection();
    const isBeingCopied = !isCollapsed && anchorNode === old && focusNode === old;
    if (!isBeingCopied) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const name of node.getAttributeNames()) old.setAttribute(name, node.getAttribute(name));
  show(old, ...node.childNodes);
  return old;
}

// ask returns the console's answer, and throws if something else answers, such as a proxy or a login page.
async function ask(params, patience) {
  let response, text;
  try {
    response = await fetch(`${location.origin}${location.pathname}?${new URLSearchParams(params)}`, { signal: AbortSignal.timeout(patience) });
    text = await response.text();
  } catch {
    throw new Error("The instance does not answer.");
  }
  if (!response.headers.get("Content-Type")?.startsWith("application/json")) {
    throw new Error(`The server answered with status ${response.status} and no data.`);
  }
  return { status: response.status, text };
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const whole = new Intl.NumberFormat("en").format;
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const perSecond = (rate) => (rate === null ? "–" : `${brief(Math.round(rate * 10) / 10)}/s`);
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function duration(ms) {
  const [unit, size] = [["d", 864e5], ["h", 36e5], ["min", 6e4], ["s", 1e3]].find(([, size]) => Math.abs(ms) >= size) ?? ["ms", 1];
  return `${whole(Math.round((ms / size) * 10) / 10)} ${unit}`;
}

function utc(ms) {
  return new Date(ms).toJSON()?.replace("T", " ").replace(/(\.000)?Z/, "") ?? `${ms} ms`;
}
