"use strict";
const STEP = 20; // documents drawn at a time
const $ = (id) => document.getElementById(id);
const [filters, search, shown, more, slider] = ["filters", "search", "shown", "more", "point"].map($);
const controls = [...filters.querySelectorAll("select, input")];
const sections = [...document.querySelectorAll("section")];
const marks = new Map(sections.map((section) => [section, JSON.parse(section.dataset.marks)]));
let limit = STEP;

function draw(section, isWanted) {
  const source = section.querySelector("noscript");
  if (source) section.innerHTML = source.textContent;
  for (const bar of section.querySelectorAll(".bar, .gap")) {
    bar.classList.toggle("other", !isWanted(marks.get(section)[bar.className.match(/\bm(\d+)/)[1]]));
  }
}

// The places of a pattern in a document's own words, which the bars' labels interrupt.
function* hits(section, pattern) {
  for (const line of section.querySelectorAll(".line")) {
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (walker.nextNode()) if (!walker.currentNode.parentElement.closest(".bar")) nodes.push(walker.currentNode);
    let [index, passed] = [0, 0];
    const place = (offset) => {
      while (offset > passed + nodes[index].length) passed += nodes[index++].length;
      return [nodes[index], offset - passed];
    };
    for (const hit of nodes.map((node) => node.data).join("").matchAll(pattern)) {
      const range = new Range();
      range.setStart(...place(hit.index));
      range.setEnd(...place(hit.index + hit[0].length));
      yield range;
    }
  }
}

function update() {
  const wanted = [...filters.querySelectorAll("select")].map(({ value }) => value).filter(Boolean);
  const [query, name] = [search.value.trim(), $("name").value.trim()];
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "giu");
  // Beside another filter, the words must be in the same mention.
  const isWanted = ([classes, mention]) =>
    !wanted.length || (wanted.every((name) => classes.split(" ").includes(name)) && mention.search(pattern) >= 0);
  const fits = (section) =>
    (!name || section.dataset.name === name) &&
    (wanted.length ? marks.get(section).some(isWanted) : section.dataset.text.search(pattern) >= 0);
  const found = sections.filter(fits);
  const visible = new Set(found.slice(0, limit));
  const highlight = window.Highlight && new Highlight();
  for (const section of sections) section.hidden = !visible.has(section);
  for (const section of visible) {
    draw(section, isWanted);
    if (query && highlight) for (const range of hits(section, pattern)) highlight.add(range);
  }
  if (highlight) CSS.highlights.set("found", highlight);
  const count = found.length === 1 ? "1 document matches" : `${found.length} documents match`;
  shown.value = count + (found.length > limit ? `; the first ${limit} are shown.` : ".");
  more.hidden = found.length <= limit;
}

filters.addEventListener("input", () => {
  limit = STEP;
  update();
  history.replaceState(controls.map(({ value }) => value), "");
  const top = document.querySelector(".legend").getBoundingClientRect().bottom;
  if (top < 0) scrollBy(0, top);
});
more.addEventListener("click", () => {
  limit += STEP;
  update();
});
for (const button of document.querySelectorAll("[data-filter]")) {
  button.addEventListener("click", () => {
    for (const control of controls) control.value = control.id === button.dataset.filter ? button.value : "";
    filters.dispatchEvent(new Event("input"));
    filters.scrollIntoView();
  });
}

const points = [...document.querySelectorAll(".point")];
function choose(number) {
  points.forEach((point, index) => point.classList.toggle("chosen", index === number));
  slider.value = number;
  $("chosen").value = slider.ariaValueText = points[number].textContent;
  $("command").textContent = points[number].dataset.command;
}
if (slider) {
  document.querySelector(".curve svg").addEventListener("pointerup", ({ clientX, clientY }) => {
    const boxes = points.map((point) => point.getBoundingClientRect());
    const away = boxes.map(({ x, y, width, height }) => Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY));
    choose(away.indexOf(Math.min(...away)));
  });
  slider.addEventListener("input", () => choose(slider.valueAsNumber));
  slider.hidden = false;
  choose(slider.valueAsNumber);
}

history.state?.forEach((value, index) => (controls[index].value = value)); // after Back or a reload
for (const control of controls) if (control.selectedIndex < 0) control.value = "";
filters.hidden = false;
update();
