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

// show leaves unchanged children alone, so that a selection lasts and a screen reader does not repeat itself.
function show(parent, ...children) {
  const nodes = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  if (nodes.length !== parent.childNodes.length) return parent.replaceChildren(...nodes);
  nodes.forEach((node, i) => node.isEqualNode(parent.childNodes[i]) || parent.childNodes[i].replaceWith(node));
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
