"""Which way each character is written. A browser cannot see into the boxes of entities, so the page must tell it.

This is Unicode's bidirectional algorithm (UAX 9) for text with no directional controls. Odd levels run right to left.
"""

import unicodedata

import regex

# A letter for each class that matters: Left, Right and Arabic letters; European and Arabic numbers; what joins digits,
# as in 1.5 and 1-2; what stands beside them, as in 5%; and marks, which follow their base.
_CLASSES = {"L": "L", "R": "R", "AL": "A", "EN": "e", "AN": "a", "CS": ",", "ES": "-", "ET": "%", "NSM": "m", "BN": "m"}
_RIGHT_TO_LEFT = regex.compile(r"[\p{bc=R}\p{bc=AL}\p{bc=AN}]")
_PAIRS = {")": "(", "]": "[", "}": "{"}


def text_levels(text: str) -> tuple[bytes, bytes]:
    """The level of each character, and the level of its line."""
    lines = regex.findall(r"[^\r\n]+|[\r\n]+", text)
    resolved = [_line_levels(line) if _RIGHT_TO_LEFT.search(line) else (bytes(len(line)), 0) for line in lines]
    return b"".join(line for line, _ in resolved), b"".join(bytes([base]) * len(line) for line, base in resolved)


def _line_levels(line: str) -> tuple[bytes, int]:
    kinds = "".join(_CLASSES.get(unicodedata.bidirectional(character), " ") for character in line)
    base = "R" if regex.match("[^L]*?[RA]", kinds) else "L"
    kinds = regex.sub("(.)m+", lambda match: match[1] * len(match[0]), base + kinds)
    kinds = regex.sub("A[^LRA]+", lambda match: match[0].replace("e", "a"), kinds).replace("A", "R")
    kinds = regex.sub("(?<=e)[,-](?=e)|(?<=a),(?=a)", lambda match: match.string[match.end()], kinds)
    kinds = regex.sub("[%e]+", lambda match: "e" * len(match[0]) if "e" in match[0] else match[0], kinds)
    kinds = regex.sub("L[^LR]+", lambda match: match[0].replace("e", "L"), kinds)
    sides = _with_brackets(f" {line}", regex.sub("[^LR]", " ", regex.sub("[ea]", "R", kinds)), base) + base
    sides = regex.sub(r"(?<=(\S)) +(?=(\S))", lambda gap: (gap[1] if gap[1] == gap[2] else base) * len(gap[0]), sides)
    levels = {"L": 0 if base == "L" else 2, "R": 1}
    pairs = zip(kinds[1:], sides[1:-1], strict=True)
    return bytes(2 if kind in "ea" else levels[side] for kind, side in pairs), int(base == "R")


def _with_brackets(line: str, sides: str, base: str) -> str:
    """A pair of brackets goes the line's way, unless both what it holds and what precedes it go the other."""
    result, opened = list(sides), []
    for found in regex.finditer(r"[][(){}]", line):
        if found[0] not in _PAIRS:
            opened.append(found.start())
        elif opened and line[opened[-1]] == _PAIRS[found[0]]:
            start, end = opened.pop(), found.start()
            if len(opened) < 63 and (inside := sides[start:end].strip()):  # the algorithm's own limit
                before = next(result[at] for at in range(start, -1, -1) if result[at] != " ")
                result[start] = result[end] = base if base in inside else before
    return "".join(result)
