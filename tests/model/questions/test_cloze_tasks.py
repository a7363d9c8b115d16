"""The head whose questions attend to the text, on a tiny untrained backbone."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
import tiny

from taskfit import Classifier, TaskfitError, load
from taskfit.backbones.loading import load_encoder
from taskfit.backbones.tokenizing import Windows
from taskfit.generators.cloze import ClozeGenerator
from taskfit.generators.cloze_schema import ClozeGeneratorRecord, ClozeSettings
from taskfit.generators.schema import GENERATORS
from taskfit.model.heads.cloze import head as cloze_head
from taskfit.model.task import predict_together
from taskfit.runtimes import modernbert_checked, onnx_trees

TEXTS, LABELS = tiny.sentences(8)
KINDS = {
    "yes/no": {"question": "is a cat here"},
    "labels": {"labels": list(tiny.TOPICS)},
    "scale": {"labels": ["small", "red", "big"], "ordered": True},
    "themes": {"labels": list(tiny.TOPICS), "multi_label": True},
}


@pytest.fixture(scope="module")
def generator(masked_backbone, tmp_path_factory):
    encoder = load_encoder(masked_backbone, "cpu")
    settings = ClozeSettings(adapter={"layers": 2, "rank": 2})
    weights = {
        name: value + 0.1
        for name, value in ClozeGenerator(settings, encoder, 0).state_dict().items()
    }
    origins = {"trained_on": {}, "validated_on": {}, "step": 1, "backbone": encoder.identity}
    folder = tmp_path_factory.mktemp("cloze")
    GENERATORS.save(
        folder, ClozeGeneratorRecord(settings=settings, max_length=18, **origins), weights
    )
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_task_gives_the_same_answers_in_any_batch(generator, tmp_path, kind):
    classifier = Classifier(generator=generator, **KINDS[kind]).fit()
    texts = [*TEXTS[:5], "", "my cat is here. " * 9, "the [MASK] is here"]
    classifier.save(tmp_path)
    expected = classifier.predict_proba(texts)
    assert np.ptp(expected[:5], axis=0).max() > 1e-4
    for opened in (load(tmp_path), pickle.loads(pickle.dumps(classifier))):
        alone = np.vstack([opened.predict_proba([text]) for text in texts])
        np.testing.assert_allclose(alone, expected, atol=1e-5)


@pytest.mark.parametrize("kind", ["labels", "themes"])
def test_answers_that_need_several_trees_are_read_alike(generator, monkeypatch, kind):
    expected = Classifier(generator=generator, **KINDS[kind]).fit().predict_proba(TEXTS)
    monkeypatch.setattr(cloze_head, "_BRANCH_TOKENS", 1)
    found = Classifier(generator=generator, **KINDS[kind]).fit().predict_proba(TEXTS)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_onnx_runtime_gives_torchs_answers_whatever_else_is_in_the_batch(generator, kind):
    texts = [*TEXTS[:6], "", "my cat is here. " * 9]

    def predict(runtime, texts):
        return (
            Classifier(generator=generator, runtime=runtime, **KINDS[kind])
            .fit()
            .predict_proba(texts)
        )

    true, rounded = predict("torch", texts), predict("onnx-int8", texts)
    assert predict("onnx", texts) == pytest.approx(true, abs=1e-4)
    assert 0 < np.abs(rounded - true).max() < 0.02
    alone = np.vstack([predict("onnx-int8", [text]) for text in texts])
    assert alone == pytest.approx(rounded, abs=1e-6)


@pytest.mark.parametrize("runtime", ["torch", "onnx"])
@pytest.mark.parametrize("most_tokens", [1, 2048])
def test_tasks_answer_together_as_they_do_alone(generator, monkeypatch, runtime, most_tokens):
    monkeypatch.setattr(onnx_trees, "_MOST_TOKENS", most_tokens)
    declared = [*KINDS.values(), {"question": "is a cat here", "control": "frozen"}]
    tasks = [
        Classifier(generator=generator, runtime=runtime, **kind).fit().task_ for kind in declared
    ]
    assert [task.head.batch_key() == tasks[0].head.batch_key() for task in tasks] == [1, 1, 1, 1, 0]
    texts = [*TEXTS[:6], "", "my cat is here. " * 9]
    for task, rows in zip(tasks, predict_together(tasks, [texts] * len(tasks)), strict=True):
        for (together,), (alone,) in zip(rows, task.predict(texts), strict=True):
            assert together.confidence == pytest.approx(alone.confidence, abs=1e-5)


def test_a_graph_that_gives_other_answers_is_refused(generator, monkeypatch):
    monkeypatch.setitem(modernbert_checked._TOLERANCES, True, 0)
    classifier = Classifier(
        generator=generator, runtime="onnx-int8", control="frozen", question="a cat"
    )
    with pytest.raises(TaskfitError, match="other answers in ONNX Runtime"):
        classifier.fit().predict(TEXTS)


def test_a_theme_is_asked_by_itself(generator):
    few, more = (
        Classifier(labels, multi_label=True, generator=generator).fit().predict_proba(TEXTS)
        for labels in (["animal", "fruit"], list(tiny.TOPICS))
    )
    np.testing.assert_allclose(more[:, :2], few, atol=1e-5)


def test_examples_teach_it_unless_the_control_leaves_them_out(generator):
    def loss(**options):
        classifier = Classifier(generator=generator, **options).fit(TEXTS, LABELS)
        columns = np.searchsorted(classifier.classes_, LABELS)
        return -np.log(classifier.predict_proba(TEXTS)[range(len(TEXTS)), columns]).mean()

    assert loss() < loss(control="shared") == loss(steps=0)


def test_windows_end_where_sentences_do(generator):
    head = Classifier(question="is a cat here", generator=generator).fit().task_.head
    windows = head.tokenizer(
        ["my old cat is here. a dog is here. the big red saw is here.", "cat " * 25]
    )
    assert [len(row) - 2 for row in windows.tokens] == [6, 5, 7, 6, 6, 6, 7]
    assert windows.owners.tolist() == [0, 0, 0, 1, 1, 1, 1]


def test_length_alone_changes_no_answer(generator):
    classifier = Classifier(question="is a cat here", generator=generator).fit()
    sentence = "the big red saw is here."
    alone, long = classifier.predict_proba([sentence, " ".join([sentence] * 40)])
    np.testing.assert_allclose(long, alone, atol=1e-5)


@pytest.mark.parametrize("silent", [0, 1])
@pytest.mark.parametrize("kind", ["yes/no", "labels"])
def test_a_remark_among_any_number_of_windows_gives_up_only_the_margin(generator, kind, silent):
    head = Classifier(generator=generator, **KINDS[kind]).fit().task_.head
    head = replace(head, spec=head.spec.model_copy(update={"silent": silent}))
    passing = head.weight[:, : head.spec.blanks]
    lead = passing[1 - silent] - passing[silent]
    remark = 3 * lead / (lead @ lead)
    logits = np.array([remark, remark, *[-9 * remark] * 19], np.float32)
    windows = Windows([[]] * 21, np.array([0] + [1] * 20), [False, False])
    pooled = head._pool(windows, logits, np.zeros((21, 1), np.float32))
    assert pooled[:, :-1] @ lead == pytest.approx([3, 2.3], abs=1e-3)


@pytest.mark.parametrize("options", [{}, {"multi_label": True, "threshold": 0.999}])
def test_discover_groups_its_misfits_with_the_small_model(cli, generator, tmp_path, options):
    labels = ["late delivery", "refund"]
    Classifier(labels, generator=generator, **options).fit().save(tmp_path / "task")
    late = [f"Late delivery of my {item}" for item in ("lamp", "rug", "clock", "chair")]
    locked = [f"I forgot my password {when}" for when in ("today", "again", "twice", "now")]
    (tmp_path / "rows.txt").write_text("\n".join(late + locked))
    outcome = cli("discover", tmp_path / "rows.txt", "--task", tmp_path / "task", "-n", 2)
    assert any("password" in row[0] for row in outcome.rows)
