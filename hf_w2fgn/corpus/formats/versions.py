"""A text that several people annotated, of which one version is read."""

from collections.abc import Sequence

from ..reading import Reading
from ..records import Record, entity_key


def choose_version(versions: Sequence[Record], reading: Reading, rule: str) -> Record:
    """The last of the `versions` that is annotated. `rule` says how they are ordered."""
    annotated = [own for own in versions if own["entities"] is not None]
    if len({frozenset(map(entity_key, own["entities"])) for own in annotated}) > 1:
        reading.notes[f"tasks have annotations that disagree; {rule} is read"] += 1
    return (annotated or versions)[-1]


def merge_members(files: Sequence[Sequence[Record]], reading: Reading) -> list[list[Record]]:
    """doccano exports a file for each member of a project, each with every text and that member's labels."""
    versions: dict[tuple[str, str], dict[int, Record]] = {}
    for number, records in enumerate(files):
        for record in records:
            if "id" in record:
                versions.setdefault((str(record["id"]), record["text"]), {}).setdefault(number, record)
    dropped = set()
    for group in (list(own.values()) for own in versions.values() if len(own) > 1):
        labelled = [record for record in group if record["entities"]]
        group[0]["entities"] = choose_version(labelled or group, reading, "the last file's that has labels")["entities"]
        dropped |= set(map(id, group[1:]))
        reading.notes["documents are in the files of several annotators, and each is read once"] += 1
    return [[record for record in records if id(record) not in dropped] for records in files]
