import json
from pathlib import Path
from statistics import fmean

import amal_analyses
import amal_baseline
import amal_depth
import amal_rivals
import amal_table
import own_generator
import paired
import pytest
import tiny
import torch
import toy_amal
from meta_rivals import FrozenPrototypical
from support_rivals import TUNED, Tuned
from tiny_text import write_rows
from toy_amal import RECIPE, flags, overrides

from taskfit import Classifier, TaskfitError, research
from taskfit.generators.schema import GENERATORS
from taskfit.training.amal.datasets import find_set, read_set
from taskfit.training.amal.recipe import Optimisation
from taskfit.training.amal.train import EpisodicRun
from taskfit.training.distributed import Processes
from taskfit.training.job import Job
from taskfit.training.loop import Schedule
from taskfit.training.methods import read_recipe

SMALL = ["--ways", 3, "--shots", 3, "--queries", 3, "--episodes", 4, "--json"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return toy_amal.write_data(tmp_path_factory.mktemp("sets"))


@pytest.fixture(autouse=True)
def _few_resamples(monkeypatch):
    monkeypatch.setattr("taskfit.metrics.intervals._RESAMPLES", 200)


def train(backbone, data, output, *more):
    recipe = read_recipe(RECIPE, overrides(backbone, *more))
    run = EpisodicRun(recipe, Job(data, output, Processes("cpu")))
    run.train()
    return run


@pytest.fixture(scope="module")
def generator(backbone, data, tmp_path_factory):
    output = tmp_path_factory.mktemp("amal")
    train(backbone, data, output)
    return output


def test_benchmarks_are_seeded_and_their_scores_pair_up(cli, generator, data, tmp_path, capsys):
    command = ["benchmark", generator, "--data", data / "reuters", *SMALL]
    first, again, other = (cli(*command, *seed).out for seed in ([], [], ["--seed", 1]))
    assert first == again != other
    summary = json.loads(first)
    assert 0 <= summary["interval"][0] < summary["accuracy"] < summary["interval"][1] <= 1
    files = [tmp_path / "amal.jsonl", tmp_path / "unadapted.jsonl"]
    cli(*command, "--scores", files[0])
    unadapted = json.loads(cli(*command, "--scores", files[1], "--steps", 0).out)
    paired.main(list(map(str, files)))
    gap = 100 * (summary["accuracy"] - unadapted["accuracy"])
    assert gap > 0
    assert f"| {gap:+.2f} (" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ways", 2], "Use --ways 3"),
        (["--ways", 4], "3 classes, too few for episodes of 4"),
        (["--shots", 10], "has 12 texts, too few for 10 shots and 3 queries"),
        (["--label-names"], "reads no names"),
        (["--examples", 3], "--examples is for sub-tasks"),
        (["--split", "dev"], "no class split 'dev'"),
    ],
)
def test_a_benchmark_refuses_what_it_cannot_do(cli, generator, data, arguments, message):
    outcome = cli("benchmark", generator, "--data", data / "reuters", *SMALL, *arguments)
    assert outcome.status == 2
    assert message in outcome.err


def test_seen_classes_get_a_warning(cli, generator, data):
    command = ["benchmark", generator, "--data", data / "reuters", *SMALL]
    assert "was trained on 'animal train'" in cli(*command, "--split", "train").err
    assert "Warning" not in cli(*command).err


def test_a_shipped_generator_is_benchmarked_with_or_without_names(cli, data):
    command = ["benchmark", "minilm", "--data", data / "reuters", *SMALL, "--steps", 0]
    assert json.loads(cli(*command, "--shots", 0, "--label-names").out)["accuracy"] > 0.6
    assert "Add --label-names" in cli(*command, "--shots", 0).err
    assert not any(research.episodes(data / "reuters", ways=3, queries=3)[0].evidence.names)


def test_the_papers_generator_also_serves_a_classifier(generator):
    assert list(Classifier(["fruit", "tool"], generator=generator).fit().classes_) == [
        "fruit",
        "tool",
    ]


@pytest.mark.parametrize(
    "key", ["divergence=1.0", "orthogonality=10.0", "decay=0.1", "classifier_rate=0"]
)
def test_each_term_of_the_outer_update_counts(backbone, data, tmp_path, key):
    common = ["optimisation.decay_every=1"]
    runs = [
        train(backbone, data, tmp_path / name, *common, *more)
        for name, more in (("usual", []), ("changed", [f"optimisation.{key}"]))
    ]
    usual, changed = (torch.cat([v.flatten() for v in run.model.parameters()]) for run in runs)
    assert not torch.allclose(usual, changed, atol=1e-5)


def test_the_rate_decays_in_steps():
    schedule = Schedule(0, Optimisation(steps=100, warm_up=0), 1, decay=(0.5, 5))
    assert [schedule.share(step) for step in (0, 4, 5, 10)] == [1, 1, 0.5, 0.25]


