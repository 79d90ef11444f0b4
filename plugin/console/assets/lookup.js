// Looks a key up, and again every few seconds.
"use strict";

// parseExactly keeps each number as its text, as a JavaScript number would round an int64.
const parseExactly = (text) => JSON.parse(text, (_, value, context) => (typeof value === "number" ? JSON.rawJSON(context.source) : value));

// numbersIn yields the path and text of each number in a value.
function* numbersIn(value, path = "") {
  if (JSON.isRawJSON(value)) {
    yield [path || "value", value.rawJSON];
  } else if (value && typeof value === "object") {
    for (const [name, inner] of Object.entries(value)) yield* numbersIn(inner, path ? `${path}.${name}` : name);
  }
}

class Lookup {
  static refreshEvery = 2000;
  static mostRows = 200;
  static mostFields = 200;
  static mostChanges = 1000;

  #plot = new Plot();
  #stores = [];
  #query = null;
  #entries = [];
  #wantedField = null;
  #timer;

  constructor() {
    $("#lookup form").onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    $("#store").onchange = () => this.#describeStore();
    $("#field").onchange = () => {
      this.#wantedField = $("#field").value;
      this.#remember();
      this.draw();
    };
    addEventListener("hashchange", () => this.#followLink());
  }

  async offer(enabled) {
    this.#stores = enabled ? JSON.parse((await ask({ store: "" }, 5000)).text).stores : [];
    $("#lookup").hidden = this.#stores.length === 0;
    if ($("#lookup").hidden) return;
    show($("#store"), ...this.#stores.map(({ name }) => html("option", {}, name)));
    this.#describeStore();
    if (!this.#query) this.#followLink();
  }

  #describeStore() {
    const store = this.#stores[$("#store").selectedIndex];
    show($("#store-types"), `${store.kind} store: ${store.keyType} → ${store.valueType}`);
    for (const label of document.querySelectorAll(".windowed")) label.hidden = store.kind === "key-value";
    return store;
  }

  // The fragment holds the lookup, so that it can be linked to.
  #remember() {
    history.replaceState(null, "", `#${new URLSearchParams({ ...this.#query.params, ...(this.#wantedField && { field: this.#wantedField }) })}`);
  }

  #followLink() {
    const link = new URLSearchParams(location.hash.slice(1));
    if (!link.has("key") || !this.#stores.some(({ name }) => name === link.get("store"))) return;
    for (const name of ["store", "key"]) $(`#${name}`).value = link.get(name);
    for (const name of ["from", "to"]) $(`#${name}`).value = link.get(name)?.replace("Z", "") ?? "";
    this.#wantedField = link.get("field");
    this.#submit();
  }

  #submit() {
    const { name, kind } = this.#describeStore();
    const params = { store: name, key: $("#key").value };
    for (const bound of kind === "key-value" ? [] : ["from", "to"]) {
      if ($(`#${bound}`).value) params[bound] = new Date($(`#${bound}`).valueAsNumber).toISOString();
    }
    this.#query = { params, kind };
    this.#remember();
    this.#entries = [];
    this.#report("Looking…");
    this.#refresh(this.#query);
  }

  async #refresh(query) {
    clearTimeout(this.#timer);
    let status, body;
    try {
      const answer = await ask(query.params, 15000);
      [status, body] = [answer.status, parseExactly(answer.text)];
    } catch (error) {
      body = { error: error.message };
    }
    if (query !== this.#query) return;
    if (status !== 400) this.#timer = setTimeout(() => this.#refresh(query), Lookup.refreshEvery);
    if (status !== 200) return this.#report(body.error ?? `The server answered with status ${status}.`, status !== 404);

    const entries = (body.windows ?? [body]).map(({ start, end, time, value }) => ({
      // A plain key can change without its time changing.
      id: start ?? performance.now(),
      start: Date.parse(start ?? time), end: Date.parse(end ?? time), json: JSON.stringify(value), numbers: new Map(numbersIn(value)),
    }));
    const last = this.#entries.at(-1), first = !last;
    if (body.windows) this.#entries = entries;
    else if (last?.json !== entries[0].json || last.start !== entries[0].start) this.#entries = [...this.#entries, ...entries].slice(-Lookup.mostChanges);
    if (first) $("#values").open = !body.windows || entries.every((entry) => entry.numbers.size === 0);
    this.#report("");
    this.draw();
  }

  // A message takes the place of the result, which would be out of date.
  #report(message, failed = false) {
    show($("#lookup-message"), message);
    $("#lookup-message").classList.toggle("failed", failed);
    $("#result").hidden = message !== "";
  }

  draw() {
    if ($("#result").hidden) return;
    const entries = this.#entries, { kind, params } = this.#query, plain = kind === "key-value";
    const label = ({ start, end }) => (plain ? utc(start) : `${utc(start)} – ${utc(end).replace(utc(start).slice(0, 11), "")}`);

    const fields = [...new Set(entries.flatMap((entry) => [...entry.numbers.keys()]))].slice(0, Lookup.mostFields);
    $("#chart").hidden = fields.length === 0;
    if (fields.length) {
      const field = fields.includes(this.#wantedField) ? this.#wantedField : fields[0];
      show($("#field"), ...fields.map((name) => html("option", { value: name }, name)));
      if ($("#field").value !== field) $("#field").value = field;
      this.#plot.draw(entries.filter((entry) => entry.numbers.has(field)).map((entry) => ({ ...entry, label: label(entry), text: entry.numbers.get(field) })), kind);
    }

    const counted = plain ? `${plural(entries.length, "value")} of “${params.key}” seen since the lookup` : `${plural(entries.length, kind)} of “${params.key}”`;
    show($("#values summary"), entries.length > Lookup.mostRows ? `${counted} (the list has the latest ${Lookup.mostRows})` : counted);
    show($("#values thead"), html("tr", {}, html("th", {}, "Time (UTC)"), html("th", {}, "Value")));
    show($("#values tbody"), ...entries.slice(-Lookup.mostRows).reverse().map((entry) => html("tr", {}, html("td", {}, label(entry)), html("td", { class: "value" }, entry.json))));
  }
}
