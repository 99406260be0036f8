import random

import pytest
from helpers import document

from hf_w2fgn import show_entities

WORDS = ["כאב", "ראש", "ألم", "دَوَاء", "pain", "mg", "81", "1.5", "5%", "٣٤", "(ASA)", "(אב)", "(7)", "-", "אב,", "end."]

# For each line, the indices of its visible characters from left to right.
ORDER = """lines => lines.map(line => {
    const walker = document.createTreeWalker(line, NodeFilter.SHOW_TEXT), places = [];
    while (walker.nextNode()) {
        const node = walker.currentNode, range = new Range();
        if (node.parentElement.closest(".bar")) continue;
        for (const found of node.data.matchAll(/[^\\s\\p{M}]/gu)) {
            range.setStart(node, found.index);
            range.setEnd(node, found.index + 1);
            const box = range.getBoundingClientRect();
            places.push([box.left + box.right, places.length]);
        }
    }
    return places.sort((a, b) => a[0] - b[0]).map(([, index]) => index);
})"""


@pytest.mark.process
def test_mixed_text_is_in_the_order_that_the_browser_gives_plain_text(tab):
    generator, rows = random.Random(0), []
    for _ in range(150):
        row = document(" ".join(words := generator.choices(WORDS, k=6)))
        starts = [sum(len(word) + 1 for word in words[:number]) for number in range(7)]
        for first, stop in (sorted(generator.sample(starts, 2)) for _ in range(2)):
            row["entities"].append({"entity_group": "X", "start": first, "end": stop - 1})
        rows.append(row)
    tab.set_content("".join(f'<p dir="auto">{row["text"]}</p>' for row in rows))
    plain = tab.locator("p").evaluate_all(ORDER)
    tab.set_content(show_entities(rows).html)
    drawn = tab.locator(".line").evaluate_all(ORDER)
    assert [row["text"] for row, *orders in zip(rows, plain, drawn, strict=True) if orders[0] != orders[1]] == []
