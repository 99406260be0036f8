"""Abbreviations that a document defines, as in "ataxia-telangiectasia (A-T)" or "慢性阻塞性肺疾病（简称慢阻肺）"."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import regex

from ...core.documents import Document
from ...core.entities import Entity

REACH = 200  # how many characters before its bracket a long form can start

_CASED = r"[\p{Lu}\p{Ll}\d]"
_WORD = regex.compile(rf"{_CASED}+")
_COMPOUND = regex.compile(rf"{_CASED}+(?:[/&.+-]{_CASED}+)*")
_SHORT = regex.compile(rf"(?=.*\p{{Lu}}){_CASED}(?:{_CASED}|[/&.+-]){{1,9}}(?: [\p{{Lu}}\d]{{1,3}})?")
_HAN = regex.compile(r"\p{Han}+")
_BRACKET = regex.compile(rf"[^\S\n]{{0,4}}\n?[(（\[【]([^()（）\[\]【】]{{2,{REACH}}})[)）\]】]")
_COMMA = regex.compile("[,;，；]")
_INTRODUCTION = regex.compile(r'^\s*(?:以?下?[简簡][称稱][为為]?[:：]?)?["“「]?')
_CLAUSE_END = regex.compile(r"(?r)[.:!?]\s|\n\s*\n|[;。；，(（]")


class Definition(NamedTuple):
    start: int
    short: str
    long: str


def find_abbreviations(document: Document) -> list[Definition]:
    text, found = document.text, list[Definition]()
    ending = {entity.end: entity for entity in reversed(document.entities)}  # the longest that ends there
    mentioned = {(entity.label, entity.word) for entity in document.entities}
    for bracket in _BRACKET.finditer(text):
        entity = ending.get(bracket.start())
        before = _last_clause(text[max(bracket.start() - REACH, 0) : bracket.start()])
        for item in _COMMA.split(bracket[1]):
            item = _INTRODUCTION.sub("", item).strip().rstrip('"”」')
            named = entity.word if entity and (entity.label, item) in mentioned else ""
            if long := _long_form(item, before, named):
                shorts = dict.fromkeys([item, item.removesuffix("s") if item[:-1].isupper() else item])
                found += [Definition(bracket.start(), short, long) for short in shorts]
            elif entity and _SHORT.fullmatch(entity.word) and _spelled_by(entity.word, item) == item:
                found.append(Definition(entity.start, entity.word, item))
    return found


def in_force(definitions: Sequence[Definition], entities: Iterable[Entity]) -> Iterator[tuple[Entity, dict[str, str]]]:
    """Each entity, and the long forms that hold there: the latest definition of each, or else its first."""
    waiting, long_forms = deque(sorted(definitions)), {short: long for _, short, long in reversed(definitions)}
    for entity in sorted(entities, key=lambda entity: entity.end):
        while waiting and waiting[0].start < entity.end:
            _, short, long_forms[short] = waiting.popleft()
        yield entity, long_forms


def spell_out(mention: str, abbreviations: Mapping[str, str]) -> str:
    """A definition inside the mention is dropped, and each short form becomes its long one."""

    def spell_word(word: regex.Match[str]) -> str:
        return abbreviations.get(word[0], word[0])

    if mention in abbreviations or not abbreviations:
        return abbreviations.get(mention, mention)
    mention = _BRACKET.sub(lambda match: "" if match[1].strip() in abbreviations else match[0], mention)
    return _COMPOUND.sub(lambda match: abbreviations.get(match[0]) or _WORD.sub(spell_word, match[0]), mention)


def _long_form(short: str, before: str, entity: str) -> str | None:
    """`entity` is the mention just before the bracket, if `short` is a mention of the same type."""
    is_longer = len(entity) > len(short)
    if _HAN.fullmatch(short):
        characters = iter(entity)
        return entity if is_longer and all(char in characters for char in short) and short not in entity else None
    if not _SHORT.fullmatch(short):
        return None
    if _HAN.search(entity):
        return entity
    has_letters = is_longer and {*filter(str.isalnum, short.lower())} <= {*entity.lower()}
    if has_letters and entity[0].lower() == short[0].lower():
        return entity
    return _spelled_by(short, before) or (entity if has_letters else None)  # as in "myotonic dystrophy (DM)"


def _spelled_by(short: str, before: str) -> str | None:
    """The end of `before` whose initials are the letters. Or else the shortest that has them in order, the first at a
    word's start (Schwartz and Hearst).
    """
    letters = [letter.lower() for letter in short if letter.isalnum()]
    words = list(_WORD.finditer(before))[-len(letters) :]
    if [word[0][0].lower() for word in words] == letters and short not in before[words[0].start() :]:
        return before[words[0].start() :].strip()
    most_words, start = min(len(letters) + 5, 2 * len(letters)), len(before)
    while letters and (start := start - 1) >= 0:
        if before[start].lower() == letters[-1] and (letters[1:] or not _WORD.match(before[start - 1 : start])):
            letters.pop()
    long = before[start:].strip()
    return long if not letters and len(long.split()) <= most_words and short not in long else None


def _last_clause(text: str) -> str:
    end = _CLAUSE_END.search(text)
    return text[end.end() :] if end else text
