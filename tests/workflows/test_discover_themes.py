import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from taskfit import TaskfitError, discover
from taskfit.generators.from_examples import ExampleGenerator
from taskfit.workflows import discover as discovery
from taskfit.workflows.aspects import without_subject
from taskfit.workflows.clauses import clauses, have_themes
from taskfit.workflows.clustering import cluster_and_merge
from taskfit.workflows.discover import find_categories, propose

REMARKS = {
    "taste": ["it tastes great", "the taste is awful", "a lovely flavour", "the flavour is bad"],
    "price": ["it costs too much", "the price is great", "an awful price", "it is nice and cheap"],
    "delivery": ["delivery was great", "an awful delivery", "it arrived late", "it arrived early"],
}
PAIRS = [("taste", "price"), ("price", "delivery"), ("delivery", "taste")]
REVIEWS = [f"{a} but {b}" for one, two in PAIRS for a in REMARKS[one] for b in REMARKS[two]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tastes great but costs too much", [["Tastes great", "costs too much"]]),
        ("Too salty, BUT very cheap. Came late!", [["Too salty", "very cheap."], ["Came late!"]]),
        ("The bed was soft and the room was cold", [["The bed was soft", "the room was cold"]]),
        ("Fish and chips for 1,200 people", [["Fish and chips for 1,200 people"]]),
        ("Well, butter is dear", [["Well, butter is dear"]]),
        ("- Rude staff\n- Good view", [["- Rude staff"], ["- Good view"]]),
        (",", [[","]]),
    ],
)
def test_a_text_is_cut_into_clauses(text, expected):
    assert clauses(text) == expected


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (REVIEWS, True),
        (REVIEWS[:10], False),
        (["Shares rose on Monday, and the dollar fell. Oil was flat."] * 40, False),
        (["Where is my card?"] * 30 + ["I paid twice but got nothing"] * 10, False),
        ([". ".join(REVIEWS)] * 40, False),
    ],
)
def test_only_texts_like_reviews_have_themes_by_default(texts, expected):
    assert have_themes(texts) is expected


def test_a_review_feeds_each_of_its_themes_whatever_its_feeling():
    proposal = propose(REVIEWS, count=3)
    assert (proposal.themes, proposal.size) == (True, len(REVIEWS))
    found = {category.rows: category for category in proposal.categories}
    for remarks in REMARKS.values():
        rows = [row for row, text in enumerate(REVIEWS) if any(part in text for part in remarks)]
        category = found[frozenset(rows)]
        assert category.size == 32
        assert set(category.quotes) <= set(remarks)


@pytest.mark.parametrize("count", [None, 4])
def test_near_twins_are_merged(count):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(4), [150, 60, 30, 15])
    vectors = rng.normal(size=(4, 48))[truth] + 0.5 * rng.normal(size=(len(truth), 48))
    found = cluster_and_merge(vectors, np.ones(len(truth)), count=count, seed=0)
    assert adjusted_rand_score(truth, found) == 1


def test_what_lasts_through_a_text_is_no_theme():
    rng = np.random.default_rng(0)
    products, themes = np.repeat(rng.integers(3, size=100), 4), rng.integers(3, size=400)
    axes = np.eye(48)
    vectors = 2 * axes[products] + axes[3 + themes] + 0.05 * rng.normal(size=(400, 48))
    points = without_subject(vectors, np.arange(400).reshape(100, 4, 1).tolist())
    for given, truth in ((vectors, products), (points, themes)):
        found = cluster_and_merge(given, np.ones(400), count=3, seed=0)
        assert adjusted_rand_score(truth, found) == 1


@pytest.mark.parametrize(("flags", "size"), [([], 96), (["--no-themes"], 48)])
def test_the_command_says_how_to_fit_themes(cli, tmp_path, flags, size):
    (tmp_path / "rows.txt").write_text("\n".join(REVIEWS))
    outcome = cli("discover", tmp_path / "rows.txt", "-n", 3, "--generator", "fast", *flags)
    assert sum(int(row[2]) for row in outcome.rows[1:]) == size
    assert ("--multi-label" in outcome.err) is not bool(flags)


def test_the_page_gets_whole_texts(backbone):
    assert sum(category.size for category in find_categories(REVIEWS, backbone=backbone)) == 48


def test_the_order_of_the_rows_does_not_change_the_themes(backbone):
    assert discover(REVIEWS[::-1], backbone=backbone) == discover(REVIEWS, backbone=backbone)


def test_many_clauses_are_sampled_and_the_sizes_scaled(backbone, monkeypatch):
    monkeypatch.setattr(discovery, "_CLAUSES_READ", 24)
    proposal = propose(REVIEWS, count=1, backbone=backbone)
    assert (proposal.sampled, proposal.categories[0].size) == (12, 48)


@pytest.mark.parametrize("texts", [["cat"], ["cat", "Cat"], ["1", "2", "?!"], ["a cat. a cat. a"]])
def test_few_clauses_get_few_themes(backbone, texts):
    assert 1 <= len(discover(texts, themes=True, backbone=backbone)) <= 2


def test_themes_is_true_or_false():
    with pytest.raises(TaskfitError, match="True or False"):
        discover(REVIEWS, themes="no")


def test_accurate_is_the_best_model_for_categories(backbone, monkeypatch):
    names, small = [], ExampleGenerator.open(backbone=str(backbone))
    monkeypatch.setattr(ExampleGenerator, "open", lambda name, *_: names.append(name) or small)
    assert discover(REVIEWS, generator="accurate")
    assert names == ["mpnet"]
