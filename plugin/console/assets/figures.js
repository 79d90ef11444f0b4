// The tiles, tasks, drops and warnings.
"use strict";

const activeTasks = (stats) => stats.Tasks.filter((task) => !task.Standby);
const totalLag = (stats) => sum(activeTasks(stats).map((task) => task.Lag));
const totalDrops = (stats) => sum(Object.values(stats.Dropped));

function worstDelay(stats) {
  const known = activeTasks(stats).flatMap((task) => task.Inputs).filter((input) => input.EventTime !== null);
  return known.length ? Math.max(...known.map((input) => input.Delay)) : null;
}

function meanCommit(now, then) {
  const count = now.Commits.Count - then.Commits.Count;
  return count ? (now.Commits.Total - then.Commits.Total) / count : null;
}

// growth makes a rate of a count, between two snapshots.
const growth = (count) => (now, then) => (now === then ? null : (count(now) - count(then)) / ((now.Uptime - then.Uptime) / 1000));

const tiles = [
  ["Records in", growth((s) => s.Processed), perSecond],
  ["Records out", growth((s) => s.Written), perSecond],
  ["Dropped", growth(totalDrops), perSecond],
  ["Lag", totalLag, brief],
  ["Event-time delay", worstDelay, duration],
  ["Mean commit", meanCommit, duration],
];

// showTiles takes pairs of a snapshot and an earlier one, oldest first.
function showTiles(spans, live) {
  show($("#tiles"), ...tiles.map(([name, measure, word]) => {
    const values = spans.map(([now, then]) => measure(now, then));
    const figure = live && values.at(-1) !== null ? word(values.at(-1)) : "–";
    return html("div", { class: "card tile" }, html("span", {}, name), html("b", {}, figure), sparkline(values.filter((value) => value !== null)));
  }));
}

function sparkline(values) {
  const low = Math.min(0, ...values), span = Math.max(...values) - low || 1;
  const points = values.length < 2 ? [] : values.map((value, i) => `${(100 * i) / (values.length - 1)},${23 - (21 * (value - low)) / span}`);
  return svg("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: ["0,24", ...points, "100,24"].join(" ") }), svg("polyline", { points: points.join(" ") }));
}

function showTasks(stats) {
  const storesOf = (subtopology) => stats.Operators.filter((op) => op.Subtopology === subtopology).flatMap((op) => op.Stores);
  const stacked = (attributes, lines) => html("td", attributes, ...lines.map((line) => html("div", {}, line)));
  const row = (name, [state, tone], topics, lags, delays, restores) => html("tr", {},
    html("th", { scope: "row" }, name), html("td", {}, html("span", { class: `pill ${tone}` }, state)),
    stacked({ class: "topics" }, topics), stacked({ class: "number" }, lags), stacked({ class: "number" }, delays), restoreCell(restores));
  const delay = (input) => (input.EventTime === null ? "–" : html("span", { title: `event time ${utc(input.EventTime)} UTC` }, duration(input.Delay)));

  const tasks = stats.Tasks.toSorted((a, b) => a.Subtopology - b.Subtopology || a.Partition - b.Partition).map((task) => {
    const name = `${task.Subtopology}_${task.Partition}`, topics = task.Inputs.map((input) => input.Topic);
    if (task.Standby) return row(name, task.Ready ? ["standby", ""] : ["standby, behind", "warn"], topics, [whole(task.Lag)], ["–"], []);
    const stores = storesOf(task.Subtopology);
    return row(name, task.Ready ? ["running", "good"] : ["restoring", "warn"], topics, task.Inputs.map((input) => whole(input.Lag)), task.Inputs.map(delay),
      stats.Restores.filter((restore) => restore.Partition === task.Partition && stores.includes(restore.Store)));
  });
  const globals = stats.Operators.filter((op) => op.Subtopology < 0).map((op) => {
    const restores = stats.Restores.filter((restore) => op.Stores.includes(restore.Store));
    return restores.length && row("global", restores.some((r) => r.Next < r.End) ? ["restoring", "warn"] : ["loaded", "good"], [op.Topic], ["–"], ["–"], restores);
  });
  const rows = [...tasks, ...globals.filter(Boolean)];
  show($("#tasks tbody"), ...(rows.length ? rows : [html("tr", {}, html("td", { colspan: 6, class: "note" }, "No task is assigned to this instance."))]));
}

function restoreCell(restores) {
  const size = sum(restores.map((r) => r.End - r.From)), left = sum(restores.map((r) => Math.max(r.End - r.Next, 0)));
  const records = sum(restores.map((r) => r.Records));
  if (left === 0) return html("td", { class: "note" }, records ? plural(records, "record") : "–");
  return html("td", { title: `${plural(left, "offset")} left` },
    html("progress", { max: size, value: size - left, "aria-label": "Restore" }), ` ${Math.floor((100 * (size - left)) / size)}%`);
}

const dropReasons = {
  late: "its window had closed",
  future: "beyond the future limit",
  "no-key": "a key was needed",
  "no-value": "a value was needed",
  "no-match": "a join found no row",
  "no-partition": "no partition was chosen",
  skipped: "failed, and was skipped",
  "dead-letter": "failed, and was set aside",
};

const fact = (term, figure) => html("div", {}, html("dt", {}, ...term), html("dd", {}, figure));

function showCounts(stats) {
  const drops = Object.entries(stats.Dropped).filter(([, count]) => count > 0).sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0]))
    .map(([reason, count]) => fact([reason, html("span", { class: "note" }, dropReasons[reason] ? ` · ${dropReasons[reason]}` : "")], whole(count)));
  show($("#drops"), ...(drops.length ? drops : [fact(["None"], "0")]));

  const lookups = stats.CacheHits + stats.CacheMisses;
  show($("#totals"), ...Object.entries({
    "Records in": whole(stats.Processed),
    "Records out": whole(stats.Written),
    "Retried": whole(stats.Retried),
    "Cache hits": lookups ? `${Math.floor((1000 * stats.CacheHits) / lookups) / 10}%` : "–",
    "Rebalances": whole(stats.Rebalances),
    "Aborts": whole(stats.Aborts),
  }).map(([term, figure]) => fact([term], figure)));

  const warnings = stats.Warnings.map((warning) => warning.Message);
  if (stats.Misplaced) warnings.push(`Sampled keys on an unexpected partition: ${whole(stats.Misplaced)}`);
  $("#warnings").hidden = warnings.length === 0;
  show($("#warnings ul"), ...warnings.map((warning) => html("li", {}, warning)));
}
