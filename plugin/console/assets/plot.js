// Plots one number over time, with a cursor that follows the pointer or the arrow keys.
"use strict";

class Plot {
  #points = [];
  #hovered = null;
  #onPin;
  // pinned is the start of the point that the user chose, or null to follow the latest.
  pinned = null;

  constructor(onPin) {
    this.#onPin = onPin;
    const plot = $("#plot");
    const nearest = (event) => {
      const distance = (point) => Math.abs(point.x - event.clientX + plot.getBoundingClientRect().left);
      return this.#points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    };
    plot.onpointermove = (event) => this.#hover(nearest(event));
    plot.onpointerleave = () => this.#hover(null);
    plot.onclick = (event) => this.#pin(nearest(event).start === this.pinned ? null : nearest(event));
    plot.onkeydown = (event) => {
      const at = this.#index(), last = this.#points.length - 1;
      const to = { ArrowLeft: Math.max(at - 1, 0), ArrowRight: Math.min(at + 1, last), Home: 0, End: null, Escape: null }[event.key];
      if (to === undefined) return;
      event.preventDefault();
      this.#pin(this.#points[to]);
    };
  }

  // draw takes points with an id, a start and an end in milliseconds, a label, a number's exact text, and whether they are open.
  draw(points, kind) {
    const width = $("#plot").clientWidth, height = 200, right = width - 10, top = 10, bottom = height - 24;
    const levels = valueTicks(points.map((point) => Number(point.text)));
    const left = 14 + 7 * Math.max(...levels.map((level) => level.label.length));
    let from = Math.min(...points.map((point) => point.start)), to = Math.max(...points.map((point) => point.end));
    if (from === to) [from, to] = [from - 1000, to + 1000];
    const x = (time) => left + ((right - left) * (time - from)) / (to - from);
    const y = (value) => bottom - ((bottom - top) * (value - levels[0].value)) / (levels.at(-1).value - levels[0].value);
    this.#points = points.map((point) => ({ ...point, x: x((point.start + point.end) / 2), y: y(Number(point.text)) }));

    // A session is a bar as long as itself. Windows are joined unless there is a gap, and a plain value holds until it changes.
    const stroke = (point, i) => {
      const last = this.#points[i - 1];
      if (kind === "session") return `M${x(point.start)},${point.y}H${x(point.end)}`;
      if (!last || (kind === "window" && point.start > last.end)) return `M${point.x},${point.y}h0`;
      const from = Boolean(last.open) === Boolean(point.open) ? "" : `M${last.x},${last.y}`;
      return kind === "window" ? `${from}L${point.x},${point.y}` : `H${point.x}V${point.y}`;
    };
    const traceOf = (open) => this.#points.map((point, i) => (Boolean(point.open) === open ? stroke(point, i) : "")).join("");
    this.cursor = svg("g", { class: "cursor" }, svg("line", { y1: top, y2: bottom }), svg("circle", { r: 5 }));
    $("#plot").replaceChildren(svg("svg", { width, height },
      ...levels.flatMap(({ value, label }) => [
        svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: left - 8, y: y(value) + 4, "text-anchor": "end" }, label),
      ]),
      ...timeTicks(from, to, (right - left) / 90).filter(({ time }) => x(time) < width - 30)
        .map(({ time, label }) => svg("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, label)),
      ...[false, true].map((open) => svg("path", { class: `trace ${kind} ${open ? "open" : ""}`, d: traceOf(open) })),
      ...(points.length > width / 8 ? [] : this.#points.map((point) => svg("circle", { class: `point ${point.open ? "open" : ""}`, cx: point.x, cy: point.y, r: 2.5 }))),
      this.cursor));
    this.#showCursor();
  }

  #index() {
    const found = this.#points.findLastIndex((point) => (this.#hovered === null ? point.start === this.pinned : point.id === this.#hovered));
    return found < 0 ? this.#points.length - 1 : found;
  }

  #hover(point) {
    this.#hovered = point?.id ?? null;
    this.#showCursor();
  }

  #pin(point) {
    this.pinned = point?.start ?? null;
    this.#onPin(this.pinned);
    this.#hover(null);
  }

  #showCursor() {
    const at = this.#index(), point = this.#points[at];
    this.cursor.setAttribute("transform", `translate(${point.x})`);
    this.cursor.lastChild.setAttribute("cy", point.y);
    const marks = [point.start === this.pinned && "pinned", point.open && "open"].filter(Boolean);
    show($("#readout"), html("span", {}, ...marks.flatMap((mark) => [html("span", { class: `pill ${mark === "open" ? "warn" : ""}` }, mark), " "])),
      html("span", { class: "note" }, `${point.label} UTC `), html("b", {}, point.text));
    filled($("#plot"), { "aria-valuemax": this.#points.length - 1, "aria-valuenow": at, "aria-valuetext": `${point.text} at ${point.label}` }, []);
  }
}

// valueTicks returns round levels that enclose the values.
function valueTicks(values) {
  let low = Math.min(...values), high = Math.max(...values);
  const size = Math.max(Math.abs(low), Math.abs(high));
  if (high - low <= size * 1e-12) [low, high] = [low - (size / 10 || 1), high + (size / 10 || 1)];
  const rough = Math.max(high / 4 - low / 4, values.every(Number.isInteger) ? 1 : 1e-300), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const notation = size >= 1e15 || step < 1e-6 ? "scientific" : step >= 1e4 && size / step < 1e3 ? "compact" : "standard";
  const { format } = new Intl.NumberFormat("en", { notation, maximumSignificantDigits: 14 });
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, i) => ({ value: (first + i) * step, label: format((first + i) * step) }));
}

function timeTicks(from, to, most) {
  const day = 864e5, rough = (to - from) / Math.max(most, 2);
  const steps = [0.001, 0.01, 0.1, 0.5, 1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 10800, 21600, 43200].map((seconds) => seconds * 1000);
  const step = steps.find((step) => step >= rough) ?? Math.ceil(rough / day) * day;
  const ticks = [];
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    const [date, clock] = utc(time).split(" ");
    ticks.push({ time, label: time % day === 0 ? date : step >= 6e4 ? clock.slice(0, 5) : clock });
  }
  return ticks;
}
