import pytest

from taskfit.model.heads.tagging.enumerations import share_among_items


def shared(text, chances, share=0.5):
    spans = {(text.index(value), text.index(value) + len(value)): p for value, p in chances.items()}
    return {text[slice(*span)]: p for span, p in share_among_items(text, spans, share).items()}


@pytest.mark.parametrize("listed", ["York, New Ross and Hull", "York, New Ross, or Hull"])
def test_a_span_over_several_items_is_cut(listed):
    given = shared(f"We call at {listed} today.", {listed: 0.5, "York": 0.1}, share=1e-9)
    assert given == pytest.approx({"York": 0.6, "New Ross": 0.5, "Hull": 0.5})


def test_a_sure_item_vouches_for_its_neighbours_alone():
    given = shared("York, Selby and Hull, then Goole.", {"York": 1.0, "Hull": 0.2, "Goole": 0.2})
    assert given == pytest.approx({"York": 1.0, "Hull": 0.6, "Goole": 0.2})


@pytest.mark.parametrize(
    ("name", "chance"),
    [("Marks and Spencer", 0.5), ("Hull, England", 0.5), ("Health, Food and Sport", 0.9)],
)
def test_one_name_stays_whole(name, chance):
    assert shared(f"Ask {name}.", {name: chance}) == {name: chance}
