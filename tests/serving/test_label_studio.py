import json
import logging

import pytest
from fastapi.testclient import TestClient
from helpers import TEXTS, document

from hf_w2fgn.core.documents import read_entities
from hf_w2fgn.runtime.chain import Chain
from hf_w2fgn.serving.app import create_app
from hf_w2fgn.serving.label_studio import Project, Projects
from hf_w2fgn.serving.limits import Limits
from hf_w2fgn.serving.model import Model

CONFIG = """
<View>
  <Relations><Relation value="same entity"/></Relations>
  <Labels name="ner" toName="note">
    <Label value="Symptom"/><Label value="Place" predicted_values="GPE, LOC"/><Label value="Body" alias="B"/>
  </Labels>
  <Text name="title" value="$title"/><View><text name="note" value="$meta.body"/></View>
  <Choices name="negated" toName="note" perRegion="true"><Choice value="negated"/></Choices>
  <Choices name="time" toName="note" perRegion="true"><Choice value="past"/><Choice value="now"/></Choices>
</View>"""
UNLINKED = CONFIG.replace("same entity", "causes")


@pytest.fixture
def client(model):
    with TestClient(create_app(model, None, Limits(max_texts=5, max_body_bytes=9000, max_text_length=900))) as client:
        yield client


def predict(client, config, *texts):
    tasks = [{"id": number, "data": {"title": "Oslo", "meta": {"body": text}}} for number, text in enumerate(texts)]
    return client.post("/predict", json={"tasks": tasks, "label_config": config}).json()["results"]


def regions(prediction):
    return [
        (*region["value"]["labels"], region["value"]["text"])
        for region in prediction["result"]
        if region["type"] == "labels"
    ]


def test_setup_names_the_missing_types_once_and_never_the_token(client, model, caplog):
    caplog.set_level(logging.DEBUG)
    for _ in range(2):
        reply = client.post("/setup", json={"project": "1.2", "schema": CONFIG, "access_token": "t0ken"})
        assert reply.json() == {"model_version": model.version, "missing_types": ["ORG"]}
    assert caplog.text.count("no label for ['ORG']") == 1
    assert "t0ken" not in caplog.text
    assert client.post("/webhook", json={}).status_code == client.post("/train", json={}).status_code == 200


def test_predictions_use_the_projects_own_names(client, ner, caplog):
    chinese, empty, absent, last = predict(client, CONFIG, TEXTS[1], TEXTS[4], None, TEXTS[5])
    assert regions(chinese) == [("Place", "南京")] and regions(last) == [("Symptom", "Pain in the knee"), ("B", "knee")]
    assert {(region["from_name"], region["to_name"]) for region in last["result"]} == {("ner", "note")}
    assert last["score"] == pytest.approx(min(entity["score"] for entity in ner(TEXTS[5])), abs=1e-5)
    assert [(prediction["result"], prediction["score"]) for prediction in (empty, absent)] == [([], 1), ([], 0)]
    assert "1 of 4 texts in ['meta.body'] are missing" in caplog.text


def test_a_path_may_lead_through_a_list(client):
    tasks = [{"data": {"notes": notes}} for notes in ([{}, {"text": TEXTS[3]}], [{}], "ab")]
    body = {"tasks": tasks, "label_config": CONFIG.replace("meta.body", "notes[1].text")}
    found, *lacking = client.post("/predict", json=body).json()["results"]
    assert regions(found) == [("Place", "Oslo")] and [prediction["score"] for prediction in lacking] == [0, 0]


def test_a_model_that_finds_no_gaps_needs_no_relation(ner, checkpoint):
    assert Projects(Model(Chain(ner, allow_gaps=False), checkpoint)).read(UNLINKED).fields


def test_a_gap_is_linked_fragments(client):
    (linked,) = predict(client, CONFIG, TEXTS[2])
    first, second, relation, _ = linked["result"]
    assert regions(linked) == [("Symptom", "左手"), ("Symptom", "麻木"), ("Symptom", "右脚麻木")]
    assert (relation["from_id"], relation["to_id"], relation["labels"]) == (first["id"], second["id"], ["same entity"])


