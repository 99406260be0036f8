"use strict";
const $ = (id) => document.getElementById(id);
let info; // the reply of /info
let result; // the reply of /playground, with its text
let threshold; // undefined until the slider is moved
let request; // aborts the request that is under way

async function call(path, options) {
  const key = $("key").value.trim();
  if (/[^!-~]/.test(key)) throw new Error("That is not the API key.");
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The server does not answer. Check that it is still running.");
  });
  if (response.status === 401) {
    $("unlock").hidden = false;
    $("key").focus();
    throw new Error(key ? "That is not the API key." : "This server needs its API key.");
  }
  const reply = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(reply.error ?? `The server answered with status ${response.status}.`);
  return reply;
}

// Run one task at a time, and show that it runs and how it ends.
async function work(task) {
  request?.abort();
  const { signal } = (request = new AbortController());
  const busy = (on) => {
    $("working").hidden = !on;
    $("result").ariaBusy = on;
  };
  busy(true);
  $("state").textContent = "Working…";
  $("problem").hidden = true;
  try {
    if (!info) describe(await call("info", { signal }));
    await task(signal);
  } catch (error) {
    if (signal.aborted) return;
    result = undefined;
    $("problem").hidden = false;
    $("problem").textContent = error.message;
  }
  if (signal.aborted) return;
  busy(false);
  draw();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function describe(reply) {
  info = reply;
  $("version").textContent = info.version;
  for (const type of info.types) {
    const label = element("label", {}, element("input", { type: "checkbox", checked: true }), " ", type);
    label.hidden = info.settings.ignore_labels.includes(type);
    $("types").append(label);
  }
  $("types").hidden = false;
  showThreshold();
}

function showThreshold() {
  const own = info?.settings.threshold ?? 0;
  const byType = typeof own === "object";
  $("threshold").value = threshold ?? (byType ? Math.min(...Object.values(own)) : own);
  $("level").textContent = threshold?.toFixed(2) ?? (byType ? "each type's own" : own.toFixed(2));
  $("reset").hidden = threshold === undefined;
}

function find() {
  const text = $("text").value;
  return work(async (signal) => {
    if (!text.trim()) throw new Error("Paste or type a text first.");
    const body = JSON.stringify({ inputs: text, parameters: { threshold } });
    const reply = await call("playground", { method: "POST", body, signal });
    if (signal.aborted) return;
    $("drawn").innerHTML = reply.html; // the server has escaped the text
    result = { ...reply, text };
  });
}

const switches = () => [...$("types").querySelectorAll("input")];
const isShown = (entity, boxes) => boxes[info.types.indexOf(entity.entity_group)].checked;

function shown(items = result.entities) {
  const boxes = switches();
  return items.filter((_, index) => isShown(result.entities[index], boxes));
}

function draw() {
  $("result").hidden = !result;
  $("state").textContent = "";
  if (!result) return;
  switches().forEach((box, number) => {
    for (const bar of $("drawn").querySelectorAll(`.t${number}`)) bar.hidden = !box.checked;
  });
  const entities = shown();
  const characters = [...result.text]; // offsets count code points
  $("attributes").hidden = !entities.some((entity) => entity.attributes);
  $("rows").replaceChildren();
  for (const { entity_group, spans, score, attributes = {} } of entities) {
    const set = Object.entries(attributes).filter(([, value]) => value !== false);
    const cells = [
      entity_group,
      spans.map((span) => characters.slice(...span).join("")).join(" … "),
      score.toFixed(2),
      spans.map((span) => span.join("–")).join(", "),
      set.map(([name, value]) => (value === true ? name : `${name}: ${value}`)).join(", "),
    ].slice(0, $("attributes").hidden ? -1 : undefined);
    $("rows").append(element("tr", {}, ...cells.map((cell) => element("td", {}, cell))));
  }
  $("table").hidden = !entities.length;
  const hidden = result.entities.length - entities.length;
  const count = entities.length === 1 ? "1 entity" : `${entities.length || "No"} entities`;
  $("state").textContent = count + (hidden ? `, and ${hidden} hidden.` : ".");
}

function download(name, parts) {
  const link = element("a", { download: name, href: URL.createObjectURL(new Blob(parts)) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function setThreshold(value) {
  threshold = value;
  showThreshold();
}

const findAgain = () => $("text").value.trim() && find();
$("ask").addEventListener("submit", (event) => (event.preventDefault(), find()));
$("text").addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && find());
$("threshold").addEventListener("input", () => setThreshold($("threshold").valueAsNumber));
$("threshold").addEventListener("change", findAgain);
$("reset").addEventListener("click", () => (setThreshold(undefined), $("threshold").focus(), findAgain()));
$("types").addEventListener("change", () => $("working").hidden && draw());
$("json").addEventListener("click", () => {
  download("entities.json", [JSON.stringify({ text: result.text, entities: shown() }), "\n"]);
});
$("csv").addEventListener("click", () => download("entities.csv", ["\ufeff", result.csv.header, ...shown(result.csv.rows)]));
$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  work(async (signal) => {
    await call("info", { signal });
    $("unlock").hidden = true;
    $("text").focus();
  });
});
work(() => {});
