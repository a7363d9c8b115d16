import pickle
from pathlib import Path

import pytest
import tiny
from huggingface_hub import constants

from taskfit import Classifier, load
from taskfit.model.digests import digests

TEXTS, LABELS = tiny.sentences(3)


@pytest.mark.parametrize("options", [{}, {"question": "Which is it?"}], ids=str)
def test_a_saved_task_cannot_confirm_a_guess_at_an_example(
    backbone, options, tmp_path, monkeypatch
):
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "owner"))
    classifier = Classifier(backbone=backbone, steps=1, **options).fit(TEXTS, LABELS)
    classifier.save(tmp_path / "task")
    pickled = pickle.dumps(classifier)
    shared = pickled + b"".join(path.read_bytes() for path in (tmp_path / "task").iterdir())
    assert not any(digest.tobytes() in shared for digest in digests(TEXTS))

    assert load(tmp_path / "task").task_.fitted_on([TEXTS[0], "new"]) == [True, False]
    assert (tmp_path / "owner/taskfit/examples").stat().st_mode & 0o077 == 0

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "stranger"))
    for received in (load(tmp_path / "task"), pickle.loads(pickled)):
        assert not any(received.task_.fitted_on(TEXTS))


def test_an_older_task_loses_its_digests_when_it_is_saved_again(tmp_path):
    old = load(Path(__file__).parents[1] / "fixtures/task-v3-other")
    assert old.task_.examples.size
    old.save(tmp_path)
    assert load(tmp_path).task_.examples is None


def test_a_task_is_saved_though_the_cache_cannot_be_written(backbone, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "file"))
    Classifier(backbone=backbone, steps=0).fit(TEXTS, LABELS).save(tmp_path / "task")
    assert not any(load(tmp_path / "task").task_.fitted_on(TEXTS))
