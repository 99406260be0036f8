import pytest

from hf_w2fgn.corpus.loading import read_corpus
from hf_w2fgn.corpus.reading import Reading


@pytest.fixture
def records(tmp_path):
    """Read text or bytes as a file of that name, and return plain records."""

    def read(content, name="data", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return [document.to_dict() for document in read_corpus(tmp_path / name, Reading(**options))]

    return read


@pytest.fixture
def found(records):
    """As `records`, but return each text with its entities' types and words."""

    def read(*args, **options):
        rows = records(*args, **options)
        return [(row["text"], [(e["entity_group"], e["word"]) for e in row["entities"]]) for row in rows]

    return read


@pytest.fixture
def folder(tmp_path):
    """Add files, each a text or bytes under its path, to one folder, and return that."""

    def write(files):
        for name, content in files.items():
            (path := tmp_path / "folder" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "folder"

    return write
