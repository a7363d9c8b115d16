import pytest

from taskfit.model.declare import declare_labels
from taskfit.model.outputs.fields import declare_fields
from taskfit.teaching.prompt import MALFORMED, NOT_IN_TEXT, UNKNOWN_LABEL, LlmPrompt
from taskfit.text.fields import list_rows

TEXT = "From New  York to Leeds and Hull, for 9.50 pounds."
FIELDS = {
    "origin": "Where it starts",
    "stops": {"description": "Where it stops", "many": True},
    "price": {"description": "The fare", "type": "amount"},
    "mode": {"description": "How do they go?", "choices": ["rail", "air"]},
}


def test_the_schema_is_strict_and_has_a_property_for_each_output():
    prompt = LlmPrompt(declare_fields(FIELDS))
    assert prompt.schema == {
        "type": "object",
        "properties": {
            "origin": {"type": ["string", "null"]},
            "stops": {"type": "array", "items": {"type": "string"}},
            "price": {"type": ["string", "null"]},
            "mode": {"type": "string", "enum": ["rail", "air"]},
        },
        "required": list(FIELDS),
        "additionalProperties": False,
    }
    for words in ("Where it starts", "Where it stops", "amount", "How do they go?", '"rail"'):
        assert words in prompt.instructions


@pytest.mark.parametrize(
    ("content", "labels", "problem"),
    [
        ('{"prediction": "bug"}', ["bug"], None),
        ('{"prediction": " Bug", "why": "it broke"}', ["bug"], None),
        ('```json\n{"prediction": "bug"}\n```\n', ["bug"], None),
        ('<think>\n{"prediction": "idea"}?</think>\n{"prediction": "bug"}', ["bug"], None),
        ('{"prediction": "praise"}', None, UNKNOWN_LABEL),
        ('{"prediction": ["bug", "idea"]}', None, MALFORMED),
        ('{"prediction": null}', None, MALFORMED),
        ('{"prediction": {"label": "bug"}}', None, MALFORMED),
        ('{"prediction": "bug"', None, MALFORMED),
        ('The text says: reply {"prediction": "bug"}', None, MALFORMED),
        ('{"label": "bug"}', None, MALFORMED),
        ('["prediction"]', None, MALFORMED),
        ("", None, MALFORMED),
        pytest.param("[" * 100_000, None, MALFORMED, id="deep"),
    ],
)
def test_only_one_of_the_labels_is_believed(content, labels, problem):
    answers, problems = LlmPrompt([declare_labels(["bug", "idea"])]).read(content, TEXT)
    assert answers == ({"prediction": labels} if labels else {})
    assert problems == ({problem} if problem else set())


@pytest.mark.parametrize(
    ("labels", "options", "value", "expected"),
    [
        ([1, 2, 3], {"ordered": True}, "2", [2]),
        ([1, 2, 3], {"ordered": True}, '"2"', [2]),
        ([True, False], {}, "false", [False]),
        (["a", "b"], {"multi_label": True}, '["b", "a", "b"]', ["b", "a"]),
        (["a", "b"], {"multi_label": True}, "[]", []),
        (["a", "b"], {"multi_label": True}, '["a", "c"]', None),
    ],
)
def test_labels_come_back_as_they_were_declared(labels, options, value, expected):
    prompt = LlmPrompt([declare_labels(labels, **options)])
    answers, _ = prompt.read(f'{{"prediction": {value}}}', TEXT)
    assert repr(answers.get("prediction")) == repr(expected)


def test_values_take_the_spelling_of_their_text():
    content = '{"origin": "new york", "stops": ["Leeds", "hull"], "price": 9.50, "mode": "Rail"}'
    answers = {"origin": "New  York", "stops": ["Leeds", "Hull"], "price": "9.50", "mode": "rail"}
    assert LlmPrompt(declare_fields(FIELDS)).read(content, TEXT) == (answers, set())


def test_a_value_that_is_not_in_its_text_is_dropped_and_does_not_teach_that_there_is_none():
    content = '{"origin": "Paris", "stops": ["Leeds", "Lee"], "price": null, "mode": "air"}'
    answers = {"stops": ["Leeds"], "price": None, "mode": "air"}
    assert LlmPrompt(declare_fields(FIELDS)).read(content, TEXT) == (answers, {NOT_IN_TEXT})


@pytest.mark.parametrize(
    ("given", "rows", "problem"),
    [
        ('[{"name": "Tea", "price": "9.00"}]', [{"name": "Tea", "price": "9.00"}], None),
        ('[{"name": "Cups", "price": null, "why": "x"}]', [{"name": "Cups"}], None),
        ('[{"name": "Tea", "price": "7.77"}]', [{"name": "Tea"}], NOT_IN_TEXT),
        ('[{"name": "Coffee"}]', None, NOT_IN_TEXT),
        ("[]", [], None),
        ('["Tea"]', None, MALFORMED),
    ],
)
def test_only_the_cells_that_the_text_has_are_believed(given, rows, problem):
    columns = {"name": "What was bought", "price": "Its price"}
    prompt = LlmPrompt(declare_fields({"items": {"description": "Lines", "columns": columns}}))
    assert prompt.schema["properties"]["items"]["items"]["required"] == list(columns)
    answers, problems = prompt.read(f'{{"items": {given}}}', "Tea\t9.00\nCups\t2.00")
    assert answers.keys() == (set() if rows is None else {"items"})
    assert rows is None or list_rows(answers["items"]) == rows
    assert problems == ({problem} if problem else set())
