// The stalls, tiles, tasks, drops and warnings.
"use strict";

const activeTasks = (stats) => stats.Tasks.filter((task) => !task.Standby);
const totalLag = (stats) => sum(activeTasks(stats).map((task) => task.Lag));
const totalDrops = (stats) => sum(Object.values(stats.Dropped));

// An end of a log that is older than this was not measured in time.
const staleEndAge = 30000;
const isCutOff = (stats) => stats.Stalls.some((stall) => stall.Cause === "kafka");

const stallHeadings = {
  kafka: "Waiting for Kafka",
  quota: "Throttled by a quota",
  service: "Waiting for a service",
  callback: "Waiting for a callback",
  watermark: "Event time is held back",
  rollout: "Waiting for a rollout",
};

function showStalls(stats, live) {
  $("#stalls").hidden = !live || stats.Stalls.length === 0;
  show($("#stalls"), ...stats.Stalls.map(({ Cause, For, Message }) => html("div", { "data-key": Cause },
    html("h2", {}, stallHeadings[Cause], html("span", { class: "note" }, ` for ${duration(Math.round(For / 1000) * 1000)}`)),
    html("p", {}, Message),
    ...(Cause === "kafka" ? [html("p", { class: "note" }, "Lag and event-time delay are as last measured, and may be far greater now.")] : []))));
}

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
  ["Lag", totalLag, brief, isCutOff],
  ["Event-time delay", worstDelay, duration, (stats) => stats.Stalls.some((stall) => ["kafka", "service", "callback"].includes(stall.Cause))],
  ["Mean commit", meanCommit, duration],
];

// showTiles takes pairs of a snapshot and an earlier one, oldest first.
function showTiles(spans, live) {
  show($("#tiles"), ...tiles.map(([name, measure, word, isUnknown]) => {
    const values = spans.map(([now, then]) => measure(now, then));
    let figure = live && values.at(-1) !== null ? word(values.at(-1)) : "–";
    if (live && isUnknown?.(spans.at(-1)[0])) figure = "unknown";
    return html("div", { class: "card tile" }, html("span", {}, name), html("b", {}, figure), sparkline(values.filter((value) => value !== null)));
  }));
}

function sparkline(values) {
  const low = Math.min(0, ...values), span = Math.max(...values) - low || 1;
  const points = values.length < 2 ? [] : values.map((value, i) => `${(100 * i) / (values.length - 1)},${23 - (21 * (value - low)) / span}`);
  return svg("svg", { viewBox: "0 0 100 24", preserveAspectRatio: "none", "aria-hidden": true },
    svg("polygon", { points: ["0,24", ...points, "100,24"].join(" ") }), svg("polyline", { points: points.join(" ") }));
}

// behindAmong returns the test of a task that lags far more than most.
function behindAmong(tasks) {
  const lags = tasks.map((task) => task.Lag).sort((a, b) => a - b), usual = lags[(lags.length - 1) >> 1];
  return (task) => !task.Standby && task.Lag >= Math.max(1000, 10 * usual);
}

function showTasks(stats) {
  const storesOf = (subtopology) => stats.Operators.filter((op) => op.Subtopology === subtopology).flatMap((op) => op.Stores);
  const stacked = (attributes, lines) => html("td", attributes, ...lines.map((line) => html("div", {}, line)));
  const row = (name, [state, tone], topics, lags, delays, restores) => html("tr", { "data-key": `${name} ${topics}`, class: state === "behind" ? "behind" : "" },
    html("th", { scope: "row" }, name), html("td", {}, html("span", { class: `pill ${tone}` }, state)),
    stacked({ class: "topics", "data-label": "Input" }, topics), stacked({ class: "number", "data-label": "Lag" }, lags),
    stacked({ class: "number", "data-label": "Event-time delay" }, delays), restoreCell(restores));
  const delay = (input) => (input.EventTime === null ? "–" : html("span", { title: `event time ${utc(input.EventTime)} UTC` }, duration(input.Delay)));
  const isStale = (input) => input.EndAge >= (isCutOff(stats) ? 5000 : staleEndAge);
  const lag = (input) => (isStale(input) ? html("span", { class: "note" }, `${whole(input.Lag)} (${duration(input.EndAge)} ago)`) : whole(input.Lag));

  const isBehind = behindAmong(activeTasks(stats)), urgency = (task) => (isBehind(task) ? task.Lag : 0);
  const stateOf = (task) => {
    if (task.Standby) return task.Ready ? ["standby", ""] : ["standby, behind", "warn"];
    if (!task.Ready) return ["restoring", "warn"];
    if (isBehind(task)) return ["behind", "bad"];
    return task.Inputs.some(isStale) ? ["cut off", "bad"] : ["running", stats.Stalls.length ? "" : "good"];
  };
  const tasks = stats.Tasks.toSorted((a, b) => urgency(b) - urgency(a) || a.Subtopology - b.Subtopology || a.Partition - b.Partition).map((task) => {
    const name = `${task.Subtopology}_${task.Partition}`, topics = task.Inputs.map((input) => input.Topic);
    if (task.Standby) return row(name, stateOf(task), topics, [whole(task.Lag)], ["–"], []);
    const stores = storesOf(task.Subtopology);
    return row(name, stateOf(task), topics, task.Inputs.map(lag), task.Inputs.map(delay),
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
  if (left === 0) return html("td", { class: "note", "data-label": "Restore" }, records ? plural(records, "record") : "–");
  return html("td", { title: `${plural(left, "offset")} left`, "data-label": "Restore" },
    html("progress", { max: size, value: size - left, "aria-label": "Restore" }), ` ${Math.floor((100 * (size - left)) / size)}%`);
}

const dropReasons = {
  late: "its window had closed",
  partial: "its window began before the start",
  duplicate: "it repeated another",
  future: "beyond the future limit",
  "no-key": "a key was needed",
  "no-value": "a value was needed",
  "no-match": "a join found no row",
  "no-partition": "no partition was chosen",
  skipped: "failed, and was skipped",
  "dead-letter": "failed, and was set aside",
};

const fact = (term, figure) => html("div", {}, html("dt", {}, ...term), html("dd", {}, figure));

// isLoss tells the drops that nobody has asked for from those that are an operator's job.
const isLoss = (drops) => !drops.Kept && ["late", "future", "no-key", "skipped", "dead-letter"].includes(drops.Reason);

function dropFact(op, index, reason, sites) {
  const mostSites = 3, worst = sites.toSorted((a, b) => b.Records - a.Records);
  const where = worst.slice(0, mostSites).map(({ Topic, Partition, Offset, Records }) =>
    html("p", { class: "note" }, `${whole(Records)} from ${Topic} partition ${Partition}${Offset < 0 ? "" : `, last at offset ${Offset}`}`));
  if (worst.length > mostSites) where.push(html("p", { class: "note" }, `and from ${plural(worst.length - mostSites, "more partition")}`));
  const why = html("span", { class: "note" }, ` · ${dropReasons[reason] ?? ""}${sites[0].Kept ? ", and it was kept" : ""}`);
  return filled(fact([reason, why, html("p", {}, labelOf(op)), ...where], whole(sum(sites.map((site) => site.Records)))), { "data-key": `${index} ${reason}` }, []);
}

function showCounts(stats) {
  const drops = stats.Operators.flatMap((op, index) => [...Map.groupBy(op.Drops, (site) => site.Reason)].map(([reason, sites]) => [op, index, reason, sites]))
    .sort((a, b) => isLoss(b[3][0]) - isLoss(a[3][0])).map((group) => dropFact(...group));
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
