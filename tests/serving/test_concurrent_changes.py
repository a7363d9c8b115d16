"""Clients that predict while a task is replaced and removed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

VERSIONS = (["cat", "saw"], ["apple", "dog", "hammer"])
TEXTS = ["my old cat", "a red apple", "the saw"]
CLIENTS = 8


def test_each_answer_is_that_of_one_whole_version_or_a_404(serve):
    client = serve()
    is_done = threading.Event()

    def put(labels):
        assert client.put("/v1/tasks/t", json={"labels": labels}).status_code == 200

    def predict():
        answer = client.post("/v1/tasks/t/predict", json={"texts": TEXTS})
        if answer.status_code == 404:
            return None
        return [pytest.approx(row, abs=1e-4) for row in answer.json()["predictions"]]

    def keep_predicting():
        answers = [predict()]
        while not is_done.wait(0.05):
            answers.append(predict())
        return answers

    expected = [None]
    for labels in VERSIONS:
        put(labels)
        expected.append(
            client.post("/v1/tasks/t/predict", json={"texts": TEXTS}).json()["predictions"]
        )
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_predicting) for _ in range(CLIENTS)]
        try:
            for _ in range(3):
                put(VERSIONS[0])
                put(VERSIONS[1])
                assert client.delete("/v1/tasks/t").is_success
        finally:
            is_done.set()
    answers = []
    for finished in clients:
        answers += finished.result()
    assert any(answers)
    assert [answer for answer in answers if answer not in expected] == []
