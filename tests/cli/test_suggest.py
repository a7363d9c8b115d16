import shutil

import pytest
import tiny

from taskfit import Extractor, load
from taskfit.workflows.suggest import suggest

TEXTS, LABELS = tiny.sentences(20, seed=3)


def test_chosen_rows_are_uncertain_and_not_near_copies(task):
    classifier = load(task)
    margins = [b - a for *_, a, b in map(sorted, classifier.predict_proba(TEXTS))]
    chosen = suggest(classifier.task_, TEXTS, [], 2)
    assert all(margins[n] <= sorted(margins)[19] for n in chosen)
    hardest = TEXTS[margins.index(min(margins))]
    copies = [hardest + " " * n for n in range(1, 8)]
    chosen = suggest(classifier.task_, [*copies, *TEXTS], [], 5)
    assert sum([*copies, *TEXTS][n].strip() == hardest for n in chosen) <= 1
    assert len(set(chosen)) == 5


def test_the_file_leaves_out_labelled_rows_and_goes_back_into_fit(cli, task, backbone, tmp_path):
    rows = ["text,label", f"{TEXTS[0]},fruit", f"{TEXTS[0]},", ",", *(f"{t}," for t in TEXTS[1:4])]
    (tmp_path / "rows.csv").write_text("\n".join(rows))
    outcome = cli("suggest", task, tmp_path / "rows.csv", "-n", 5)
    header, *chosen = outcome.rows
    assert header == ["text", "label", "prediction", "confidence"]
    assert sorted(row[0] for row in chosen) == sorted(TEXTS[1:4])
    assert "Only 3" in outcome.err
    (tmp_path / "done.csv").write_text(outcome.out.replace(",,", ",tool,"))
    files = [tmp_path / "rows.csv", tmp_path / "done.csv"]
    assert "3  tool" in cli("fit", *files, "--backbone", backbone, "-o", tmp_path / "t").out


def test_an_extractor_gets_an_empty_column_for_each_field(cli, t5, tmp_path):
    Extractor({"fruit": "the fruit"}, backbone=t5).fit().save(tmp_path / "t")
    (tmp_path / "rows.txt").write_text("\n".join(TEXTS[:5]))
    header, *chosen = cli("suggest", tmp_path / "t", tmp_path / "rows.txt", "-n", 2).rows
    assert header == ["text", "fruit", "fruit_prediction", "fruit_confidence"]
    assert [row[1] for row in chosen] == ["", ""]


@pytest.mark.parametrize("source", ["letters", "letters.zip"])
def test_documents_are_chosen_by_name_and_go_back_into_fit(cli, task, backbone, tmp_path, source):
    (tmp_path / "letters").mkdir()
    for number, text in enumerate(TEXTS[::6]):
        (tmp_path / f"letters/{number}.txt").write_text(text)
    shutil.make_archive(tmp_path / "letters", "zip", tmp_path / "letters")
    header, first, second = cli("suggest", task, tmp_path / source, "-n", 2).rows
    assert header == ["file", "problem", "label", "prediction", "confidence"]
    (tmp_path / "done.csv").write_text(f"file,label\n{first[0]},fruit\n{second[0]},tool\n")
    fitted = cli("fit", tmp_path / "done.csv", "--backbone", backbone, "-o", tmp_path / "t")
    assert "1  tool" in fitted.out
