import logging

import pytest
from fastapi.testclient import TestClient
from helpers import TEXTS, document

from hf_w2fgn.core.documents import read_entities
from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.label_studio import Project
from hf_w2fgn.serving.limits import Limits

CONFIG = """
<View>
  <Labels name="ner" toName="note">
    <Label value="Symptom"/><Label value="Place" predicted_values="GPE, LOC"/><Label value="Body" alias="B"/>
  </Labels>
  <Text name="title" value="$title"/><View><text name="note" value="$meta.body"/></View>
  <Choices name="negated" toName="note" perRegion="true"><Choice value="negated"/></Choices>
  <Choices name="time" toName="note" perRegion="true"><Choice value="past"/><Choice value="now"/></Choices>
</View>"""
LINKED = CONFIG.replace("<Labels", '<Relations><Relation value="same entity"/></Relations><Labels')


@pytest.fixture
def client(model):
    with TestClient(create_app(model, None, Limits(max_texts=5))) as client:
        yield client


def predict(client, config, *texts):
    tasks = [{"id": number, "data": {"title": "Oslo", "meta": {"body": text}}} for number, text in enumerate(texts)]
    return client.post("/predict", json={"tasks": tasks, "label_config": config}).json()["results"]


def regions(prediction):
    return [(*own["value"]["labels"], own["value"]["text"]) for own in prediction["result"] if own["type"] == "labels"]


def test_setup_names_the_missing_types_once_and_never_the_token(client, model, caplog):
    caplog.set_level(logging.DEBUG)
    for _ in range(2):
        reply = client.post("/setup", json={"project": "1.2", "schema": CONFIG, "access_token": "t0ken"})
        assert reply.json() == {"model_version": model.version, "missing_types": ["ORG"]}
    assert caplog.text.count("no label for ['ORG']") == caplog.text.count("same entity") == 1
    assert "t0ken" not in caplog.text
    assert client.post("/webhook", json={}).status_code == client.post("/train", json={}).status_code == 200


def test_predictions_use_the_projects_own_names(client, ner, caplog):
    chinese, empty, absent, last = predict(client, CONFIG, TEXTS[1], TEXTS[4], None, TEXTS[5])
    assert regions(chinese) == [("Place", "南京")] and regions(last) == [("Symptom", "Pain in the knee"), ("B", "knee")]
    assert {(own["from_name"], own["to_name"]) for own in last["result"]} == {("ner", "note")}
    assert last["score"] == pytest.approx(min(entity["score"] for entity in ner(TEXTS[5])), abs=1e-5)
    assert [(own["result"], own["score"]) for own in (empty, absent)] == [([], 1), ([], 0)]
    assert "1 of 4 texts in ['meta.body'] are missing" in caplog.text


def test_a_gap_is_linked_fragments_or_else_one_region(client):
    (plain,), (linked,) = (predict(client, config, TEXTS[2]) for config in (CONFIG, LINKED))
    assert regions(plain) == [("Symptom", "左手和右脚麻木"), ("Symptom", "右脚麻木")]
    first, second, relation, _ = linked["result"]
    assert regions(linked) == [("Symptom", "左手"), ("Symptom", "麻木"), ("Symptom", "右脚麻木")]
    assert (relation["from_id"], relation["to_id"], relation["labels"]) == (first["id"], second["id"], ["same entity"])


def test_attributes_are_choices_on_their_region():
    (entity,) = document("no pain", ("Symptom", "pain"))["entities"]
    entity |= {"score": 0.9, "attributes": {"negated": True, "time": "past", "other": True}}
    task = {"data": {"meta.body": "no pain"}}
    region, *choices = Project(CONFIG, ["Symptom"]).prediction(task, iter([read_entities([entity], "no pain")]))[
        "result"
    ]
    assert [(own["id"], own["from_name"], own["value"]["choices"]) for own in choices] == [
        (region["id"], "negated", ["negated"]),
        (region["id"], "time", ["past"]),
    ]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ({"label_config": None}, "no labelling config"),
        ({"label_config": "<View>"}, "not valid XML"),
        ({"label_config": "<View/>"}, "any of the types"),
        ({"label_config": CONFIG.replace("<text", '<text valueType="url"')}, "valueType"),
        ({"tasks": {}}, '"tasks"'),
        ({"tasks": [{}] * 6}, "--max_texts"),
    ],
)
def test_what_cannot_be_predicted_is_named(client, body, cause):
    response = client.post("/predict", json={"label_config": CONFIG, "tasks": []} | body)
    assert response.status_code in (400, 413) and cause in response.json()["error"]
