// The topology: a button for each operator, over an SVG of the edges.
"use strict";

class Graph {
  #drawn = "";
  #buttons = [];
  #edges = [];
  #selected = null;

  update(stats, rateOf) {
    const width = $("#graph").clientWidth;
    const shape = JSON.stringify([width, stats.Operators.map((op) => ({ ...op, Records: 0, Drops: [], Clocks: [] }))]);
    this.operators = stats.Operators;
    if (shape !== this.#drawn) this.#draw(stats.ApplicationID, width);
    this.#drawn = shape;

    const rates = this.operators.map((_, i) => rateOf((s) => s.Operators[i].Records));
    this.operators.forEach((op, i) => {
      const rate = this.#buttons[i].querySelector(".rate");
      show(rate, op.Subtopology < 0 ? "" : perSecond(rates[i]));
      rate.classList.toggle("flowing", rates[i] > 0);
      this.#buttons[i].classList.toggle("losing", op.Drops.some(isLoss));
    });
    for (const { from, to, kind, element } of this.#edges) {
      element.classList.toggle("flowing", rates[to] > 0 && (kind === "lookup" || rates[from] > 0));
    }
    this.#describe();
  }

  #draw(application, available) {
    const ops = this.operators, focused = this.#buttons.indexOf(document.activeElement);
    this.#edges = ops.flatMap((op, to) => [
      ...op.From.map((from) => ({ from, to, kind: op.Topic && op.Topic === ops[from].Topic && ops[from].From.length ? "repartition" : "records" })),
      ...op.Reads.filter((from) => !op.From.includes(from)).map((from) => ({ from, to, kind: "lookup" })),
    ]);
    const { nodes, paths, layers } = layered(ops.length, this.#edges);

    // Left to right if that fits or is the narrower, and otherwise downwards, the way that a page scrolls.
    const height = 66, gap = 16, least = 168, most = 270;
    const share = (count, between) => Math.floor((available - 8 + between) / count - between);
    const columns = (spread(layers, least, gap) + gap) / (least + gap);
    const sideways = share(layers.length, 44) >= least || layers.length < columns - 1;
    const between = sideways ? 44 : 32;
    const fitting = sideways ? share(layers.length, between) : share(columns, gap);
    const width = Math.max(least, Math.min(most, fitting));
    const [length, breadth] = sideways ? [width, height] : [height, width];
    const xy = (along, across) => (sideways ? [along, across] : [across, along]);
    const start = (node) => layers.findIndex((layer) => layer.includes(node)) * (length + between);
    const [fullWidth, fullHeight] = xy(layers.length * (length + between) - between, spread(layers, breadth, gap));

    const lines = svg("svg", { width: fullWidth, height: fullHeight, "aria-hidden": true });
    this.#edges.forEach((edge, i) => {
      let d = `M${xy(start(paths[i][0]) + length, paths[i][0].across)}`;
      paths[i].slice(1).forEach((node, previous) => {
        const bend = start(node) - between / 2;
        d += `C${xy(bend, paths[i][previous].across)} ${xy(bend - 4, node.across)} ${xy(start(node) - 6, node.across)}`;
        if (node.waypoint) d += `L${xy(start(node) + length, node.across)}`;
      });
      const tip = start(nodes[edge.to]), at = nodes[edge.to].across;
      edge.element = svg("g", { class: `edge ${edge.kind}` }, svg("path", { d }), svg("polygon", { points: `${xy(tip, at)} ${xy(tip - 7, at - 4)} ${xy(tip - 7, at + 4)}` }));
      lines.append(edge.element);
    });

    this.#buttons = ops.map((op, i) => {
      const button = this.#button(op, application);
      const [left, top] = xy(start(nodes[i]), nodes[i].across - breadth / 2);
      Object.assign(button.style, { left: `${left}px`, top: `${top}px`, width: `${width}px`, height: `${height}px` });
      button.onclick = () => {
        this.#selected = i;
        this.#describe();
      };
      return button;
    });
    const canvas = html("div", { class: "canvas" }, lines, ...this.#buttons);
    canvas.style.width = `${fullWidth}px`;
    $("#graph").replaceChildren(canvas);
    this.#buttons[focused]?.focus({ preventScroll: true });
  }

  #button(op, application) {
    const topic = op.Topic.length > 26 && op.Topic.startsWith(`${application}-`) ? `…${op.Topic.slice(application.length + 1)}` : op.Topic;
    const lines = [...new Set([topic, op.Name, op.Detail])].filter(Boolean);
    return html("button", { class: `node ${op.Topic ? "topic" : ""} ${op.Stores.length ? "stateful" : ""}`, title: [op.Kind, sentenceOf(op), op.Topic, op.Name, op.Detail].filter(Boolean).join("\n") },
      html("span", { class: "top" }, html("b", {}, op.Kind), html("span", { class: "rate" })),
      ...lines.slice(0, 2).map((line) => html("span", { class: "line" }, line)));
  }

  #describe() {
    const op = this.operators[this.#selected];
    this.#buttons.forEach((button, i) => button.setAttribute("aria-pressed", i === this.#selected));
    $("#operator").classList.toggle("pinned", Boolean(op));
    if (!op) return;
    show($("#operator"), html("b", {}, labelOf(op)), ` ${sentenceOf(op)}`, ...[
      op.Detail,
      op.Topic && `topic ${op.Topic}`,
      ...op.Stores.map((store) => `store ${store}`),
      ...(op.Subtopology < 0 ? ["copied to every instance"] : [`sub-topology ${op.Subtopology}`, plural(op.Records, "record")]),
      op.Drops.length > 0 && `${whole(sum(op.Drops.map((drops) => drops.Records)))} dropped`,
    ].filter(Boolean).map((fact) => ` · ${fact}`));
  }
}
