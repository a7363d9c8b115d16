"""The shipped generator on its real backbone, which is downloaded on first use."""

import json
import socket
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sentence_transformers import SentenceTransformer

import taskfit
from taskfit import Classifier, load
from taskfit.backbones import loading
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.model.language import is_unreadable
from taskfit.tables.io import read_table

PACKAGE, FIXTURES = Path(taskfit.__file__).parent, Path(__file__).parents[1] / "fixtures"
(TEXTS, LABELS), (NEW, WANTED) = (
    zip(*read_table(PACKAGE / "cli/tickets" / name).rows, strict=True)
    for name in ("examples.csv", "new.csv")
)
THINGS = ["card", "parcel", "password", "invoice", "phone", "booking"]
WISHES = [
    "cancel my {}",
    "find my lost {}",
    "get a new {}",
    "complain about the {}",
    "pay for my {}",
]


def size(folder):
    return sum(path.stat().st_size for path in folder.iterdir())


@pytest.fixture(scope="module")
def tickets():
    return Classifier().fit(TEXTS, LABELS)


def test_the_demo(cli):
    outcome = cli("demo")
    assert outcome.status == 0
    assert all(text in outcome.out for text in NEW)
    answers = outcome.out.split("Please refund me.")[1].splitlines()[0].split()
    assert answers == ["yes", "yes", "negative"]
    assert "York  " in outcome.out.split("on 3 March.")[1].splitlines()[0]


def test_a_few_examples_sort_new_tickets(tickets):
    assert tickets.score(NEW, WANTED) >= 0.8


def test_nonsense_descriptions_score_worse_than_real_ones():
    real = ["sign-in and profile", "charges and refunds", "something is broken", "parcels", "ideas"]
    nonsense = ["blorp", "zindle", "quaff", "mimsy", "torgle"]
    truth = [sorted(set(LABELS)).index(label) for label in WANTED]
    good, bad = (Classifier(dict(enumerate(d))).fit().score(NEW, truth) for d in (real, nonsense))
    assert good >= bad + 0.3


def test_a_declared_label_without_examples_is_predicted_from_its_name():
    classifier = Classifier([*set(LABELS), "job application"]).fit(TEXTS, LABELS)
    assert (
        classifier.predict(["I would like to work for you; my CV is attached."])
        == "job application"
    )


@pytest.mark.parametrize("named", [True, False])
def test_a_near_copy_among_30_classes_gets_a_high_confidence(named):
    classes = [wish.format(thing) for thing in THINGS for wish in WISHES]
    forms = ["I want to {}", "How can I {}?", "Please help me {} today"]
    texts = [form.format(wish) for wish in classes for form in forms]
    labels = [wish if named else n for n, wish in enumerate(classes) for _ in forms]
    classifier = Classifier().fit(texts, labels)
    assert classifier.predict(["i want to cancel my card!"]) == labels[0]
    assert classifier.predict_proba(["i want to cancel my card!"]).max() > 0.7


def test_empty_one_word_and_unrelated_texts_get_no_false_certainty(tickets):
    texts = ["", "the", "banana", "?", "The Battle of Hastings was fought in 1066.", "asdf qwer"]
    two = Classifier().fit(TEXTS[:8], LABELS[:8])
    for classifier in (tickets, two, Classifier(["negative", "positive"]).fit()):
        assert classifier.predict_proba(texts).max() < 0.95


@pytest.mark.parametrize("count", [0, len(TEXTS)])
def test_other_takes_the_texts_that_fit_nothing(count):
    unrelated = ["The Battle of Hastings was fought in 1066.", "Boil the pasta for ten minutes."]
    model = Classifier(sorted(set(LABELS)), other="other").fit(TEXTS[:count], LABELS[:count])
    assert list(model.predict(unrelated)) == ["other"] * 2
    assert list(model.predict(["My invoice shows a wrong charge.", "Where is my parcel?"])) == [
        *("billing", "delivery")
    ]


def test_yes_or_no_from_one_description():
    model = Classifier({"billing": "charges, invoices and refunds"}, other="no").fit()
    texts = ["Please refund the double charge on my invoice.", "The app crashes when I open it."]
    assert list(model.predict(texts)) == ["billing", "no"]


def test_several_labels_from_examples():
    model = Classifier(multi_label=True).fit(TEXTS, [[label] for label in LABELS])
    both = "I was charged twice on my invoice, and my parcel has not been delivered."
    assert model.predict([both]) == [["billing", "delivery"]]


def test_names_on_one_subject_do_not_all_apply_to_a_text_on_it():
    names = ["card lost", "card fee", "card limit", "card delivery", "card declined"]
    model = Classifier(names, multi_label=True, generator="fast").fit()
    texts = ["I have lost my card", "Can you raise the limit on my card?"]
    assert model.predict(texts) == [["card lost"], ["card limit"]]