def test_the_lowest_validation_loss_is_kept(backbone, data, tmp_path):
    run = train(backbone, data, tmp_path, "optimisation.steps=8", "validation.every=1")
    losses = [entry["validation_loss"] for entry in run.loop.state.metrics]
    assert GENERATORS.describe(tmp_path).step == losses.index(min(losses))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("generator.inner.stpes=1", "generator.inner.stpes: unknown key"),
        ("episodes.shots=[10]", "too few for 10 shots"),
        ("validation.ways=2", "has 3 outputs"),
        ("episodes.nameless=0", "examples alone"),
        ("generator.adapter.kind=dense", "has no gates"),
    ],
)
def test_mistakes_stop_a_run_before_it_starts(cli, backbone, data, tmp_path, override, message):
    changes = flags(overrides(backbone, override))
    outcome = cli("train", RECIPE, "--data", data, "-o", tmp_path / "o", *changes)
    assert outcome.status == 2
    assert not (tmp_path / "o").exists()
    assert message in outcome.err


def test_overlapping_class_splits_are_refused(tmp_path):
    folder = toy_amal.write_data(tmp_path) / "reuters"
    (folder / "splits.json").write_text('{"train": ["a", "b"], "val": ["c"], "test": ["b"]}')
    with pytest.raises(TaskfitError, match="'b' under both train and test"):
        read_set(folder, "val")


@pytest.mark.parametrize(
    ("name", "splits", "sizes"),
    [
        ("huffpost", "splits.json", [20, 5, 16]),
        ("huffpost", "splits_flex.json", [20, 5, 16]),
        ("20news", "splits.json", [8, 5, 7]),
        ("reuters", "splits.json", [15, 5, 11]),
        ("amazon", "splits.json", [10, 5, 9]),
        ("rcv1", "splits.json", [37, 10, 24]),
    ],
)
def test_baos_files_are_read_with_the_published_splits(tmp_path, name, splits, sizes):
    rows = [{"text": ["a", "word"], "label": n, "raw": "A word"} for n in range(sum(sizes))]
    write_rows(tmp_path / f"{name}.json", rows)
    found = [read_set(find_set(tmp_path, name), split, splits) for split in toy_amal.SPLITS]
    assert list(map(len, found)) == sizes
    assert next(iter(found[0].values())) == ["a word"]
    if name == "huffpost":
        assert ("politics" in found[0]) == (splits == "splits.json")


def test_rcv1_without_its_texts_is_explained(tmp_path):
    with pytest.raises(TaskfitError, match=r"line 1: text.*licensed copy"):
        read_set(write_rows(tmp_path / "rcv1.json", [{"path": "1.xml", "label": 0}]))


def test_the_example_generator_learns(backbone, data, tmp_path):
    longer = [
        "optimisation.steps=40",
        "optimisation.rate=0.02",
        "validation.every=20",
        "validation.by=accuracy",
    ]
    changes = overrides(backbone, *longer)
    episodes = {"ways": 3, "shots": 3, "queries": 6, "count": 10}
    assert own_generator.main(RECIPE, data, "reuters", tmp_path, *changes, **episodes) > 0
    log = list(map(json.loads, (tmp_path / "metrics.jsonl").read_text().splitlines()))
    assert log[2]["loss"] < log[1]["loss"] < log[0]["validation_loss"]


@pytest.mark.parametrize("method", TUNED)
def test_each_tuned_rival_trains_what_it_adds(backbone, data, method):
    cache, (prepare, rates) = research.load_backbone(backbone), TUNED[method]
    episode = research.episodes(data / "reuters", ways=3, shots=3, queries=3, count=1)[0]
    logits = []
    for rate in (0, rates[-1]):
        with torch.no_grad(), torch.random.fork_rng():
            learner = Tuned(cache, prepare, rate, steps=2).eval()
            torch.manual_seed(0)
            logits.append(learner(episode.evidence, episode.queries).logits)
    assert not torch.allclose(*logits, atol=1e-5, rtol=0)


def test_rivals_are_scored_on_the_benchmarks_own_episodes(cli, backbone, generator, data, tmp_path):
    methods = ["logistic", "prototypical", "maml", "leo", "induction"]
    arguments = [RECIPE, "--data", data, "-o", tmp_path, *flags(overrides(backbone))]
    arguments += ["--episodes", 4, "--tuning-episodes", 1, "--rates", 0.001, "--methods", *methods]
    amal_rivals.main(list(map(str, arguments)))
    cli("benchmark", generator, "--data", data / "reuters", *SMALL, "--scores", tmp_path / "own")
    for method in methods:
        assert (
            paired.read_scores(tmp_path / f"{method}.jsonl").keys()
            == paired.read_scores(tmp_path / "own").keys()
        )


