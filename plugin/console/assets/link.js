// The page's fragment holds the lookup, so that it can be linked to and gone back to.
"use strict";

// parseLinkTime returns milliseconds, or NaN. A time with no zone is UTC, like the page's, and a + in a fragment arrives as a space.
function parseLinkTime(text) {
  const [, day, clock = "00:00", zone = "Z"] = text.trim().match(/^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[-+ ]\d\d:?\d\d)?)?$/i) ?? [];
  return Date.parse(`${day}T${clock}${zone.toUpperCase().replace(" ", "+")}`);
}

// readLink returns the lookup in the fragment, and throws an explanation if it cannot be used.
function readLink(stores) {
  const params = new URLSearchParams(location.hash.slice(1));
  const link = { store: params.get("store"), key: params.get("key"), field: params.get("field") };
  if ((link.store ?? link.key) !== null && !stores.some(({ name }) => name === link.store)) {
    const problem = link.store === null ? "names no store" : `names the store “${link.store}”, which is not served here`;
    throw new Error(`The link ${problem}. Choose one of the ${plural(stores.length, "store")} above.`);
  }
  for (const name of ["from", "to", "at"]) {
    link[name] = params.get(name) ? parseLinkTime(params.get(name)) : null;
    if (Number.isNaN(link[name])) throw new Error(`The link's ${name}, “${params.get(name)}”, is not a time such as 2030-01-02T15:04:05Z.`);
  }
  return link;
}

// writeLink adds an entry to the history if isNew, and otherwise changes the present one.
function writeLink(link, isNew) {
  const text = (value) => (typeof value === "number" ? new Date(value).toISOString() : value);
  const hash = `#${new URLSearchParams(Object.entries(link).filter(([, value]) => value !== null).map(([name, value]) => [name, text(value)]))}`;
  history[isNew && hash !== location.hash ? "pushState" : "replaceState"](null, "", hash);
}
