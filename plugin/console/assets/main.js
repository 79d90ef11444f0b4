// Polls the instance, and says so when the figures are not live.
"use strict";

const pollEvery = 1000, rateOver = 5000, mostSnapshots = 60;
const graph = new Graph(), lookup = new Lookup();

// spans pairs each recent snapshot with the one about rateOver before it.
let spans = [];
let answeredAt = null, failure = null;

async function poll() {
  try {
    const { status, text } = await ask({ stats: "" }, 4000);
    if (status !== 200) throw new Error(`The server answered with status ${status}.`);
    const stats = JSON.parse(text), sameInstance = stats.Instance === spans.at(-1)?.[0].Instance;
    $("main").hidden = false;
    if (!sameInstance) await lookup.offer(stats.Lookup);
    if (!sameInstance || failure) spans = [];
    const earlier = spans.findLast(([then]) => stats.Uptime - then.Uptime >= rateOver) ?? spans[0];
    spans = [...spans, [stats, earlier?.[0] ?? stats]].slice(-mostSnapshots);
    [answeredAt, failure] = [new Date(), null];
  } catch (error) {
    failure = error.message;
  }
  setTimeout(poll, pollEvery);
  render();
}

function render() {
  const [stats, earlier] = spans.at(-1) ?? [];
  const state = failure ? "unreachable" : stats.Stalls.length ? "stalled" : stats.State;
  const outage = {
    unreachable: `${failure} ${stats ? `The figures below are from ${answeredAt.toLocaleTimeString()}. ` : ""}Trying again.`,
    stopped: "The instance has stopped. The figures below are its last.",
  }[state];
  show($("#state"), state);
  $("#state").className = `pill ${outage || state === "stalled" ? "bad" : state === "running" ? "good" : "warn"}`;
  show($("#outage"), outage ?? "");
  $("#outage").hidden = !outage;
  document.body.classList.toggle("stale", Boolean(outage));
  if (!stats) return;

  document.title = `${stats.ApplicationID} (${state}) · Freshet`;
  show($("#application"), stats.ApplicationID);
  showStalls(stats, !outage);
  showTiles(spans, !outage);
  showClocks(stats);
  showTasks(stats);
  showCounts(stats);
  graph.update(stats, (count) => (outage ? null : growth(count)(stats, earlier)));
}

addEventListener("resize", () => {
  if (spans.length) render();
  lookup.draw();
});
poll();