def test_several_labels_from_names_alone():
    model = Classifier(
        ["football", "cooking", "astronomy"], multi_label=True, generator="fast"
    ).fit()
    texts = ["After the football match we cooked a big dinner.", "My printer is out of ink."]
    assert model.predict(texts) == [["cooking", "football"], []]


@pytest.mark.parametrize(
    ("text", "warns"),
    [
        ("Meine Karte wurde zweimal belastet, bitte erstatten Sie mir den Betrag.", True),
        ("Me cobraron dos veces la tarjeta y quiero que devuelvan el dinero.", True),
        ("我的卡被扣了两次钱，请把多扣的钱退还给我。", True),
        ("My card was charged twice, so please refund the amount.", False),
        ("mattress warranty, delivery status, pillow covers, refund policy", False),
    ],
)
def test_texts_in_another_language_get_one_warning_a_call(caplog, text, warns):
    model = Classifier(["billing", "bug"]).fit()
    for _ in range(2):
        model.predict([text] * 4)
    assert caplog.text.count("do not look like English") == 2 * warns
    assert caplog.text.count("--generator multilingual") == 2 * warns


def test_the_multilingual_generator_joins_labels_and_texts_of_different_languages(caplog):
    texts = [
        "Me cobraron dos veces la tarjeta y quiero que devuelvan el dinero.",
        "我的包裹还没有送到，请问快递在哪里？",
        "Le logiciel affiche une erreur à chaque démarrage.",
    ]
    labels = ["Rechnung und Zahlung", "Lieferung", "Softwarefehler"]
    assert Classifier(labels, generator="multilingual").fit().predict(texts).tolist() == labels
    assert "English" not in caplog.text


def test_the_controls_differ_from_the_generated_adapter():
    generated, shared, frozen = (
        Classifier(sorted(set(LABELS)), control=control).fit().predict_proba(NEW)
        for control in (None, "shared", "frozen")
    )
    assert min(np.abs(generated - shared).max(), np.abs(shared - frozen).max()) > 0.01


def test_the_backbone_gives_the_vectors_of_sentence_transformers():
    encoder = ExampleGenerator.open(device="cpu").encoder
    reference = SentenceTransformer(encoder.identity.name, device="cpu")
    texts = [*NEW, " ".join(TEXTS * 2)]
    vectors = encoder.embed(encoder.tokenize(texts, encoder.max_length(None)))
    assert_allclose(vectors, reference.encode(texts), atol=1e-5)


def test_sizes_and_the_revision(tickets, tmp_path):
    tickets.save(tmp_path)
    assert size(tmp_path) < 3e6
    assert size(PACKAGE / "pretrained/minilm") < 5e6
    assert (
        len(json.loads((tmp_path / "task.json").read_text())["heads"][0]["backbone"]["revision"])
        == 40
    )


def test_mpnet_sorts_tickets_from_names_alone_and_after_saving(tmp_path):
    Classifier(sorted(set(LABELS)), generator="mpnet").fit().save(tmp_path)
    assert load(tmp_path).score(NEW, WANTED) >= 0.7
    assert size(PACKAGE / "pretrained/mpnet") < 10e6


def test_cached_and_local_models_make_no_network_call(tickets, backbone, tmp_path, monkeypatch):
    calls = []

    def refuse(*arguments, **_):
        calls.append(arguments)
        raise OSError("offline")

    tickets.save(tmp_path)
    name = tickets.task_.head.spec.backbone.name
    Classifier(["in", "out"], backbone=name).fit()
    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket.socket, "send", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr("ssl.SSLSocket.send", refuse)
    loading._load.cache_clear()
    assert_allclose(load(tmp_path).predict_proba(NEW), tickets.predict_proba(NEW))
    for choice in (None, name, backbone):
        Classifier(["in", "out"], backbone=choice).fit()
    assert calls == []


def test_an_emoji_decides_the_label_in_new_texts_too(tmp_path):
    sentences = ["The parcel came today", "Just saw the bill", "Got my bike back"]
    texts = [f"{sentence} {emoji}" for sentence in sentences for emoji in "😀😡"]
    Classifier(steps=0).fit(texts, ["happy", "angry"] * 3).save(tmp_path)
    predicted = load(tmp_path).predict(["Rode to work 😀", "Rode to work 😡"])
    assert predicted.tolist() == ["happy", "angry"]
    assert json.loads((tmp_path / "task.json").read_text())["format_version"] == 5


def test_one_english_word_in_every_text_is_not_taken_for_another_language(tickets):
    assert not is_unreadable(tickets.task_.head.encoder, [f"refund {n}" for n in range(1, 11)])


def test_a_version_1_task_still_cuts_long_texts_also_when_saved_again(tmp_path):
    load(FIXTURES / "task-v1").save(tmp_path)
    first, second = load(tmp_path).predict_proba(["hello " * 300 + end for end in NEW[:2]])
    assert_allclose(first, second, atol=1e-6)
