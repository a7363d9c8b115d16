import json
import random
import shutil
import subprocess
import sys
import time
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch

from taskfit import Classifier, TaskfitError, load
from taskfit.backbones.encoder import Encoder
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.generators.loading import read_generator
from taskfit.generators.schema import GENERATORS, GeneratorRecord
from taskfit.training.amal import train as episodic
from taskfit.training.amal.episodes import draw_training_episode
from taskfit.training.amal.pools import load_pools
from taskfit.training.amal.train import EpisodicRun
from taskfit.training.checkpoint import CHECKPOINTS
from taskfit.training.distributed import Processes
from taskfit.training.job import Job
from taskfit.training.methods import read_recipe

RECIPE = """
backbone = {backbone}
sources = [{{ set = "seen" }}]
[generator]
adapter = {{ layers = 2, rank = 4 }}
latent = 8
[episodes]
queries = 9
[optimisation]
steps = 60
episodes_per_step = 1
rate = 0.02
warm_up = 2
checkpoint_every = 4
[validation]
sources = [{{ set = "unseen" }}]
every = 20
shots = [0, 2]
"""


class Project:
    def __init__(self, folder, backbone):
        self.data, self.output, self.recipe = folder / "data", folder / "out", folder / "r.toml"
        tiny.write_set(self.data / "seen", *tiny.sentences(30))
        tiny.write_set(self.data / "unseen", *tiny.sentences(15, seed=1))
        self.recipe.write_text(RECIPE.format(backbone=json.dumps(backbone)))
        self.command = ["train", self.recipe, "--data", self.data, "-o", self.output]

    def edit(self, old, new):
        assert old in self.recipe.read_text()
        self.recipe.write_text(self.recipe.read_text().replace(old, new))

    def run(self, **options):
        job = Job(self.data, self.output, Processes("cpu"), **options)
        return EpisodicRun(read_recipe(self.recipe), job)

    def interrupt(self, at):
        def on_step(step):
            if step == at:
                raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            self.run(progress=lambda *_: nullcontext(on_step)).train()

    def metrics(self):
        lines = (self.output / "metrics.jsonl").read_text().splitlines()
        return [json.loads(line) | {"seconds": None, "cpu_seconds": None} for line in lines]

    def result(self):
        last_state = json.loads((self.output / "checkpoint/checkpoint.json").read_text())["tensors"]
        return (self.output / "generator.json").read_text(), last_state, self.metrics()


@pytest.fixture
def project(tmp_path, backbone):
    return Project(tmp_path, backbone)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, backbone):
    project = Project(tmp_path_factory.mktemp("finished"), backbone)
    project.run().train()
    return project


def test_training_helps_on_unseen_texts_and_keeps_the_best_step(finished):
    accuracy = {entry["step"]: entry["accuracy"] for entry in finished.metrics() if "sets" in entry}
    record = GENERATORS.describe(finished.output)
    assert list(accuracy) == [0, 20, 40, 60]
    assert accuracy[record.step] == max(accuracy.values()) > accuracy[0] + 0.1
    assert record.trained_on == {"seen": ["animal", "fruit", "tool"]}


def test_a_task_outlives_its_generator(finished, tmp_path):
    generator, (texts, labels) = shutil.copytree(finished.output, tmp_path / "g"), tiny.sentences(2)
    generated, shared = (
        Classifier(generator=generator, steps=0, control=control).fit(texts, labels)
        for control in (None, "shared")
    )
    generated.save(tmp_path / "task")
    shutil.rmtree(generator)
    assert np.array_equal(
        load(tmp_path / "task").predict_proba(texts), generated.predict_proba(texts)
    )
    assert np.abs(generated.predict_proba(texts) - shared.predict_proba(texts)).max() > 1e-4


def test_a_generator_takes_a_copy_of_its_backbone_but_no_other(finished, backbone, tmp_path):
    classifier = Classifier(["fruit", "tool"], generator=finished.output)
    expected = classifier.fit().predict_proba(["apple"])
    classifier.backbone = shutil.copytree(backbone, tmp_path / "same")
    assert np.array_equal(classifier.fit().predict_proba(["apple"]), expected)
    classifier.backbone = tiny.build_backbone(tmp_path / "other", seed=1)
    with pytest.raises(TaskfitError, match="was made for the backbone"):
        classifier.fit()


