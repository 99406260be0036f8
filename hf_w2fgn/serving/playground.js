"use strict";
const $ = (id) => document.getElementById(id);
const unchecked = new Set(); // types
let info; // the reply of /info
let result; // the reply of /playground, with the text, the model's version and the threshold that gave it
let threshold; // undefined until the slider is moved
let isDown = false; // the server did not answer when it was last asked for its model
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
  const reply = await response.json().catch(() => undefined);
  if (!response.ok) throw new Error(reply?.error ?? `The server answered with status ${response.status}.`);
  if (!reply) throw new Error("The server's answer was cut off. Try again.");
  return reply;
}

// Run one task at a time, and show that it runs and how it ends. The server may have another model by now.
async function work(task) {
  request?.abort();
  const { signal } = (request = new AbortController());
  $("problem").hidden = true;
  draw();
  try {
    await describe(signal);
    await task(signal);
  } catch (error) {
    if (signal.aborted) return;
    $("problem").hidden = false;
    $("problem").textContent = error.message;
  }
  if (!signal.aborted) stop();
}

function stop() {
  request?.abort();
  request = undefined;
  draw();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function describe(signal) {
  const reply = await call("info", { signal }).catch((error) => {
    isDown ||= !signal?.aborted;
    throw error;
  });
  isDown = false;
  if (reply.version === info?.version) return;
  if (info) threshold = undefined; // it was for another model's scores
  info = reply;
  $("version").textContent = info.version;
  for (const label of $("types").querySelectorAll("label")) label.remove();
  unchecked.clear();
  for (const type of info.types.filter((type) => !info.settings.ignore_labels.includes(type))) {
    const onchange = ({ target }) => (target.checked ? unchecked.delete(type) : unchecked.add(type), draw());
    $("types").append(element("label", {}, element("input", { type: "checkbox", checked: true, onchange }), " ", type));
  }
  $("types").hidden = false;
  showThreshold();
}

function showThreshold() {
  const preset = info?.settings.threshold ?? 0;
  const byType = typeof preset === "object";
  $("threshold").value = threshold ?? (byType ? Math.min(...Object.values(preset)) : preset);
  $("level").textContent = threshold?.toFixed(2) ?? (byType ? "each type's own" : preset.toFixed(2));
  $("reset").hidden = threshold === undefined;
}

function find() {
  const text = $("text").value;
  return work(async (signal) => {
    if (!text.trim()) throw new Error("Paste or type a text first.");
    const asked = { text, version: info.version, threshold: threshold ?? info.settings.threshold };
    const body = JSON.stringify({ inputs: text, parameters: { threshold } });
    const reply = await call("playground", { method: "POST", body, signal });
    if (signal.aborted) return;
    $("drawn").innerHTML = reply.html; // the server has escaped the text
    result = { ...reply, ...asked };
  });
}

const floorOf = (given, type) => (typeof given === "number" ? given : (given?.[type] ?? 0));
const wanted = (type) => floorOf(threshold ?? info.settings.threshold, type);
const scoreText = (score) => score === undefined ? "" : (Math.floor(100 * score + 1e-9) / 100).toFixed(2); // as on the bars
const keyOf = ({ entity_group, spans }) => JSON.stringify([entity_group, spans]);

// What the result is for, if not for what the form asks now. A higher threshold only removes entities.
function outdated() {
  if (isDown) return "a server that no longer answers";
  if (result.version !== info.version) return "an earlier model";
  if (result.text !== $("text").value) return "an earlier text";
  if (info.types.some((type) => wanted(type) < floorOf(result.threshold, type))) return "a higher threshold";
}

// The entities that show, by their numbers. A relation goes when its object goes.
function shown() {
  const passes = ({ entity_group, score = 1 }) => !unchecked.has(entity_group) && score >= wanted(entity_group);
  const kept = [...result.entities.entries()].filter(([, entity]) => passes(entity));
  const keys = new Set(kept.map(([, entity]) => keyOf(entity)));
  return new Map(
    kept.map(([number, entity]) => {
      const relations = entity.relations?.filter((relation) => keys.has(keyOf(relation)));
      return [number, { ...entity, relations: relations?.length ? relations : undefined }];
    }),
  );
}

function draw() {
  const old = result && outdated();
  $("working").hidden = $("cancel").hidden = !request;
  $("result").hidden = !result;
  $("result").ariaBusy = Boolean(request);
  $("result").classList.toggle("outdated", Boolean(old));
  $("json").disabled = $("csv").disabled = Boolean(old || request);
  $("state").textContent = request ? "Working…" : old ? `This result is for ${old}.` : "";
  if (!result || old || request) return;
  const entities = shown();
  for (const part of $("drawn").querySelectorAll(".bar, .gap, b")) {
    const number = part.className.match(/\be(\d+)/)?.[1];
    if (number) part.hidden = !entities.has(Number(number));
  }
  const objects = new Set([...entities.values()].flatMap(({ relations = [] }) => relations.map(keyOf)));
  for (const letter of $("drawn").querySelectorAll(".bar > i")) {
    letter.hidden = !objects.has(keyOf(result.entities[letter.parentElement.className.match(/\be(\d+)/)[1]]));
  }
  drawTable([...entities.values()]);
  const hidden = result.entities.filter(({ entity_group }) => unchecked.has(entity_group));
  const more = hidden.filter(({ entity_group, score = 1 }) => score >= wanted(entity_group)).length;
  const count = entities.size === 1 ? "1 entity" : `${entities.size || "No"} entities`;
  $("state").textContent = count + (more ? `, and ${more} hidden.` : ".");
}

function drawTable(entities) {
  const characters = [...result.text]; // offsets count code points
  const words = ({ spans }) => spans.map((span) => characters.slice(...span).join("")).join(" … ");
  const columns = Object.entries({
    Type: (entity) => entity.entity_group,
    Text: words,
    Score: ({ score }) => scoreText(score),
    Attributes: ({ attributes = {} }) =>
      Object.entries(attributes)
        .filter(([, value]) => value !== false)
        .map(([name, value]) => (value === true ? name : `${name}: ${value}`))
        .join(", "),
    Code: ({ code, code_name }) => [code, code_name].filter(Boolean).join(" "),
    "Code score": ({ code_score }) => scoreText(code_score),
    Relations: ({ relations = [] }) => relations.map((relation) => `${relation.type} → ${words(relation)}`).join("\n"),
    "Relation scores": ({ relations = [] }) => relations.map(({ score }) => scoreText(score)).join("\n").trim(),
    Characters: ({ spans }) => spans.map((span) => span.join("–")).join(", "),
  }).filter(([, cell]) => entities.some(cell));
  $("heads").replaceChildren(...columns.map(([name]) => element("th", {}, name)));
  $("rows").replaceChildren();
  for (const entity of entities) {
    const cells = columns.map(([, cell]) => element("td", {}, element("div", {}, cell(entity) ?? "")));
    $("rows").append(element("tr", {}, ...cells));
  }
  $("table").hidden = !entities.length;
  showOverflow();
}

const showOverflow = () => ($("wide").hidden = $("table").scrollWidth <= $("table").clientWidth);

// The server's table, without what is hidden. As there, an apostrophe keeps a spreadsheet from running a cell.
function csvLines() {
  const rows = [...shown()].map(([number, { relations = [] }], place) =>
    result.columns.map((name, column) => {
      if (name === "entity_number") return String(place + 1);
      const [, prefix, kind] = name.match(/^(relations|relation_scores)\.(.*)/s) ?? [];
      if (!prefix) return result.rows[number][column];
      const objects = relations.filter(({ type }) => type === kind).sort((a, b) => a.spans[0][0] - b.spans[0][0]);
      if (prefix === "relations") return objects.map(({ word }) => word).join(" | ");
      return objects.flatMap(({ score }) => score?.toFixed(3) ?? []).join(" | "); // a model scores them all
    }),
  );
  const quoted = (cell) => `"${cell.replace(/^(?='*\s*[=+\-@＝＋－＠])/, "'").replaceAll('"', '""')}"`;
  const lines = [[...result.columns, "model"], ...rows.map((cells) => [...cells, result.version])];
  return lines.map((cells) => `${cells.map(quoted).join(",")}\r\n`);
}

function download(suffix, parts) {
  const name = `entities-${result.version}.${suffix}`;
  const link = element("a", { download: name, href: URL.createObjectURL(new Blob(parts)) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

function setThreshold(value) {
  threshold = value;
  showThreshold();
  draw();
}

const findAgain = () => (result && !outdated() ? stop() : $("text").value.trim() && find());
$("ask").addEventListener("submit", (event) => (event.preventDefault(), find()));
$("text").addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && find());
$("threshold").addEventListener("input", () => setThreshold($("threshold").valueAsNumber));
$("threshold").addEventListener("change", findAgain);
$("reset").addEventListener("click", () => (setThreshold(undefined), $("threshold").focus(), findAgain()));
$("text").addEventListener("input", draw);
$("cancel").addEventListener("click", () => (stop(), $("text").focus()));
$("json").addEventListener("click", () => {
  const record = { text: result.text, entities: [...shown().values()], model: result.version };
  download("json", [JSON.stringify(record), "\n"]);
});
$("csv").addEventListener("click", () => download("csv", ["\ufeff", ...csvLines()]));
$("unlock").addEventListener("submit", (event) => {
  event.preventDefault();
  work(() => {
    $("unlock").hidden = true;
    $("text").focus();
  });
});
// The server may have changed or stopped while the reader was away.
const check = () => info && !request && !document.hidden && describe().then(draw, draw);
addEventListener("focus", check);
document.addEventListener("visibilitychange", check);
addEventListener("resize", showOverflow);
// The note outlasts a reload, in this tab alone. A browser may forbid that.
try {
  $("text").value ||= sessionStorage.getItem("text") ?? "";
  sessionStorage.removeItem("text");
  addEventListener("pagehide", () => sessionStorage.setItem("text", $("text").value));
} catch {}
work(() => {});
