"""Hub ids, against a stand-in for the download that fills a real cache folder."""

import shutil

import pytest
from huggingface_hub import constants

from taskfit import TaskfitError
from taskfit.backbones.locate import locate, locate_same
from taskfit.storage import hub

NAME, COMMIT = "someone/tiny", "a" * 40


@pytest.fixture
def downloads(backbone, tmp_path, monkeypatch):
    calls, repository = [], tmp_path / "hub/models--someone--tiny"

    def snapshot_download(name, revision, allow_patterns):
        calls.append(revision)
        if revision not in (None, COMMIT):
            raise OSError("no such revision")
        (repository / "refs").mkdir(parents=True, exist_ok=True)
        (repository / "refs/main").write_text(COMMIT)
        return shutil.copytree(backbone, repository / "snapshots" / COMMIT, dirs_exist_ok=True)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", str(tmp_path / "assets"))
    monkeypatch.setattr(hub, "snapshot_download", snapshot_download)
    return calls


def test_a_model_without_pooling_files_is_asked_for_once(downloads, tmp_path):
    identity, folder = locate(NAME)
    downloads.clear()
    assert identity.revision == COMMIT
    assert locate(NAME) == (identity, folder)
    shutil.rmtree(tmp_path / "assets")  # As when only the models are copied to another machine.
    assert locate_same(identity) == (identity, folder)
    assert downloads == []


def test_a_mirror_with_another_commit_will_do_only_if_the_files_are_the_same(downloads, encoder):
    wanted = encoder.identity.model_copy(update={"name": NAME, "revision": "b" * 40})
    assert locate_same(wanted)[0].revision == COMMIT
    with pytest.raises(TaskfitError, match="has changed"):
        locate_same(wanted.model_copy(update={"fingerprint": "other"}))
