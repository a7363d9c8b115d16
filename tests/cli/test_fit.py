def test_help_lists_the_flags_under_headings(cli):
    text = cli("fit", "--help").out
    assert text.index("\nLabels:") < text.index("  --other") < text.index("\nFields:")
    assert text.index("\nModel:") < text.index("  --steps") < text.index("\nMachine:")


def test_ids_as_labels_get_a_warning_and_a_short_summary(cli, backbone, tmp_path):
    rows = [f"T-{number},cat {number}" for number in range(130)]
    (tmp_path / "rows.csv").write_text("\n".join(["id,text", *rows]))
    flags = ["--label-column", "id", "--backbone", backbone, "--steps", 0]
    outcome = cli("fit", tmp_path / "rows.csv", *flags, "-o", tmp_path / "task")
    assert "ids" in outcome.err
    assert "and 30 more labels" in outcome.out