def test_a_killed_run_resumes_to_the_same_bits(project, finished, cli):
    command = [
        sys.executable,
        "-m",
        "taskfit",
        *project.command,
        "--threads",
        "1",
        "--device",
        "cpu",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        log = project.output / "metrics.jsonl"
        while process.poll() is None and not (log.exists() and len(project.metrics()) > 2):
            time.sleep(0.01)
        process.kill()
    assert not (project.output / "generator.json").exists()
    project.edit("[optimisation]", "[optimisation]\ncache_megabytes = 0.01")
    outcome = cli(*project.command, "--device", "cpu")
    assert "Resuming from step" in outcome.err
    assert "Saved the generator" in outcome.out
    assert project.result() == finished.result()


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_workers_change_no_bit_of_a_run(project, finished):
    project.run(workers=1).train()
    assert project.result() == finished.result()


def test_a_precomputed_run_reads_its_texts_first_and_resumes_to_the_same_bits(project, monkeypatch):
    project.edit("steps = 60", "steps = 6")
    project.edit("[episodes]", "[episodes]\nprecompute = true")
    project.run().train()
    whole = project.result()
    shutil.rmtree(project.output)
    project.interrupt(at=5)

    def forbid_the_trunk(*_):
        monkeypatch.setattr(Encoder, "run_trunk", None)
        return nullcontext(lambda step: None)

    project.run(progress=forbid_the_trunk).train()
    assert project.result() == whole


def test_precomputing_refuses_a_cache_that_is_too_small(project):
    project.edit("[optimisation]", "precompute = true\n[optimisation]\ncache_megabytes = 0.01")
    with pytest.raises(TaskfitError, match=r"Raise optimisation\.cache_megabytes"):
        project.run().train()


@pytest.mark.parametrize("changed", ["recipe", "data"])
def test_resuming_refuses_a_change(project, changed):
    project.interrupt(at=5)
    if changed == "recipe":
        project.edit("rate = 0.02", "rate = 0.01")
    else:
        tiny.write_set(project.data / "seen", *tiny.sentences(31))
    with pytest.raises(TaskfitError, match=f"the {changed} has changed.*--restart"):
        project.run()
    assert project.run(restart=True).loop.state.step == 0


def test_new_keys_leave_the_digests_of_older_checkpoints_alone(project, monkeypatch):
    encoder = episodic.load_encoder(read_recipe(project.recipe).backbone, "cpu")
    monkeypatch.setattr(episodic, "load_encoder", lambda *_: encoder)
    project.recipe.write_text(RECIPE.format(backbone='"tiny"'))
    project.interrupt(at=5)
    run = CHECKPOINTS.describe(project.output / "checkpoint").run
    assert (run.recipe[:12], run.data[:12]) == ("a19e141696c1", "8326a67097a6")


def test_an_interrupted_restart_leaves_the_earlier_generator(project, finished):
    shutil.copytree(finished.output, project.output, ignore=shutil.ignore_patterns("checkpoint"))
    project.interrupt(at=21)
    assert GENERATORS.describe(project.output) == GENERATORS.describe(finished.output)


def test_a_non_finite_loss_never_overwrites_the_checkpoint(project, monkeypatch):
    project.interrupt(at=7)
    monkeypatch.setattr(episodic, "cross_entropy", lambda logits, _: logits.sum() * torch.nan)
    project.edit("checkpoint_every = 4", "checkpoint_every = 1")
    with pytest.raises(TaskfitError, match="not finite at step 5"):
        project.run().train()
    record, tensors = CHECKPOINTS.load(project.output / "checkpoint")
    assert record.step == 4
    assert all(value.isfinite().all() for value in tensors.values())


def test_early_stopping(project, monkeypatch):
    accuracies = iter([0.3, 0.6, 0.5, 0.6])
    monkeypatch.setattr(EpisodicRun, "validate", lambda self: {"accuracy": next(accuracies)})
    project.edit("every = 20", "every = 2\npatience = 2")
    run = project.run()
    run.train()
    record, tensors = GENERATORS.load(project.output)
    assert (run.loop.state.step, record.step) == (6, 2)
    assert not torch.equal(tensors["head.log_ridge"], run.model.head.log_ridge)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("latent", "latnet", "generator.latnet: unknown key"),
        ("steps = 60", "steps = 0", "optimisation.steps"),
        ("[episodes]", "[episodes", "Cannot read the recipe"),
        ('"seen"', '"sene"', "Did you mean 'seen'"),
        ('"unseen"', '"seen"', "in training and in validation"),
        ('"seen"', '"seen", groups = { a = ["fruit"], b = ["tol"] }', "Did you mean 'tool'"),
        ('"seen"', '"seen", groups = { a = ["fruit"] }', "fewer than two classes"),
        ('"seen"', '"seen", classes = "train"', "splits.json"),
    ],
)
def test_mistakes_stop_a_run_before_it_starts(project, cli, old, new, message):
    project.edit(old, new)
    outcome = cli(*project.command)
    assert outcome.status == 2
    assert not project.output.exists()
    assert message in outcome.err


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"use": "evaluation only"}, "does not allow"),
        ({"use": 'training: classes under "train" in splits.json only'}, "does not allow"),
        ({"use": "training", "overlap_group": "unseen"}, "shares its texts"),
    ],
)
def test_the_index_is_followed(project, entry, message):
    index = {"seen": entry, "unseen": {"use": "training"}}
    (project.data / "index.json").write_text(json.dumps(index))
    project.edit('sources = [{ set = "seen"', 'follow_index = true\nsources = [{ set = "seen"')
    with pytest.raises(TaskfitError, match=message):
        project.run()


