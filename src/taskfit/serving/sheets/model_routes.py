"""The routes that ask a sheet's models something more: a trial, passages, proposals, an LLM."""

from functools import partial
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field, NonNegativeInt

from taskfit import limits
from taskfit.errors import TaskfitError
from taskfit.labelling.upload import sample_starts
from taskfit.schema import Record
from taskfit.serving.sheets import views
from taskfit.serving.sheets.results import quote_labels
from taskfit.serving.sheets.rows import Search, find_passages, find_rows
from taskfit.serving.sheets.sent import Sent, reading
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.predictions import warning_messages

_CHARACTERS_FOR_CATEGORIES = 200_000
"""Some tens of seconds of reading: enough to find any category that is worth a name."""


class LlmWanted(Sent):
    """The most texts to send, for each of the sheet's tasks."""

    rows: Annotated[int, Field(ge=1, le=limits.LLM_ROWS)]


class CategoriesWanted(Record):
    """The number of categories is chosen from the texts unless it is given.

    With a `question` and a `label`, only that label's rows are read.
    """

    text_columns: Annotated[list[NonNegativeInt], Field(min_length=1)]
    count: Annotated[int, Field(ge=2, le=100)] | None = None
    question: str = ""
    label: str = ""


class Trial(Record):
    """A text that is not in the sheet."""

    text: Annotated[str, Field(max_length=limits.REQUEST_CHARACTERS)]


def add_model_routes(routes: APIRouter, workbench: Workbench) -> None:
    """Add the routes."""
    service = workbench.service

    @routes.post("/{name}/retry", status_code=HTTPStatus.NO_CONTENT)
    def retry(name: str) -> None:
        """Tries again a fit that failed."""
        workbench.open(name).retry()

    @routes.post("/{name}/try")
    def try_text(name: str, body: Trial) -> list[views.TriedTask]:
        """What each of the sheet's tasks says of a text, once it has learned every answer."""
        learner = workbench.open(name)
        learner.wait_until(lambda: not learner.trainer.is_fitting)
        with learner.sheet.lock:
            learner.sheet.require_plan()
            if learner.trainer.fitting_error is not None:
                raise TaskfitError(learner.trainer.fitting_error)
            fits = learner.trainer.ready_fits
        answers = []
        for fit in fits:
            assert fit.task is not None
            (predictions,) = service.predict(fit.task, [body.text]).result()
            tried = views.TriedTask(
                name=fit.request.part.name,
                read_only=False,
                prediction=fit.task.spec.describe_predictions(predictions),
                warnings=warning_messages([predictions]),
                **fit.task.spec.describe(),
            )
            answers.append(tried)
        return answers

    @routes.post("/{name}/categories")
    def propose_categories(name: str, body: CategoriesWanted) -> list[views.Proposal]:
        """Categories that a random sample of the rows falls into, with a typical text."""
        with reading(workbench, name) as learner:
            learner.sheet.upload.check_columns(body.text_columns)
            upload = learner.sheet.upload
            rows = upload.random_order
            if body.label:
                own = set(find_rows(learner, Search(question=body.question, label=body.label)))
                rows = [row for row in rows if row in own]
            texts = sample_starts(upload.texts(body.text_columns), rows, _CHARACTERS_FOR_CATEGORIES)
        find = partial(service.find_categories, texts, body.count)
        return [
            views.Proposal(
                name=category.name,
                description=category.description,
                share=category.size / len(texts),
                typical=texts[category.typical[0]],
            )
            for category in service.queue_change(find).result()[0]
        ]

    @routes.get("/{name}/passages")
    def show_passages(name: str, row: NonNegativeInt) -> views.Passages:
        """For each question with labels, where the text says what the model has answered."""
        return views.Passages(row=row, spans=find_passages(workbench.open(name), row))

    @routes.get("/{name}/quotes")
    def show_quotes(name: str, question: str) -> views.Quotes:
        return views.Quotes(quotes=quote_labels(workbench.open(name), question))

    @routes.post("/{name}/llm", status_code=HTTPStatus.NO_CONTENT)
    def ask_llm(name: str, body: LlmWanted) -> None:
        with reading(workbench, name, body) as learner:
            learner.sheet.require_plan()
            if service.llm is None:
                raise TaskfitError("This server has no LLM. Start it with --llm URL.")
            learner.llm.start(service.llm, body.rows)

    @routes.delete("/{name}/llm", status_code=HTTPStatus.NO_CONTENT)
    def stop_llm(name: str) -> None:
        workbench.open(name).llm.stop()
