"""What the tests of /v1/tasks send."""

import tiny

TEXTS, LABELS = tiny.sentences(3)
DEFINITION = {"examples": [{"text": t, "label": c} for t, c in zip(TEXTS, LABELS, strict=True)]}
TOKEN = "a-token-for-the-tests"
JSON_HEADER = {"content-type": "application/json"}


def predict(client, name, texts=TEXTS):
    answer = client.post(f"/v1/tasks/{name}/predict", json={"texts": texts})
    assert answer.status_code == 200, answer.text
    return answer.json()["predictions"]
