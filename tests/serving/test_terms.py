import pytest
from fastapi.testclient import TestClient
from helpers import TEXTS

from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.limits import Limits
from hf_w2fgn.serving.model import Model

MIRA = TEXTS[3]
CONFIG = """<View><Relations><Relation value="same entity"/></Relations><Text name="t" value="$text"/>
<Labels name="ner" toName="t"><Label value="PER"/><Label value="LOC"/></Labels></View>"""


@pytest.fixture
def load(checkpoint, ner, tmp_path, monkeypatch):
    """Each list is given by its content."""
    monkeypatch.setattr("hf_w2fgn.runtime.loading._load_tagger", lambda *args, **kwargs: ner)

    def load(options=(), **lists):
        for name, content in lists.items():
            (tmp_path / f"{name}.csv").write_text(content)
        return Model.load(checkpoint, **{name: tmp_path / f"{name}.csv" for name in lists}, **dict(options))

    return load


def test_every_route_has_the_lists_matches_and_codes(load):
    model = load(terms="term,type,code\nMira,PER,P1", link="term,code\nOSLO,L1")
    with TestClient(create_app(model, None, Limits())) as client:

        def post(path="/", inputs=MIRA, **parameters):
            return client.post(path, json={"inputs": inputs, "parameters": parameters}).json()

        assert [(entity["word"], entity.get("code")) for entity in post()] == [("Mira", "P1"), ("Oslo", "L1")]
        assert post(inputs=[*[""] * 70, MIRA])[69:] == [[], post("/playground")["entities"]]
        assert post(ignore_labels=["PER"]) == post()[1:]
        assert post(inputs=["Ask", "Mira"], is_split_into_words=True, delimiter=", ", threshold=1)[0]["start"] == 5
        assert "PER" in client.get("/info").json()["types"]
        reply = client.post("/predict", json={"tasks": [{"data": {"text": MIRA}}], "label_config": CONFIG}).json()
        assert [region["value"]["labels"] for region in reply["results"][0]["result"]] == [["PER"], ["LOC"]]


def test_the_version_follows_the_lists(load):
    one, other = "term,type,code\nMira,PER,P1", "term,type,code\nMira,PER,P2"
    versions = [load().version, load(terms=one).version, load(terms=other).version]
    coded = [{"text": "Mira", "entities": [{"entity_group": "PER", "start": 0, "end": 4, "code": "P1"}]}]
    versions += [load(options, link=one).version for options in ({}, {"code_threshold": 0.9}, {"examples": coded})]
    versions.append(load(link=other).version)
    assert len(set(versions)) == len(versions)
    assert load(terms=one.replace(",", ";")).version == versions[1]
