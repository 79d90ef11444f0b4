// Each operator's clock, which answers "why has this window not come out?"
"use strict";

function clockReason({ Time, Due, HeldBy, Unheld }) {
  if (HeldBy) {
    const waiting = Due !== null && Due <= Unheld ? `A result is due at ${utc(Due)}, and waits. ` : "";
    return `${waiting}The clock would be at ${utc(Unheld)}, but is held back by ${HeldBy}.`;
  }
  if (Time === null) return "No record has reached it yet.";
  if (Due === null) return "It holds no result back.";
  if (Due <= Time) return "Its results are going out.";
  return `Its next result comes when the clock reaches ${utc(Due)}, ${duration(Due - Time)} on.`;
}

function showClocks(stats) {
  const mostRows = 200, keptWaiting = (clock) => Boolean(clock.HeldBy) && clock.Due !== null && clock.Due <= clock.Unheld;
  const clocks = stats.Operators.flatMap((op, index) => op.Clocks.map((clock) => ({ ...clock, op, index })));
  const shown = clocks.toSorted((a, b) => keptWaiting(b) - keptWaiting(a)).slice(0, mostRows);
  $("#clocks").hidden = clocks.length === 0;
  show($("#clocks tbody"), ...shown.map((clock) => html("tr", { "data-key": `${clock.index}/${clock.Partition}` },
    html("th", { scope: "row", title: labelOf(clock.op) }, `${clock.op.Kind} ${clock.op.Name}`),
    html("td", { class: "number", "data-label": "Partition" }, String(clock.Partition)),
    html("td", { "data-label": "Clock (UTC)" }, clock.Time === null ? "–" : utc(clock.Time)),
    html("td", { class: `reason ${keptWaiting(clock) ? "held" : ""}` }, clockReason(clock)))));
  show($("#clocks-left-out"), clocks.length > mostRows ? `The first ${mostRows} of ${whole(clocks.length)} are shown.` : "");
}
