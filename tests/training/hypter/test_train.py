import json
import shutil
from contextlib import nullcontext
from pathlib import Path

import hypter_table
import pytest
import torch
from tiny_text import conflicting_subtasks, write_rows

from taskfit import Classifier, Extractor, TaskfitError
from taskfit.backbones.loading import load_text_to_text
from taskfit.generators.from_description import Hypernetwork
from taskfit.generators.loading import open_hypernetwork, read_generator
from taskfit.generators.schema import GENERATORS, HypernetworkRecord
from taskfit.generators.settings import HypernetworkSettings
from taskfit.training.distributed import Processes
from taskfit.training.hypter.batches import SubTaskPool
from taskfit.training.hypter.datasets import SubTaskExample
from taskfit.training.job import Job
from taskfit.training.methods import read_recipe, run_recipe

RECIPES = Path(__file__).parents[3] / "recipes"
RECIPE = """
backbone = {main}
sources = [{{ set = "toy" }}]
[prompt]
template = "{{input}}"
max_answer = 3
[hypernetwork]
encoder = {encoder}
reads = "mean"
width = 4
hidden = 16
[fine_tuning]
steps = 4
examples = 12
rate = 0.01
warm_up = 2
checkpoint_every = 2
[adaptation]
steps = 4
tasks = 3
examples = 8
rate = 0.003
warm_up = 2
checkpoint_every = 2
[validation]
examples = 2
[grid]
"adaptation.rate" = [0.001, 0.003]
"hypernetwork.width" = [2]
"""


class Project:
    def __init__(self, folder, main, encoder):
        self.data, self.output, self.recipe = folder / "data", folder / "out", folder / "r.toml"
        self.set = self.data / "toy"
        seen = ["{}", "a {}", "my {}", "the old {}", "big {}", "new {}", "a small {}"]
        write_rows(self.set / "train.jsonl", conflicting_subtasks(seen, 16, seed=0))
        write_rows(self.set / "dev.jsonl", conflicting_subtasks(["old {}"], 8, seed=1))
        write_rows(self.set / "test.jsonl", conflicting_subtasks(["the {}"], 20, seed=2))
        self.recipe.write_text(RECIPE.format(main=json.dumps(main), encoder=json.dumps(encoder)))
        self.command = ["train", self.recipe, "--data", self.data, "-o", self.output]

    def train(self, *overrides, output=None, stop_at=None):
        def progress(title, steps, done):
            def advance(step):
                if (title, step) == stop_at:
                    raise KeyboardInterrupt

            return nullcontext(advance)

        recipe = read_recipe(self.recipe, overrides)
        run_recipe(
            recipe, Job(self.data, output or self.output, Processes("cpu"), progress=progress)
        )
        return output or self.output


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr("taskfit.metrics.intervals._RESAMPLES", 200)


@pytest.fixture
def project(tmp_path, bart, backbone):
    return Project(tmp_path, bart, backbone)


@pytest.fixture(scope="module")
def finished(tmp_path_factory, bart, backbone):
    project = Project(tmp_path_factory.mktemp("finished"), bart, backbone)
    project.train()
    return project


@pytest.mark.parametrize(("family", "kind"), [("bart", "dense"), ("t5", "low_rank")])
def test_generated_adapters_tell_conflicting_subtasks_apart(
    tmp_path, backbone, cli, request, family, kind
):
    project = Project(tmp_path, request.getfixturevalue(family), backbone)
    stage_1 = [f"fine_tuning.{key}" for key in ("steps=80", "examples=24", "checkpoint_every=80")]
    stage_2 = [f"adaptation.{key}" for key in ("steps=80", "rate=0.01", "checkpoint_every=80")]
    stage_2 += [f"hypernetwork.kind={kind}", "hypernetwork.gain=1.0", "adaptation.kernel_rate=0.02"]
    generated = project.train(*stage_1, *stage_2)
    one_for_all = [f"backbone={generated / 'main'}", "fine_tuning=", "hypernetwork.described=false"]
    shared = project.train(*one_for_all, *stage_2, output=tmp_path / "shared")

    def accuracy(generator, *flags):
        outcome = cli("benchmark", generator, "--data", project.set, "--json", *flags)
        return json.loads(outcome.out)["accuracy"]

    assert accuracy(generated) > 0.75
    assert accuracy(shared) < 0.4
    assert accuracy(generated, "--control", "shuffled") < 0.3
    assert accuracy(generated, "--control", "frozen") < 0.4
    fields = {topic: f"the {topic}" for topic in ("fruit", "tool")}
    values = [{"fruit": "pear", "tool": "hammer"}, {"fruit": "apple", "tool": "saw"}]
    extractor = Extractor(fields, generator=generated).fit()
    assert extractor.score(["pear hammer dog", "apple saw cat"], values) >= 0.75


