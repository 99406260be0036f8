"""The zeros that an .xlsx file shows around a number, as in the codes 007 and 250.10. calamine drops them."""

import re
import zipfile
from collections.abc import Iterator
from functools import reduce
from xml.etree.ElementTree import fromstring, iterparse

Formats = dict[tuple[int, int], str]  # by row and column, from 0

_ZEROS = re.compile(r"00+|0+\.0+")
_REFERENCE = re.compile(r"([A-Z]+)(\d+)")


def zero_formats(archive: zipfile.ZipFile) -> dict[str, Formats]:
    """By the sheet's name. The sheets are only read if the workbook has such a format."""
    styles = fromstring(archive.read("xl/styles.xml"))
    codes = {"2": "0.00"} | {
        item.attrib["numFmtId"]: item.attrib["formatCode"] for item in styles.iterfind(".//{*}numFmt")
    }
    used = (codes.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    if not (padding := {str(number): code for number, code in enumerate(used) if _ZEROS.fullmatch(code)}):
        return {}
    links = {link.get("Id"): link.attrib["Target"] for link in fromstring(archive.read("xl/_rels/workbook.xml.rels"))}

    def cells(target: str) -> Iterator[tuple[tuple[int, int], str]]:
        with archive.open(target[1:] if target.startswith("/") else f"xl/{target}") as file:
            for _, cell in iterparse(file):
                if cell.tag.endswith("}c") and cell.get("s") in padding and (at := _REFERENCE.match(cell.get("r", ""))):
                    column = reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, at[1], 0)
                    yield (int(at[2]) - 1, column - 1), padding[cell.attrib["s"]]
                cell.clear()

    sheets = fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet")
    ids = {sheet.attrib["name"]: value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")}
    return {name: dict(cells(links[link])) for name, link in ids.items()}


def with_zeros(number: float, code: str) -> str | None:
    """None where the sheet shows the number rounded, since no digit may be lost."""
    shown = f"{number:0{len(code) + (number < 0)}.{len(code.partition('.')[2])}f}"
    return shown if float(shown) == number else None
