import pytest
import tiny

from taskfit import Classifier

TEXTS, _ = tiny.sentences(2)


def test_a_scale_fitted_over_http_answers_as_it_does_offline(serve, backbone):
    definition = {"labels": ["small", "new", "big"], "question": "is a cat here", "ordered": True}
    offline = Classifier(**definition, backbone=backbone).fit()
    client = serve()
    assert client.put("/v1/tasks/size", json=definition).is_success
    assert client.get("/v1/tasks/size").json()["question"] == definition["question"]
    served = client.post("/v1/tasks/size/predict", json={"texts": TEXTS}).json()["predictions"]
    assert [row["label"] for row in served] == offline.predict(TEXTS).tolist()
    expected = pytest.approx(offline.predict_expected(TEXTS).tolist(), abs=1e-3)
    assert [row["expected"] for row in served] == expected


def test_an_empty_question_is_refused(serve):
    answer = serve().put("/v1/tasks/empty", json={"question": " "})
    assert answer.is_client_error
    assert "Ask one short question" in answer.text
