"""Which mentions each cue governs, after ConText (Harkema et al. 2009). One pass goes from left to right."""

import re
from collections.abc import Container, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from ..core.text_line_breaks import BREAK
from ..view.sentences import STOP
from .finding import LETTER, Cue, Finder, plain_text
from .table import NEGATED, UNCERTAIN

OF_A_CLAUSE = (NEGATED, UNCERTAIN)  # the others last for a sentence
FAR = 200  # characters, beyond which a cue with a limit in words never reaches

_HAN = r"[\u3400-\u9fff]"
_WORD = re.compile(rf"{LETTER}+|\d+|[^\W_]")
_BREAK = re.compile(f"[{BREAK}]")
_MAY_STOP = re.compile(f"[.!?。{BREAK}]")
_JOINED = re.compile(r"\s*(,)?\s*(and/or|and|or|nor|[/&、和及与或])?\s*")
_NEW_CLAUSE = re.compile(r"(?:,|\band)\s*\Z")
_CHINESE_COMMA = re.compile(rf"(?<={_HAN}),|,\s*(?={_HAN})")
_LAST_ITEM = re.compile(rf"[ \t]*(?:[;。.{BREAK}]|等|病?史|\Z)")
_BEFORE_ANSWER = re.compile(r"[\s:(=-]*|,\s")
_AFTER_ANSWER = re.compile(
    rf"[^\S{BREAK}]*(?:[,;.。、/)|{BREAK}]|\Z|\d{{1,2}}[.、)](?!\d)|(?:{LETTER}+|{_HAN}{{1,5}})\s*:)"
)
_BEFORE_UNDO = re.compile(r"[ \t:]*")
_COLON = re.compile(r"[ \t]*:\s*")
_ALONE = re.compile(rf"[ \t]*[{BREAK}]\s*")
_BULLET = re.compile(r"[-*•·▪]|\d{1,2}[.)、]")
_LIST_ENDS = re.compile(rf"\n(?![ \t]+\S|{_BULLET.pattern})")
_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")


class Mention(NamedTuple):
    """The last fragment of some entities, or of several that overlap."""

    start: int
    end: int
    meanings: set[str]  # to be filled in


