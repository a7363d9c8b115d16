"""Turning the task.json of earlier formats into today's. The tensors keep their names."""

from typing import Any

from taskfit.text.names import RESULTS

Keys = dict[str, Any]

_LABELLING = ("other", "multi_label", "threshold", "abstain_below", "question", "ordered")
_HEADS = {
    "classifier": "pooled",
    "question": "attending",
    "spans": "tagging",
    "extractor": "writing",
}


def split_into_outputs(old: Keys) -> Keys:
    """Up to version 4, each kind of task had its own keys, and nested one for each choice."""
    keys = dict(old)
    task = {"columns": keys.pop("columns", {}), "fitted_with": keys.pop("fitted_with")}
    task["text_order"] = "stored"
    if "fields" not in keys:
        output, head = _split_labels(keys, RESULTS[0])
        return task | {"outputs": [output], "heads": [head]}
    if keys.get("free_text"):
        task["fitted_with"] = dict(task["fitted_with"], free_text=True)
    questions, fields = keys.pop("questions", {}), keys.pop("fields")
    spans = [field["name"] for field in fields if field["name"] not in questions]
    heads = [{"kind": _HEADS[keys.pop("task")], "outputs": spans, **keys}]
    outputs = []
    for field in fields:
        if field["name"] in spans:
            outputs.append({"kind": "field", **field})
            continue
        output, head = _split_labels(questions[field["name"]], field["name"])
        kept = {key: field[key] for key in ("choices", "examples")}
        outputs.append(output | kept | {"kind": "choices"})
        heads.append(head | {"prefix": f"question.{len(heads) - 1}."})
    return task | {"outputs": outputs, "heads": heads}


def _split_labels(old: Keys, name: str) -> tuple[Keys, Keys]:
    """Return the output and the head. Version 1 lacks the keys that are given a value here."""
    output = {"kind": "labels", "name": name, "clean": old.get("clean", False), "separator": ";"}
    output |= {
        key: old[key] for key in (*_LABELLING, "classes", "separator", "declared") if key in old
    }
    head = {
        "kind": _HEADS[old.get("task", "classifier")],
        "outputs": [name],
        "windows": old.get("windows", 1),
        "preprocessing": [old.get(key, False) for key in ("clean", "parses_html", "names_emoji")],
        "skips_empty": False,
    }
    kept = ("backbone", "adapter", "max_length", "hidden", "probes")
    return output, head | {key: old[key] for key in kept if key in old}


UPGRADES = {4: split_into_outputs}
