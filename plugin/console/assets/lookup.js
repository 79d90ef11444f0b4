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

  #plot = new Plot((at) => this.#amend({ at }));
  #stores = [];
  // #link is the lookup that is shown, as readLink returns it, and #query what is asked for it. Both are null if there is none.
  #link = null;
  #query = null;
  #entries = [];
  #staleMs = 0;
  // #fields has the number last plotted of each store.
  #fields = new Map();
  #timer;

  constructor() {
    $("#lookup form").onsubmit = (event) => {
      event.preventDefault();
      this.#submit();
    };
    $("#store").onchange = () => (this.#link ? this.#submit() : this.#describeStore());
    $("#field").onchange = () => {
      this.#amend({ field: $("#field").value });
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

  #amend(changes) {
    writeLink(Object.assign(this.#link, changes), false);
  }

  #clear(message) {
    [this.#link, this.#query] = [null, null];
    this.#report(message, message !== "");
    $("#result").hidden = true;
  }

  #followLink() {
    if (this.#stores.length === 0) return;
    let link;
    try {
      link = readLink(this.#stores);
    } catch (error) {
      return this.#clear(error.message);
    }
    if (link.store !== null) $("#store").value = link.store;
    $("#key").value = link.key ?? "";
    for (const bound of ["from", "to"]) $(`#${bound}`).valueAsNumber = link[bound] ?? NaN;
    this.#describeStore();
    if (link.key === null) this.#clear("");
    else this.#begin(link);
  }

  #submit() {
    const { name, kind } = this.#describeStore();
    const link = { store: name, key: $("#key").value, from: null, to: null, field: this.#fields.get(name) ?? null, at: null };
    for (const bound of kind === "key-value" ? [] : ["from", "to"]) {
      if ($(`#${bound}`).validity.badInput) return this.#clear(`${bound === "from" ? "From" : "To"} is incomplete: fill in all of it, seconds too, or clear it.`);
      if ($(`#${bound}`).value) link[bound] = $(`#${bound}`).valueAsNumber;
    }
    writeLink(link, true);
    this.#begin(link);
  }

  #begin(link) {
    const { kind } = this.#describeStore(), params = { store: link.store, key: link.key, stale: true, markOpen: true };
    const [from, to] = kind === "key-value" ? [null, null] : [link.from, link.to];
    if (from !== null && to !== null && from >= to) return this.#clear(from > to ? "From is after To: swap them." : "From and To are the same, and To is not included.");
    if (from !== null) params.from = new Date(from).toISOString();
    if (to !== null) params.to = new Date(to - 1).toISOString(); // the server includes its bound
    [this.#link, this.#query, this.#entries] = [link, { params, kind }, []];
    this.#plot.pinned = link.at;
    this.#report("Looking…");
    this.#refresh(this.#query);
  }

  async #ask(params) {
    try {
      const { status, text } = await ask(params, 15000);
      return [status, parseExactly(text)];
    } catch (error) {
      return [0, { error: error.message }];
    }
  }

  // explainAbsence tells a key that has no windows from one that has them at other times.
  async #explainAbsence({ from, to, ...unbounded }, error) {
    if (!from && !to) return error;
    const [status, { windows }] = await this.#ask(unbounded);
    if (status === 404) return `The store has no windows for this key, at any time.`;
    if (status !== 200) return error;
    const [first, last] = [windows[0].start, windows.at(-1).end].map((time) => utc(Date.parse(time)));
    return `None of this key's windows is between From and To. It has ${whole(windows.length)}, from ${first} to ${last} UTC.`;
  }

  async #refresh(query) {
    clearTimeout(this.#timer);
    const [status, body] = await this.#ask(query.params);
    if (status === 404) body.error = await this.#explainAbsence(query.params, body.error);
    if (query !== this.#query) return;
    if (status !== 400) this.#timer = setTimeout(() => query === this.#query && this.#refresh(query), Lookup.refreshEvery);
    this.#staleMs = Number(body.staleMs?.rawJSON ?? 0);
    if (status !== 200) return this.#report(`${body.error ?? `The server answered with status ${status}.`} ${this.#staleness()}`.trim(), status !== 404);

    const entries = (body.windows ?? [body]).map(({ start, end, time, value, open }) => ({
      // A plain key can change without its time changing.
      id: start ?? performance.now(), open,
      start: Date.parse(start ?? time), end: Date.parse(end ?? time), json: JSON.stringify(value), numbers: new Map(numbersIn(value)),
    }));
    const last = this.#entries.at(-1), first = !last;
    if (body.windows) this.#entries = entries;
    else if (last?.json !== entries[0].json || last.start !== entries[0].start) this.#entries = [...this.#entries, ...entries].slice(-Lookup.mostChanges);
    if (first) $("#values").open = !body.windows || entries.every((entry) => entry.numbers.size === 0);
    this.#report("");
    this.draw();
  }

  #staleness() {
    return this.#staleMs ? `A standby has answered, as the key's owner cannot. It may lack the last ${duration(this.#staleMs)}.` : "";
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
    const { field: wanted, at } = this.#link, notes = [this.#staleness()];

    const fields = [...new Set(entries.flatMap((entry) => [...entry.numbers.keys()]))].slice(0, Lookup.mostFields);
    $("#chart").hidden = fields.length === 0;
    if (fields.length) {
      const field = fields.includes(wanted) ? wanted : fields[0];
      if (wanted === field) this.#fields.set(params.store, field);
      if (wanted !== null && wanted !== field) notes.push(`The values have no number “${wanted}”, so the plot is of “${field}”.`);
      if (at !== null && !entries.some(({ start }) => start === at)) notes.push(`The pinned point, at ${utc(at)} UTC, is not among these.`);
      show($("#field"), ...fields.map((name) => html("option", { value: name }, name)));
      if ($("#field").value !== field) $("#field").value = field;
      this.#plot.draw(entries.filter((entry) => entry.numbers.has(field)).map((entry) => ({ ...entry, label: label(entry), text: entry.numbers.get(field) })), kind);
    }
    show($("#result-note"), notes.join(" ").trim());

    const counted = plain ? `${plural(entries.length, "value")} of “${params.key}” seen since the lookup` : `${plural(entries.length, kind)} of “${params.key}”`;
    show($("#values summary"), entries.length > Lookup.mostRows ? `${counted} (the list has the latest ${Lookup.mostRows})` : counted);
    show($("#values thead"), html("tr", {}, html("th", {}, "Time (UTC)"), html("th", {}, "Value")));
    show($("#values tbody"), ...entries.slice(-Lookup.mostRows).reverse().map((entry) => html("tr", { "data-key": entry.id },
      html("td", {}, label(entry), ...(entry.open ? [" ", html("span", { class: "pill warn" }, "open")] : [])), html("td", { class: "value" }, entry.json))));
  }
}