@pytest.mark.parametrize("kind", ["dense", "low_rank"])
def test_an_untrained_hypernetwork_changes_nothing(writer, encoder, kind):
    network = Hypernetwork(HypernetworkSettings(kind=kind, width=4), writer, encoder, 0)
    prompts = writer.tokenize(["my old apple"], 16)
    adapted, plain = (writer.loss(prompts, ["apple"], a, 8) for a in (network("fruit"), None))
    torch.testing.assert_close(adapted, plain)


def test_the_decoders_have_the_papers_shape(writer, encoder):
    network = Hypernetwork(HypernetworkSettings(width=5), writer, encoder, 0)
    d, r = writer.width, 5
    shapes = [(first.weight.shape, second.weight.shape) for first, _, second in network.decoders]
    assert shapes == [((d // 4, encoder.width), (2 * d * r + r + d, d // 4))] * 4


def test_stage_1_trains_a_copy_and_stage_2_only_the_hypernetwork(finished, bart):
    opened, public = open_hypernetwork(str(finished.output), None, "cpu"), load_text_to_text(bart)
    tuned, original = (dict(b.model.named_parameters()) for b in (opened.backbone, public))
    on_disk = load_text_to_text(bart, private=True).model.named_parameters()
    assert all(torch.equal(original[name], value) for name, value in on_disk)
    assert not any(torch.equal(original[name], v) for name, v in tuned.items() if v.dim() > 1)
    assert all(name.startswith("decoders.") for name in GENERATORS.load(finished.output)[1])


def test_options_of_training_take_effect(project, bart, encoder):
    options = ["hypernetwork.train_encoder=true", "fine_tuning.freeze_embeddings=true"]
    opened = open_hypernetwork(str(project.train(*options, "hypernetwork.gain=1.0")), None, "cpu")
    tuned, public = (
        b.model.get_input_embeddings() for b in (opened.backbone, load_text_to_text(bart))
    )
    assert torch.equal(tuned.weight, public.weight)
    frozen = Hypernetwork(HypernetworkSettings(reads="mean"), opened.backbone, encoder, 0)
    assert not torch.allclose(opened.network.read("fruit"), frozen.read("fruit"), atol=1e-3)


@pytest.mark.parametrize("stop_at", [("Stage 1", 3), ("Stage 2", 3)])
def test_either_stage_resumes_to_the_same_bits(project, finished, cli, stop_at):
    state = torch.get_rng_state()
    with pytest.raises(KeyboardInterrupt):
        project.train(stop_at=stop_at)
    assert "Resuming from step 2" in cli(*project.command, "--device", "cpu").err
    again, whole = (
        json.loads((p.output / "generator.json").read_text()) for p in (project, finished)
    )
    assert again["tensors"] == whole["tensors"]
    assert again["backbone"]["fingerprint"] == whole["backbone"]["fingerprint"]
    assert torch.equal(torch.get_rng_state(), state)


def test_the_grid_shares_stage_1_and_keeps_its_best_point(project, cli):
    assert cli(*project.command, "--grid").status == 0
    results = json.loads((project.output / "grid.json").read_text())
    assert [result["point"]["adaptation.rate"] for result in results] == [0.001, 0.003]
    assert len(list(project.output.glob("**/stage-1"))) == 1
    tensors = [next((project.output / r["folder"]).glob("tensors-*")).name for r in results]
    best = max(range(2), key=lambda number: results[number]["accuracy"])
    assert tensors[0] != tensors[1]
    assert (project.output / tensors[best]).exists()
    assert open_hypernetwork(str(project.output), None, "cpu").record.settings.width == 2


def test_one_command_compares_two_prompts_over_one_stage_1(project, cli, monkeypatch):
    described = project.recipe.with_name("described.toml")
    described.write_text('extends = "r.toml"\nadaptation.template = "{description} {input}"')
    arguments = [project.recipe, described, "--data", project.data, "-o", project.output]
    arguments += ["--examples", 2, "--set", "adaptation.steps=1", "--set", "prompt.beams=1"]
    hypter_table.main(list(map(str, arguments)))
    table = (project.output / "table.md").read_text()
    assert len(table.splitlines()) == 2 + len(hypter_table.METHODS)
    assert len(list(project.output.glob("**/stage-1"))) == 1
    runs = [project.output / name for name in ("r/hypter", "described/hypter", "described/shared")]
    records = [read_generator(str(run), HypernetworkRecord)[1] for run in runs]
    assert ["{description}" in record.prompt.template for record in records] == [False, True, True]
    assert [record.settings.described for record in records] == [True, True, False]

    scores = project.data / "scores.jsonl"
    command = ["benchmark", runs[1], "--data", project.set, "--examples", 2, "--scores", scores]
    cli(*command, "--control", "shuffled")
    assert scores.read_text() == (project.output / "described/shuffled.jsonl").read_text()
    accuracies = [json.loads(line)["accuracy"] for line in scores.read_text().splitlines()]
    competent = 100 * sum(accuracy >= 0.9 for accuracy in accuracies) / len(accuracies)
    assert table.splitlines()[3].endswith(f" / {competent:.0f} |")
    monkeypatch.setattr(hypter_table, "run_recipe", None)
    hypter_table.main(list(map(str, arguments)))
    assert (project.output / "table.md").read_text() == table


def test_a_generator_can_be_moved_but_cannot_classify(project, tmp_path):
    moved = shutil.move(project.train(), tmp_path / "moved")
    assert Extractor({"fruit": "a fruit"}, generator=moved).fit().fields_ == ["fruit"]
    with pytest.raises(TaskfitError, match="is for extracting"):
        Classifier(["a", "b"], generator=moved).fit()
    with pytest.raises(TaskfitError, match="is for classifying"):
        Extractor({"fruit": "a fruit"}, generator="minilm").fit()


def test_an_epoch_visits_every_subtask_once_with_b_prime_examples(project):
    pool = SubTaskPool(read_recipe(project.recipe), project.data)
    batches = [batch for step in range(7) for batch in pool.draw_batches(step)]
    assert len({batch.description for batch in batches}) == len(batches) == 21
    assert {len(batch.prompts) for batch in batches} == {8}


def test_variation_drops_markers_and_keeps_the_answer_in_the_text(project):
    example = SubTaskExample(
        input="subject: X context: He sang ``Yes'' , in ROME .", outputs=["Rome"]
    )
    row = {"name": "n", "description": "d", "examples": [example.model_dump()]}
    write_rows(project.set / "train.jsonl", [row])
    source = 'set = "toy", target = "span", markers = ["subject:", "context:"]'
    overrides = [f'sources=[{{ {source}, layouts = [{{}}, {{ input = "{{1}}" }}] }}]']
    recipe = read_recipe(project.recipe, [*overrides, "variation.plain_punctuation=0.5"])
    pairs = set(SubTaskPool(recipe, project.data).draw_examples(0, 60))
    assert {(example.input, "ROME"), ('He sang "Yes", in ROME.', "ROME")} < pairs
    assert all(answer in prompt for prompt, answer in pairs)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("adaptation.stpes=3", "adaptation.stpes: unknown key"),
        ("prompt.template=hello", "must hold {input}"),
        ("adaptation.template=hello", "must hold {input}"),
        ("seed", "KEY=VALUE"),
        ("backbone.name=x", "no table 'backbone'"),
        ('sources=[{ set = "other" }]', "has no train file"),
        ('sources=[{ set = "toy", layouts = [{ input = "{0}" }] }]', "more parts than"),
        ("hypernetwork.encoder=/nowhere", "neither a folder"),
    ],
)
def test_mistakes_stop_a_run_before_it_starts(project, cli, override, message):
    outcome = cli(*project.command, "--set", override)
    assert outcome.status == 2
    assert not project.output.exists()
    assert message in outcome.err


def test_a_folder_that_only_holds_a_run_is_left_alone(project, finished):
    shutil.copytree(finished.output, project.output / "earlier")
    with pytest.raises(TaskfitError, match="left alone"):
        project.train()


def test_overlapping_splits_are_refused(project):
    shutil.copy(project.set / "train.jsonl", project.set / "dev.jsonl")
    with pytest.raises(TaskfitError, match="in its train file and in its dev file"):
        project.train()


def zest_task(name, answered=True):
    examples = [{"context": "apple saw", "answer": "apple"}, {"context": "a saw", "answer": "n/a"}]
    kind = {"type": {"generalization_type": "normal", "derives_from": []}}
    if not answered:
        examples, kind = [{"context": example["context"]} for example in examples], {}
    return {"id": name, "question": f"Which {name}?", "examples": examples} | kind


def kilt_row(name, answered=True):
    row = {"id": name, "input": f"apple saw [SEP] {name}"}
    return row | {"output": [{"answer": "apple"}]} if answered else row


@pytest.mark.parametrize(
    ("recipe", "metric", "row"), [("zest", "zest", zest_task), ("zsre-names", "kilt", kilt_row)]
)
def test_the_papers_recipes_run_on_native_files(tmp_path, bart, backbone, cli, recipe, metric, row):
    recipe = RECIPES / f"hypter-{recipe}.toml"
    folder, output, written = (
        tmp_path / read_recipe(recipe).sources[0].set,
        tmp_path / "o",
        tmp_path / "p",
    )
    write_rows(folder / "train.jsonl", [row("fruit")])
    gold = write_rows(folder / "dev.jsonl", [row("red"), row("new")])
    write_rows(folder / "test_unanswered.jsonl", [row("big", answered=False)])
    small = [f"backbone={bart}", f"hypernetwork.encoder={backbone}", "prompt.max_answer=3"]
    small += ["fine_tuning.steps=1", "adaptation.steps=1", "adaptation.tasks=1"]
    flags = [part for override in small for part in ("--set", override)]
    assert cli("train", recipe, "--data", tmp_path, "-o", output, *flags).status == 0
    command = ["benchmark", output, "--data", folder, "--json"]
    outcome = cli(*command, "--split", "dev", "--predictions", written)
    official = json.loads(cli("score", "--metric", metric, gold, written, "--json").out)
    official.pop("by_type", None)
    assert json.loads(outcome.out).items() >= official.items()
    assert "was validated on" in outcome.err
    assert "no answers to score" in cli(*command).err
    counted = json.loads(cli(*command, "--predictions", written).out)["examples"]
    assert len(written.read_text().splitlines()) == counted


def test_every_recipe_is_valid():
    recipes = {path.stem: read_recipe(path) for path in RECIPES.glob("*.toml")}
    assert [len(values) for values in recipes["hypter-zest"].grid.values()] == [4, 4, 4, 3]


def test_the_decoders_use_the_activation_that_is_set(writer, encoder):
    def read_hidden_layer(activation):
        settings = HypernetworkSettings(width=4, gain=1.0, activation=activation)
        network = Hypernetwork(settings, writer, encoder, 0)
        return network.decoders[0][:2](network.read("fruit"))

    assert read_hidden_layer("relu").min() == 0
    assert read_hidden_layer("gelu").min() < 0
