import subprocess
import sys
from pathlib import Path

from taskfit.training.spans.pages import read_page_set

PROGRAM = Path(__file__).parents[2] / "recipes" / "business_documents" / "pages.py"


def test_the_drawn_values_are_found_again_where_training_reads_them(tmp_path):
    subprocess.run([sys.executable, PROGRAM, tmp_path, "--count", "3"], check=True)
    names = [path.name.removesuffix(".jsonl.gz") for path in tmp_path.glob("*.jsonl.gz")]
    assert len(names) == 19
    cells = marked = 0
    for name in names:
        pages = read_page_set(tmp_path, name)
        assert pages.rows
        for row in pages.rows:
            assert row.spans.keys() <= pages.fields.keys()
            assert row.text.words
            cells += sum(len(each) for table in row.tables.values() for each in table)
            marked += sum(len(spans) for key, spans in row.spans.items() if "/" in key)
    assert marked > 0.9 * cells > 0