def test_attributes_are_choices_on_their_region():
    (entity,) = document("no pain", ("Symptom", "pain"))["entities"]
    entity |= {"score": 0.9, "attributes": {"negated": True, "time": "past", "other": True}}
    task = {"data": {"meta.body": "no pain"}}
    found = iter([read_entities([entity], "no pain")])
    region, *choices = Project(CONFIG, ["Symptom"], gaps=False).prediction(task, found)["result"]
    assert [(choice["id"], choice["from_name"], choice["value"]["choices"]) for choice in choices] == [
        (region["id"], "negated", ["negated"]),
        (region["id"], "time", ["past"]),
    ]


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (None, "no labelling config"),
        ("<View>", "not valid XML"),
        ("<View/>", "any of the types"),
        (UNLINKED, 'Add the line <Relations><Relation value="same entity"/></Relations>'),
        (CONFIG.replace("<text", '<text valueType="url"'), "<Text name='note'>, remove valueType='url'"),
        (CONFIG.replace("<text", '<text encoding="base64"'), "<Text name='note'>, remove encoding"),
        *(
            (CONFIG.replace("$meta.body", value), f"<Text name='note'>, value='{value}'")
            for value in ("Note: $text", "$title: $text", "text", "$my-text", "$正文", "$notes[{{idx}}]")
        ),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_config_that_would_give_wrong_predictions_is_refused(client, config, cause, caplog):
    for path, body in [("/setup", {"schema": config}), ("/predict", {"label_config": config, "tasks": []})]:
        response = client.post(path, json=body)
        assert response.status_code == 400 and cause in response.json()["error"]
    assert caplog.text.count(cause) == 2


@pytest.mark.parametrize(
    ("tasks", "status", "cause"),
    [
        ('["confidential', 400, "not valid JSON"),
        ('"confidential"', 400, '"tasks"'),
        ([{"data": {"other": "confidential"}}], 400, "No task has a text in ['meta.body']"),
        ([{"data": {"meta.body": "confidential"}}] * 6, 413, "--max_texts"),
        ([{"data": {"meta.body": "confidential" * 90}}], 413, "--max_text_length"),
        ([{"data": {"meta.body": "confidential" * 900}}], 413, "--max_body_bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refused_batch_is_logged_and_a_large_one_is_asked_for_task_by_task(client, tasks, status, cause, caplog):
    body = (
        f'{{"label_config": {json.dumps(CONFIG)}, "tasks": {tasks if isinstance(tasks, str) else json.dumps(tasks)}}}'
    )
    response = client.post("/predict", content=body)
    assert response.status_code == status and cause in response.json()["error"]
    assert caplog.text.count(cause) == 1 and "confidential" not in caplog.text
    reply = client.post("/predict", content=body, headers={"User-Agent": "heartex/1.23"})
    expected = (200, {"results": [response.json()]}) if status == 413 else (status, response.json())
    assert (reply.status_code, reply.json()) == expected


def test_codes_are_notes_and_relations_are_arrows_if_the_config_has_them(caplog):
    row = document("pain in knee", ("Symptom", "pain"), ("Body", "knee"), ("Other", "in"))
    entities = {entity["word"]: entity for entity in row["entities"]}
    links = [{"type": kind} | entities[word] for kind, word in [("causes", "knee"), ("at", "knee"), ("causes", "in")]]
    entities["pain"] |= {"code": "R52", "code_score": 0.5, "relations": links}
    project = Project(UNLINKED, ["Symptom", "Body"], gaps=False)
    for _ in range(2):
        found = iter([read_entities(row["entities"], row["text"])])
        pain, knee, arrow = project.prediction({"data": {"meta.body": row["text"]}}, found)["result"]
        assert (arrow["from_id"], arrow["to_id"], arrow["labels"]) == (pain["id"], knee["id"], ["causes"])
        assert pain["meta"] == {"text": ['{"code": "R52"}']} and "meta" not in knee
    assert caplog.text.count("no <Relation> for ['at']") == 1
