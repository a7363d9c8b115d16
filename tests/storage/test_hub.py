"""Downloads by the real Hub client, from a mock Hub on loopback into an empty cache."""

import hashlib
import json
import re
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants, hf_hub_download

from taskfit import TaskfitError, load
from taskfit.backbones.locate import locate, locate_same
from taskfit.generators.loading import find_generator
from taskfit.storage.hub import stored_folder

NAME = "someone/tiny"
COMMIT = "a" * 40
BACKBONE = {
    "config.json": b'{"model_type": "bert"}',
    "model.safetensors.index.json": b'{"weight_map": {}}',
    "model-00001-of-00002.safetensors": b"first shard",
    "model-00002-of-00002.safetensors": b"second shard",
    "tokenizer.json": b'{"model": {}}',
    "tokenizer_config.json": b'{"do_lower_case": true}',
    "vocab.txt": b"apple",
    "modules.json": b"[]",
    "sentence_bert_config.json": b'{"max_seq_length": 12}',
    "1_Pooling/config.json": b'{"pooling_mode": "cls"}',
}
GENERATOR = {
    "generator.json": b"a description",
    "tensors-0123456789abcdef.safetensors": b"tensors",
    "main/config.json": b"a configuration",
    "main/model.safetensors": b"a fine-tuned backbone",
}
ROUTE = re.compile(
    rf"/api/models/{NAME}(/revision/(?P<info>\w+)|/tree/(?P<tree>\w+))?"
    rf"|/{NAME}/resolve/(?P<resolve>\w+)/(?P<file>.+)"
)