def test_a_set_that_its_licence_keeps_from_training_may_validate(project):
    index = {"seen": {"use": "training"}, "unseen": {"use": "evaluation only: licence"}}
    (project.data / "index.json").write_text(json.dumps(index))
    recipe = read_recipe(project.recipe, ["follow_index=true"])
    _, (pool,) = load_pools(recipe, project.data)
    assert pool.set == "unseen"


def test_the_adapter_strength_scales_the_saved_adapter(project, finished):
    shutil.copytree(finished.output, project.output)
    project.edit("[validation]", "adapter_strength = 0.5\n[validation]")
    project.run().train()
    whole = ExampleGenerator.open(str(finished.output), None, "cpu", 0)
    encoder = whole.encoder
    halved = ExampleGenerator.open(str(project.output), None, "cpu", 0)
    site, linear = next(iter(encoder.linears(1).items()))
    zero = torch.zeros_like(linear.weight)
    change = whole.shared().folded(site, zero)
    assert change.any()
    torch.testing.assert_close(halved.shared().folded(site, zero), change / 2)


def test_episodes_keep_queries_apart_and_wordings_together(project):
    groups = '{ "food | edible" = ["fruit"], "rest | inedible" = ["tool", "animal"] }'
    project.edit('"seen"', f'"seen", groups = {groups}')
    recipe, rng = read_recipe(project.recipe), random.Random(0)
    pools = load_pools(recipe, project.data)[0]
    topics = dict(zip(*tiny.sentences(30), strict=True))
    episodes = [draw_training_episode(pools, recipe.episodes, rng) for _ in range(60)]
    assert {frozenset(episode.evidence.names) for episode in episodes} == {
        frozenset(names) for names in (["food", "rest"], ["edible", "inedible"], [None])
    }
    for episode in episodes:
        names = episode.evidence.names
        assert not set(episode.queries) & set(episode.evidence.texts)
        for text, answer in zip(episode.queries, episode.answers, strict=True):
            assert not names[0] or (names[answer] in ("food", "edible")) == (
                topics[text] == "fruit"
            )


def test_the_penalty_is_scaled_by_the_set(project, finished):
    project.edit("[validation]", "anchor = 5\n[validation]")
    recipe, penalties = project.recipe.read_text(), []
    for factor in (1, 0.25, 0):
        project.recipe.write_text(f'{recipe}[penalties]\n"se*" = {factor}')
        run = project.run()
        run.model.load_state_dict(GENERATORS.load(finished.output)[1])
        total, entropy = run.loss(run.tasks(1)[0])
        penalties.append((total - entropy).item())
    assert penalties[0] > 0.01
    assert penalties == pytest.approx([penalties[0], penalties[0] / 4, 0], abs=1e-5)


def test_a_recipe_extends_another(project, tmp_path):
    longer = tmp_path / "more/longer.toml"
    longer.parent.mkdir()
    longer.write_text(
        'extends = "../r.toml"\nsources = [{ set = "x" }]\ngenerator.adapter.rank = 2'
    )
    recipe = read_recipe(longer)
    assert [source.set for source in recipe.sources] == ["seen", "x"]
    assert (recipe.generator.adapter.layers, recipe.generator.adapter.rank) == (2, 2)
    assert recipe.optimisation == read_recipe(project.recipe).optimisation


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "own.toml"', "extends itself"),
        ('extends = "absent.toml"', r"Cannot read the recipe .*absent\.toml"),
        ('extends = "r.toml"\npenalties = { unseen = 0 }', "'unseen', which matches no set"),
    ],
)
def test_mistakes_in_extending(project, text, message):
    (path := project.recipe.with_name("own.toml")).write_text(text)
    with pytest.raises(TaskfitError, match=message):
        read_recipe(path)


@pytest.mark.parametrize("name", ["minilm", "mpnet", "multilingual"])
def test_a_shipped_generator_matches_its_recipe(name):
    root = Path(__file__).parents[3]
    recipe = read_recipe(root / f"recipes/{name}.toml")
    _, record, _ = read_generator(name, GeneratorRecord)
    assert recipe.follow_index
    assert record.backbone.name == recipe.backbone
    assert record.settings == recipe.generator
    assert set(record.trained_on) == {source.set for source in recipe.sources}


def test_no_more_than_texts_per_class_are_used(project):
    recipe = read_recipe(project.recipe, ["episodes.texts_per_class=7"])
    (pool,), _ = load_pools(recipe, project.data)
    assert [len(pool_class.texts) for pool_class in pool.classes] == [7, 7, 7]
