import pytest

from hf_w2fgn.core.documents import read_document
from hf_w2fgn.view.tables import table_lines
from hf_w2fgn.view.terminal import aligned


def test_wide_characters_line_up_and_a_row_may_end_early():
    lines = aligned(["type", "数量", "F1"], [["症状", 5, "9.50"], ["Drugs", 12345, "100.00"], ["(all)", 0]])
    assert lines == [
        "type    数量      F1",
        "症状       5    9.50",
        "Drugs  12345  100.00",
        "(all)      0",
    ]


@pytest.mark.parametrize(
    "environment", [{}, {"COLUMNS": "10", "FORCE_COLOR": "1"}, {"TERM": "dumb", "FORCE_COLOR": "1"}]
)
def test_users_text_stays_whole_and_plain_on_any_terminal(monkeypatch, environment):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    plain = ["[bold]a[/bold] [/x]", ":smile: 12 'b' /c/d", "long " * 200 + "end", "x" * 1000]
    for given, shown in [*zip(plain, plain, strict=True), ("\x1b[2J\r\n\t\u202e\ud83d", r"\x1b[2J\r\n\t\u202e\ud83d")]:
        assert aligned([given, given], [[given, given]]) == [f"{shown}  {shown}"] * 2


def test_an_entitys_line_has_its_attributes_code_and_relations():
    dose = {"entity_group": "Dose", "start": 8, "end": 13, "word": "81 mg"}
    drug = {"entity_group": "Drug", "start": 0, "end": 7, "code": "B01", "attributes": {"negated": True}}
    record = {"text": "aspirin 81 mg", "entities": [drug | {"relations": [dose | {"type": "dose"}]}, dose]}
    _, first, second, _ = table_lines([read_document(record)])
    assert first.endswith("Drug: aspirin  (negated)  (B01)  (dose → 81 mg)\n") and second.endswith("Dose: 81 mg\n")
