import pytest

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