class Scopes:
    """`text` is clean, and `breaks` are where a line was unwrapped. A cue inside a mention is part of it."""

    def __init__(self, finder: Finder, text: str, breaks: Container[int], mentions: Sequence[Mention]) -> None:
        self._finder, self._text, self._plain = finder, text, plain_text(text)
        self._breaks, self._mentions = breaks, mentions
        self._open: dict[str, tuple[int, int | None]] = {}  # by meaning, where its cue ends and its limit in words
        self._sections: dict[str, int] = {}  # where each ends
        self._ends: dict[re.Pattern[str], int] = {}
        self._seen: list[Mention] = []
        self._done = 0  # the end of the last cue or mention
        self._lists_by_mark = False  # whether the open scope has used the Chinese comma for lists, 、

    def run(self) -> None:
        start = 0
        for mention in self._mentions:
            self._read_between(start, mention.start)
            if self._open:
                self._cross(mention.start)
            if self._open or self._sections:
                self._govern(mention)
            self._seen.append(mention)
            self._done = start = mention.end
        self._read_between(start, len(self._text))

    def _read_between(self, start: int, end: int) -> None:
        for cue in self._finder.find(self._plain, start, end):
            if self._open:
                self._cross(cue.start)
            if self._open or self._sections or cue.rules[-1].direction != "end":
                self._read(cue)
            self._done = cue.end

    def _cross(self, end: int) -> None:
        """End the scopes that cannot reach over the text up to there."""
        text, plain, start = self._text, self._plain, self._done
        if _MAY_STOP.search(plain, start, end):
            # The letter of "hepatitis B." is no initial.
            is_closed = self._follows_mention(start) and plain.startswith(".", start) and not plain[start + 1].isdigit()
            if is_closed or _BREAK.search(plain, start, end) or STOP.search(text, start, end):
                return self._open.clear()
        self._lists_by_mark |= "、" in plain[start:end]
        if not plain.isascii() and _CHINESE_COMMA.search(plain, start, end + 1):
            is_item = end in self._items and plain[start:end].strip() == "," and self._follows_mention(start)
            if self._lists_by_mark or not is_item:
                self._close(OF_A_CLAUSE)

    @cached_property
    def _items(self) -> set[int]:
        """The starts of the mentions from which a bare list runs to the end of its sentence, or to 等 or 史."""
        starts, following = set[int](), -1
        for start, end, *_ in reversed(self._mentions):
            if _LAST_ITEM.match(self._plain, end) or (
                following in starts and _JOINED.fullmatch(self._plain, end, following)
            ):
                starts.add(start)
            following = start
        return starts

    def _govern(self, mention: Mention) -> None:
        if self._open and _NEW_CLAUSE.search(self._plain, self._done, mention.start):
            cue = next(self._finder.find(self._plain, mention.start, mention.end), None)
            rules = cue.rules if cue and cue.start == mention.start else ()  # as in "no fever, no energy"
            self._close(rule.meaning for rule in rules if rule.direction in ("forward", "end"))
        for meaning, (start, words) in list(self._open.items()):
            if self._is_near(start, mention.start, words):
                self._open[meaning] = start, None
                mention.meanings.add(meaning)
            else:
                del self._open[meaning]
        mention.meanings.update(meaning for meaning, end in self._sections.items() if mention.start < end)

    def _read(self, cue: Cue) -> None:
        answered = False
        for direction, meaning, words in cue.rules:
            if direction == "end":
                self._end(cue, meaning)
            elif direction == "undo" and self._after_mention(cue, _BEFORE_UNDO):
                self._seen[-1].meanings.discard(meaning)
            elif direction == "backward":
                answered |= self._reach_back(cue, meaning, words)
            elif direction == "answer" and self._is_answer(cue):
                self._seen[-1].meanings.add(meaning)
                answered = True
            elif direction in ("forward", "heading") and not (answered and _AFTER_ANSWER.match(self._plain, cue.end)):
                self._begin(cue, meaning, words, is_heading=direction == "heading")
        if self._plain[cue.end - 1] == "?":
            self._open.clear()

    def _end(self, cue: Cue, meaning: str) -> None:
        """Any colon ends a section, but for that of a cue or a mention, as in "Father: asthma" and "Asthma: father"."""
        if self._plain[cue.start] != ":" or cue.start != self._done or self._follows_mention(cue.start):
            self._open.pop(meaning, None)
        if self._plain[cue.start] != ":":
            self._sections.pop(meaning, None)
        elif cue.start != self._done and not self._plain[cue.start - 1].isdigit():
            self._sections.clear()

    def _begin(self, cue: Cue, meaning: str, words: int | None, *, is_heading: bool) -> None:
        plain = self._plain
        if meaning in OF_A_CLAUSE:
            if meaning == NEGATED or _NEW_CLAUSE.search(plain, self._done, cue.start):
                self._close(OF_A_CLAUSE)
            elif NEGATED in self._open:  # as in "nothing suspicious for"
                return
        self._open[meaning], self._lists_by_mark = (cue.end, words), False
        if self._sections.get(meaning, 0) > cue.end:
            return
        colon = _COLON.match(plain, cue.end)
        starts_line = not cue.start or _BREAK.match(plain, cue.start - 1)
        body = colon or (is_heading and starts_line and _ALONE.match(plain, cue.end))
        if body and (not colon or _BREAK.search(colon[0]) or colon.end() in self._breaks):
            self._sections[meaning] = self._next(
                _LIST_ENDS if _BULLET.match(plain, body.end()) else _BLANK_LINE, body.end()
            )
        elif body and is_heading:  # with words after it, it has its own line and any list below
            end = self._next(_LIST_ENDS, body.end())
            stops = (stop.end() for stop in STOP.finditer(self._text, body.end(), end))
            self._sections[meaning] = next((stop for stop in stops if stop in self._breaks), end)

    def _next(self, pattern: re.Pattern[str], start: int) -> int:
        """Many headings may share one end, which is looked for once."""
        if self._ends.get(pattern, -1) < start:
            self._ends[pattern] = found.start() if (found := pattern.search(self._plain, start)) else len(self._plain)
        return self._ends[pattern]

    def _reach_back(self, cue: Cue, meaning: str, words: int | None) -> bool:
        """To the nearest mention and the list that it ends, as in "fever, cough and rash resolved"."""
        if not self._seen or not self._is_near(end := self._seen[-1].end, cue.start, words):
            return False
        between = self._plain[end : cue.start]
        if _MAY_STOP.search(between) or any(mark in between for mark in ",;") or self._has_object(cue):
            return False
        is_list, start = False, None
        for mention in reversed(self._seen):
            if start is not None:
                joined = _JOINED.fullmatch(self._plain, mention.end, start)
                is_list |= bool(joined and joined[2])
                if not (joined and is_list and joined.lastindex) or meaning in mention.meanings:
                    break
            mention.meanings.add(meaning)
            start = mention.start
        return True

    def _has_object(self, cue: Cue) -> bool:
        """A cue that can govern either way, as "denied" can, looks back only from the end of its clause."""
        looks_ahead = any(rule.direction == "forward" and rule.meaning == NEGATED for rule in cue.rules)
        return looks_ahead and not _AFTER_ANSWER.match(self._plain, cue.end)

    def _is_answer(self, cue: Cue) -> bool:
        if not self._after_mention(cue, _BEFORE_ANSWER):
            return False
        is_word = self._plain[cue.end - 1].isalpha()
        is_marked = not self._plain[self._seen[-1].end : cue.start].isspace() or len(cue.rules) == 1
        return not is_word or (is_marked and bool(_AFTER_ANSWER.match(self._plain, cue.end)))

    def _after_mention(self, cue: Cue, between: re.Pattern[str]) -> bool:
        return bool(self._seen and between.fullmatch(self._plain, self._seen[-1].end, cue.start))

    def _follows_mention(self, offset: int) -> bool:
        return bool(self._seen) and self._seen[-1].end == offset

    def _is_near(self, start: int, end: int, words: int | None) -> bool:
        return words is None or (end - start < FAR and len(_WORD.findall(self._plain, start, end)) <= words)

    def _close(self, meanings: Iterable[str]) -> None:
        for meaning in meanings:
            self._open.pop(meaning, None)
