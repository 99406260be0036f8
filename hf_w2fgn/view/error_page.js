"use strict";
const STEP = 20; // documents drawn at a time
const [filters, type, kind, search, shown, more] = ["filters", "type", "kind", "search", "shown", "more"].map((id) =>
  document.getElementById(id),
);
const sections = [...document.querySelectorAll("section")];
let limit = STEP;

function draw(section, wanted) {
  const source = section.querySelector("noscript");
  if (source) section.innerHTML = source.textContent;
  for (const bar of section.querySelectorAll(".bar, .gap")) {
    bar.classList.toggle("other", !wanted.every((name) => bar.classList.contains(name)));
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
  const wanted = [type.value, kind.value].filter(Boolean);
  const query = search.value.trim();
  const pattern = new RegExp(query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "giu");
  const hasMark = (mark) => wanted.every((name) => mark.split(" ").includes(name));
  const found = sections.filter(({ dataset }) => dataset.marks.split(",").some(hasMark) && dataset.text.search(pattern) >= 0);
  const visible = new Set(found.slice(0, limit));
  const highlight = window.Highlight && new Highlight();
  for (const section of sections) section.hidden = !visible.has(section);
  for (const section of visible) {
    draw(section, wanted);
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
  const top = document.querySelector(".legend").getBoundingClientRect().bottom;
  if (top < 0) scrollBy(0, top);
});
more.addEventListener("click", () => {
  limit += STEP;
  update();
});
for (const button of document.querySelectorAll("[data-kind]")) {
  button.addEventListener("click", () => {
    [type.value, kind.value, search.value] = ["", button.dataset.kind, button.dataset.search];
    filters.dispatchEvent(new Event("input"));
    filters.scrollIntoView();
  });
}
filters.hidden = false;
update();