class MockHub(ThreadingHTTPServer):
    """One repository with one commit."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), MockHandler)
        self.files = BACKBONE | {"pytorch_model.bin": b"never wanted"}
        self.requests = []
        self.is_down = False
        self.cut_file = None
        self.refusal = None


class MockHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        path = unquote(urlsplit(self.path).path)
        hub.requests.append(path)
        route = ROUTE.fullmatch(path)
        if hub.is_down:
            self.answer(503)
        elif route is None:
            self.answer(401, headers={"X-Error-Code": "RepoNotFound"})
        elif (route["info"] or route["tree"] or route["resolve"]) not in (None, "main", COMMIT):
            self.answer(404, headers={"X-Error-Code": "RevisionNotFound"})
        elif route["file"]:
            self.send_file(route["file"])
        elif route["tree"]:
            entries = []
            for name, data in hub.files.items():
                entries.append({"type": "file", "path": name, "size": len(data), "oid": oid(data)})
            self.answer(200, json.dumps(entries).encode())
        else:
            self.answer(200, json.dumps({"id": NAME, "sha": COMMIT}).encode())

    do_HEAD = do_GET

    def send_file(self, name):
        if self.server.refusal:
            self.answer(401, headers=self.server.refusal)
            return
        data = self.server.files[name]
        headers = {"X-Repo-Commit": COMMIT, "ETag": f'"{oid(data)}"'}
        self.answer(200, data, headers, cut=name == self.server.cut_file)

    def answer(self, status, body=b"", headers=None, cut=False):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, value)
        self.end_headers()
        if self.command == "GET" and not cut:
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def oid(data):
    return hashlib.sha1(data).hexdigest()


def contents(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with MockHub() as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(time, "sleep", lambda seconds: None)  # The client waits to retry.
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def identity(hub):
    """What a task fitted on another machine says of the backbone."""
    identity, _ = locate(NAME)
    shutil.rmtree(constants.HF_HUB_CACHE)
    constants.HF_HUB_CACHE += "-other"  # The client also remembers file lists by their path.
    return identity


def cache_as_transformers_does():
    """File by file, so with no list of files, and without those of sentence-transformers."""
    for name in BACKBONE:
        if name.startswith(("config", "model", "tokenizer", "vocab")):
            hf_hub_download(NAME, name)


def test_a_whole_backbone_is_asked_for_once(hub):
    identity, folder = locate(NAME)
    assert identity.revision == COMMIT
    assert identity.tokenizer_digest is None
    assert contents(folder) == BACKBONE
    hub.requests.clear()
    assert locate(NAME) == (identity, folder)
    assert locate_same(identity) == (identity, folder)
    assert hub.requests == []


def test_a_model_without_pooling_files_is_asked_for_once(hub):
    del hub.files["modules.json"]
    located = locate(NAME)
    hub.requests.clear()
    assert locate(NAME) == located
    assert hub.requests == []


@pytest.mark.parametrize("file", BACKBONE)
def test_a_cut_download_by_name_is_completed_by_the_next_try(hub, file):
    hub.cut_file = file
    with pytest.raises(TaskfitError, match="could not be fetched"):
        locate(NAME)
    hub.cut_file = None
    assert contents(locate(NAME)[1]) == BACKBONE


@pytest.mark.parametrize("file", BACKBONE)
def test_a_cut_download_of_a_tasks_backbone_is_completed_by_the_next_try(hub, identity, file):
    hub.cut_file = file
    with pytest.raises(TaskfitError, match="could not be fetched"):
        locate_same(identity)
    hub.cut_file = None
    located, folder = locate_same(identity)
    assert located == identity
    assert contents(folder) == BACKBONE


@pytest.mark.parametrize("file", GENERATOR)
def test_a_cut_download_of_a_generator_is_completed_by_the_next_try(hub, file):
    hub.files = GENERATOR
    hub.cut_file = file
    with pytest.raises(TaskfitError, match="The generator someone/tiny"):
        stored_folder(NAME, "generator", "main/*")
    hub.cut_file = None
    assert contents(stored_folder(NAME, "generator", "main/*")) == GENERATOR
    hub.requests.clear()
    stored_folder(NAME, "generator", "main/*")
    assert hub.requests == []


def test_a_task_loads_from_a_hub_id_and_is_asked_for_once(
    hub, cli, task, examples, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    hub.files = contents(task)
    texts = ["my old cat", "a saw"]
    assert (load(NAME).predict_proba(texts) == load(task).predict_proba(texts)).all()
    hub.requests.clear()
    assert cli("predict", NAME, task, examples).rows[0][2] == "tiny_prediction"
    assert cli("evaluate", NAME, examples).status == 0
    assert "is not a folder" in cli("predict", "cache/slip", examples).err
    assert hub.requests == []


def test_a_generator_loads_from_a_hub_id(hub):
    hub.files = contents(find_generator("minilm"))
    fetched = contents(find_generator(NAME))
    assert fetched.keys() == {
        name for name in hub.files if name.startswith(("generator", "tensors"))
    }
    assert fetched.items() <= hub.files.items()


def test_a_partial_download_is_not_used_offline(hub, monkeypatch):
    hub.cut_file = "tokenizer_config.json"
    with pytest.raises(TaskfitError):
        locate(NAME)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(TaskfitError, match=r"someone/tiny .*(partly downloaded|connection)"):
        locate(NAME)


def test_an_offline_run_does_not_spoil_what_another_program_cached(hub, identity, caplog):
    cache_as_transformers_does()
    hub.is_down = True
    assert locate(NAME)[0].fingerprint != identity.fingerprint
    assert "used as they are" in caplog.text
    with pytest.raises(TaskfitError, match="only partly downloaded"):
        locate_same(identity)
    hub.is_down = False
    assert locate(NAME)[0] == identity


def test_a_task_completes_what_another_program_cached(hub, identity):
    cache_as_transformers_does()
    assert contents(locate_same(identity)[1]) == BACKBONE


def test_a_backbone_that_came_by_commit_is_found_by_name_without_the_network(hub, identity):
    _, folder = locate_same(identity)
    hub.requests.clear()
    assert locate(NAME) == (identity, folder)
    assert hub.requests == []


def test_a_mirror_with_another_commit_will_do_only_if_the_files_are_the_same(hub, identity):
    wanted = identity.model_copy(update={"revision": "b" * 40})
    assert locate_same(wanted)[0].revision == COMMIT
    with pytest.raises(TaskfitError, match=r"no longer has.*the commit"):
        locate_same(wanted.model_copy(update={"fingerprint": "other"}))


def test_the_weights_of_an_unsupported_model_are_not_fetched(hub):
    hub.files["config.json"] = b'{"model_type": "gpt2"}'
    with pytest.raises(TaskfitError, match="'gpt2' model"):
        locate(NAME)
    assert not any("safetensors" in path for path in hub.requests)


@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({"X-Error-Code": "GatedRepo"}, r"is gated\. Accept its terms at .*tiny.*hf auth login"),
        ({"X-Error-Message": "Invalid credentials in Authorization header"}, "refused your token"),
    ],
)
def test_a_refusal_names_its_remedy(hub, headers, message):
    hub.refusal = headers
    with pytest.raises(TaskfitError, match=message):
        locate(NAME)


def test_a_private_or_misspelt_repository_names_both_remedies(hub):
    with pytest.raises(TaskfitError, match=r"Check the name\. If it is private, run hf auth login"):
        locate("someone/private")