def test_one_command_writes_the_table_and_goes_on_where_it_stopped(
    cli, backbone, data, tmp_path, monkeypatch
):
    recipe = RECIPE.with_name("amal-reuters.toml")
    arguments = [recipe, "--data", data, "-o", tmp_path, *flags(overrides(backbone))]
    arguments = list(map(str, [*arguments, "--episodes", 4, "--shots", 3]))
    amal_table.main(arguments)
    table = (tmp_path / "table.md").read_text()
    for method in ("amal", "fixed-gates"):
        run = tmp_path / "amal-reuters" / method
        cli("benchmark", run, "--data", data / "reuters", *SMALL, "--scores", tmp_path / method)
        assert (tmp_path / method).read_text() == Path(f"{run}-3-shot.jsonl").read_text()
    accuracies = [row["accuracy"] for row in paired.read_scores(tmp_path / "amal").values()]
    assert f"| 3 | 4 | {100 * fmean(accuracies):.1f} (" in table

    with pytest.raises(TaskfitError, match="the recipe has changed"):
        amal_table.main([*arguments, "--set", "seed=1"])
    (tmp_path / "amal-reuters/prototypical-3-shot.jsonl").unlink()
    monkeypatch.setattr(EpisodicRun, "loss", None)
    amal_table.main(arguments)
    assert (tmp_path / "table.md").read_text() == table


def test_the_papers_baseline_learns_its_own_network_alone(backbone, data, tmp_path, capsys):
    recipe = RECIPE.with_name("amal-reuters.toml")
    arguments = [recipe, "--data", data, "-o", tmp_path, *flags(overrides(backbone))]
    amal_baseline.main(list(map(str, [*arguments, "--episodes", 4])))
    (scores,) = tmp_path.glob("amal-reuters/frozen-prototypical-*-shot.jsonl")
    accuracies = [row["accuracy"] for row in paired.read_scores(scores).values()]
    assert f" | {100 * fmean(accuracies):.1f} (" in capsys.readouterr().out
    learner = FrozenPrototypical(research.load_backbone(backbone))
    assert list(learner.state_dict()) == ["network.0.weight", "network.0.bias"]


def test_variants_are_scored_on_validation_classes_beside_their_control(
    backbone, data, tmp_path, monkeypatch
):
    variants = {2: ("layers-2", amal_depth.vary(layers=2, updates=2))}
    monkeypatch.setattr(amal_depth, "AXES", {"adapted layers": variants})
    monkeypatch.setattr(amal_depth, "SHOTS", (3,))
    recipe = RECIPE.with_name("amal-reuters.toml")
    arguments = [recipe, "--data", data, "-o", tmp_path, *flags(overrides(backbone))]
    amal_depth.main(list(map(str, [*arguments, "--episodes", 4])))
    scores = paired.read_scores(tmp_path / "layers-2/amal-3-shot.jsonl")
    assert (
        scores.keys() == paired.read_scores(tmp_path / "layers-2/fixed-gates-3-shot.jsonl").keys()
    )
    sized = read_recipe(recipe, [*overrides(backbone), "validation.shots=[3]"])
    episodes = amal_table.draw_episodes(sized, data, "val", 4)
    assert list(scores) == list(dict.fromkeys(episode.row(0)["name"] for episode in episodes))
    accuracy = 100 * fmean(row["accuracy"] for row in scores.values())
    assert f"| adapted layers | 2 | {accuracy:.1f} (" in (tmp_path / "table.md").read_text()
    assert (tmp_path / "depth.png").stat().st_size


def test_the_analyses_give_their_tables_and_figures(backbone, data, tmp_path, capsys):
    arguments = [RECIPE, "--data", data, "-o", tmp_path, *flags(overrides(backbone))]
    arguments += ["--episodes", 2, "--bottlenecks", 8, "--ranks", 4, 16]
    for analysis in ("sizes", "tsne", "swap", "parameters", "cost"):
        amal_analyses.main([analysis, *map(str, arguments)])
    printed = capsys.readouterr().out
    assert "| 8, 4 |" in printed
    assert "| Prototypical | " in printed
    assert "The rest: " in printed
    assert "| 8, 16 |" not in printed
    assert f"| AMAL, kernels | {2 * 2 * 2 * (24 + 8) * 4:,} |" in printed
    assert {path.name for path in tmp_path.glob("*.png")} == {"tsne.png"}


def test_a_class_keeps_its_repeats_only_where_an_episode_needs_them(tmp_path):
    tiny.write_set(tmp_path, ["a", "b", "b", "c", "d", "e"], ["x"] * 3 + ["y"] * 3)
    (tmp_path / "splits.json").write_text('{"test": ["x", "y"]}')
    (task,) = research.episodes(tmp_path, ways=2, shots=1, queries=2, count=1)
    assert sorted([*task.evidence.texts, *task.queries]) == list("abbcde")
    for task in research.episodes(tmp_path, ways=2, shots=1, queries=1, count=20):
        assert not set(task.evidence.texts) & set(task.queries)


@pytest.mark.parametrize("name", ["20news", "amazon", "huffpost", "rcv1", "reuters"])
def test_the_papers_recipes_differ_only_in_their_data(name):
    recipe = read_recipe(RECIPE.with_name(f"amal-{name}-paper.toml"))
    assert [source.set for source in (*recipe.sources, *recipe.validation.sources)] == [name, name]
    assert recipe.generator == read_recipe(RECIPE).generator
    assert recipe.optimisation == read_recipe(RECIPE).optimisation
    cheap = read_recipe(RECIPE.with_name(f"amal-{name}.toml"))
    assert (cheap.sources, cheap.validation.sources) == (recipe.sources, recipe.validation.sources)
