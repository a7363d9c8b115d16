import copy
import pickle

import pytest

from taskfit.text.document import Document, Place, Word, printed_layout
from taskfit.text.grid import join_texts, layout_of
from taskfit.text.reading_order import Page, lay_out


def bill(shift=0):
    first = [("Total:9.50", 100 + shift, 40, 150 + shift, 50), ("Green tea", 10, 10, 55, 20)]
    return lay_out([Page(200, 100, first), Page(200, 100, []), Page(90, 80, [("End", 0, 0, 9, 9)])])


def test_words_know_their_characters_page_and_box():
    assert bill().text == "Green tea\nTotal:9.50\n\nEnd"
    assert bill().words[1] == Word("tea", 6, 9, 1, (40, 10, 55, 20))
    assert bill().words[-1] == Word("End", 22, 25, 3, (0, 0, 9, 9))
    assert bill().page_sizes == [(200, 100), (200, 100), (90, 80)]


def test_a_span_has_a_box_for_each_line_and_part_of_a_word_has_part_of_its_box():
    layout = bill().layout
    assert layout.locate(0, 15) == [Place(1, (10, 10, 55, 20)), Place(1, (100, 40, 125, 50))]
    assert layout.locate(16, 20) == [Place(1, (130, 40, 150, 50))]
    assert layout.place_of([(6, 25)]) == Place(1, (40, 10, 150, 50))
    assert layout.place_of([(5, 6)]) is None
    assert layout.place_of([(2, 2)]) is None


def test_equal_texts_in_different_places_are_different_documents():
    assert bill() == bill() == bill().text
    assert bill() != bill(shift=5)
    assert len({bill(), bill(), bill(shift=5)}) == 2


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_a_document_is_copied_whole(clone):
    copied = clone(Document(bill(), bill().layout, name="a.pdf", problem="Torn."))
    assert (copied.name, copied.problem, copied.words) == ("a.pdf", "Torn.", bill().words)


def test_plain_text_stands_on_a_grid_and_long_prose_wraps():
    layout = layout_of("Tea   9.50\n\n" + "word " * 30)
    assert layout.boxes[1].tolist() == [30, 0, 50, 10]
    assert layout.boxes[2 + 20].tolist() == [0, 36, 20, 46]
    assert printed_layout("Tea") is None


def test_joined_texts_keep_their_layouts():
    joined = join_texts(["See below", bill()])
    start = joined.index("End")
    assert joined.layout.locate(start, start + 3) == [Place(4, (0, 0, 9, 9))]
    assert type(join_texts(["a", "b"])) is str
