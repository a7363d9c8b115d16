import numpy as np
import pytest
import tiny
import torch
from transformers import AutoModel

from taskfit import Classifier, TaskfitError, load
from taskfit.model.heads.pooled.neighbours import unit_rows
from taskfit.model.heads.pooled.unlabelled import ArrayHead, adapt_head

ROWS, _ = tiny.sentences(45, seed=7)
EXAMPLES = tiny.sentences(2)


def simulate(sizes, name_noise):
    """Return unit vectors in a cloud for each class, their classes, and a head that is off."""
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    common = rng.normal(size=64)
    centres = rng.normal(size=(len(sizes), 64))
    vectors = unit_rows(2 * common + centres[truth] + 1.5 * rng.normal(size=(len(truth), 64)))
    names = centres + name_noise * rng.normal(size=centres.shape)
    names -= np.outer(names @ common, common) / (common @ common)
    return vectors, truth, ArrayHead(weight=12 * unit_rows(names), shots=0)


def gain(sizes, name_noise):
    """Return the accuracy gained on rows that were not learned from."""
    vectors, truth, head = simulate(sizes, name_noise)
    weight = adapt_head(head, vectors[::2], anchors=vectors[:0])
    before, after = [
        np.mean((vectors[1::2] @ rows.T).argmax(1) == truth[1::2]) for rows in (head.weight, weight)
    ]
    return after - before


def test_the_head_moves_toward_the_clouds_of_the_rows():
    assert gain([200] * 4, name_noise=2.5) > 0.1


def test_a_class_with_nine_tenths_of_the_rows_is_not_split():
    assert gain([900, 40, 30, 30], name_noise=1) >= 0


def test_the_steps_of_a_scale_are_not_traded_for_topics():
    rng = np.random.default_rng(0)
    level, topic = rng.uniform(-1, 1, 600), rng.integers(5, size=600)
    topics = 0.5 * rng.normal(size=(5, 32))[topic] + 0.1 * rng.normal(size=(600, 32))
    vectors = np.column_stack([level, np.ones(600), topics]) / 4
    steps = np.linspace(-0.8, 0.8, 5)
    weight = 20 * np.column_stack([steps, -(steps**2) / 2, 0.005 * rng.normal(size=(5, 32))])
    adapted = adapt_head(ArrayHead(weight=weight, shots=0), vectors, anchors=vectors[:0])
    changed = (vectors @ adapted.T).argmax(1) != (vectors @ weight.T).argmax(1)
    assert changed.mean() < 0.03


def build_knowing_backbone(folder, seed):
    """A random backbone has no clouds. This one has a topic's words close, and its name far off."""
    model = AutoModel.from_pretrained(tiny.build_backbone(folder, seed=seed))
    source = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "LayerNorm" not in name:
                weight *= 0.1
        vectors = model.embeddings.word_embeddings.weight
        for topic, words in tiny.TOPICS.items():
            centre = torch.randn(vectors.shape[1], generator=source)
            for word, spread in [(topic, 2.0), *((word, 0.3) for word in words)]:
                noise = torch.randn(len(centre), generator=source)
                vectors[tiny.WORDS.index(word)] = centre + spread * noise
    model.save_pretrained(folder)
    return str(folder)


def test_a_classifier_gains_on_rows_that_it_has_not_seen(tmp_path):
    new_rows = tiny.sentences(40, seed=8)
    gains = []
    for seed in range(6):
        classifier = Classifier(
            list(tiny.TOPICS), backbone=build_knowing_backbone(tmp_path / str(seed), seed)
        )
        before = classifier.fit().score(*new_rows)
        gains.append(classifier.fit(unlabelled=ROWS).score(*new_rows) - before)
    assert np.mean(gains) > 0.02
    assert min(gains) > -0.01


def test_the_task_changes_and_is_an_ordinary_one(backbone, tmp_path):
    plain = Classifier(backbone=backbone, steps=0).fit(*EXAMPLES)
    taught = Classifier(backbone=backbone, steps=0).fit(*EXAMPLES, unlabelled=ROWS)
    probabilities = taught.predict_proba(ROWS)
    assert not np.allclose(probabilities, plain.predict_proba(ROWS), atol=1e-3)
    for name, tensor in taught.task_.tensors().items():
        assert tensor.shape == plain.task_.tensors()[name].shape
    taught.save(tmp_path / "task")
    alone = load(tmp_path / "task").predict_proba(ROWS[:1])
    assert alone == pytest.approx(probabilities[:1], abs=1e-5)

    untidy = ["", *ROWS[::-1], *ROWS[:50], " "]
    again = Classifier(backbone=backbone, steps=0).fit(*EXAMPLES, unlabelled=untidy)
    assert again.predict_proba(ROWS) == pytest.approx(probabilities)


@pytest.mark.parametrize("rows", [[], [""] * 200, ROWS[:10], ROWS[:1] * 200])
def test_too_few_different_rows_change_nothing_and_say_so(backbone, caplog, rows):
    classifier = Classifier(list(tiny.TOPICS), backbone=backbone)
    before = classifier.fit().predict_proba(ROWS[:5])
    assert "not used" not in caplog.text
    assert classifier.fit(unlabelled=rows).predict_proba(ROWS[:5]).tolist() == before.tolist()
    assert "takes 100 different texts" in caplog.text


def test_rows_that_the_model_reads_alike_leave_finite_probabilities(backbone):
    unknown_words = [f"word{number}" for number in range(120)]
    classifier = Classifier(list(tiny.TOPICS), backbone=backbone).fit(unlabelled=unknown_words)
    assert np.isfinite(classifier.predict_proba(ROWS[:5])).all()


def test_a_question_says_that_it_does_not_use_them(backbone, caplog):
    Classifier(question="is a cat here", backbone=backbone).fit(unlabelled=ROWS)
    assert "a question or a scale" in caplog.text


@pytest.mark.parametrize(
    ("rows", "message"), [("a cat", "unlabelled texts"), (["a cat", 7], "unlabelled text at")]
)
def test_what_is_not_a_list_of_texts_is_refused(backbone, rows, message):
    with pytest.raises(TaskfitError, match=message):
        Classifier(list(tiny.TOPICS), backbone=backbone).fit(unlabelled=rows)


def test_the_flag_and_empty_label_cells_give_what_python_does(cli, backbone, tmp_path):
    expected = Classifier(backbone=backbone, steps=0).fit(*EXAMPLES, unlabelled=ROWS)
    labelled = ["text,label", *map(",".join, zip(*EXAMPLES, strict=True))]
    (tmp_path / "few.csv").write_text("\n".join(labelled))
    (tmp_path / "all.csv").write_text("\n".join([*labelled, *(f"{row}," for row in ROWS)]))
    (tmp_path / "rows.csv").write_text("\n".join(["id;Text", *(f"1;{row}" for row in ROWS)]))
    common = ["--backbone", backbone, "--steps", 0, "-o", tmp_path / "task"]
    for files in (["all.csv"], ["few.csv", "--unlabelled", "rows.csv"]):
        arguments = [name if name.startswith("-") else tmp_path / name for name in files]
        outcome = cli("fit", *arguments, *common)
        assert "Learned from 135 unlabelled rows" in outcome.err
        assert "skipped" not in outcome.err
        found = load(tmp_path / "task").predict_proba(ROWS)
        assert found == pytest.approx(expected.predict_proba(ROWS), abs=1e-5)


def test_an_extractor_refuses_the_flag(cli, examples, tmp_path):
    outcome = cli("fit", "--field", "a=b", "--unlabelled", examples, "-o", tmp_path / "task")
    assert "--unlabelled is for classifiers" in outcome.err
