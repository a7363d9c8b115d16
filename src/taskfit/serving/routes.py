"""The routes under /v1/tasks. Their docstrings are what `/docs` shows."""

from asyncio import wrap_future
from collections.abc import Sequence
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Response

from taskfit import limits
from taskfit.serving.errors import HttpError, JsonResponse, attach
from taskfit.serving.fit_warnings import collect_warnings
from taskfit.serving.schemas import Definition, Texts
from taskfit.serving.service import Service, zip_tasks
from taskfit.serving.sheets.download import wait_for_tasks
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.predictions import warning_messages


def build_task_routes(service: Service, workbench: Workbench) -> APIRouter:
    """Return the routes that list, use, fit and remove tasks."""
    routes = APIRouter()

    def check_not_a_sheet(name: str) -> None:
        if name in workbench.names():
            raise HttpError(
                HTTPStatus.CONFLICT,
                f"{name!r} is taught on the page. Delete it, or use another name.",
            )

    @routes.get("")
    async def list_tasks() -> JsonResponse:
        """`{"tasks": [...]}`, each with its `name`, its `kind` and its `labels` or `fields`."""
        return JsonResponse({"tasks": [served.describe() for served in service.tasks.values()]})

    @routes.get("/{name}")
    async def describe_task(name: str) -> JsonResponse:
        """One entry of the list."""
        return JsonResponse(service.find(name).describe())

    @routes.post("/{name}/predict")
    async def predict(name: str, body: Texts) -> JsonResponse:
        """`{"predictions": [...]}`: for each text, `label` and `confidence`, or its fields.

        `warnings` is added where there are any, such as of texts that were too long to read whole.
        """
        task = service.find(name).task
        _check_characters(body.texts)
        rows = await wrap_future(service.predict(task, body.texts))
        answer: dict[str, Any] = {"predictions": list(map(task.spec.describe_predictions, rows))}
        warnings = warning_messages(rows)
        if warnings:
            answer["warnings"] = warnings
        return JsonResponse(answer)

    @routes.put("/{name}")
    async def fit(name: str, body: Definition) -> JsonResponse:
        """Fits a task into the workspace, or replaces it. It answers once the task is stored.

        `warnings` is added where there are any, such as of values that were not learned.
        """
        service.check_changeable(name)
        check_not_a_sheet(name)

        def fit_and_store() -> dict[str, Any]:
            with collect_warnings() as warnings:
                task = service.fit(body)
            check_not_a_sheet(name)  # One may have been uploaded meanwhile.
            described = service.store(name, task, body).describe()
            return described | {"warnings": warnings} if warnings else described

        (answer,) = await wrap_future(service.queue_change(fit_and_store))
        return JsonResponse(answer)

    @routes.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def delete(name: str) -> None:
        """Removes a task from the workspace, with its examples and its sheet."""
        service.check_changeable(name)
        await wrap_future(service.queue_change(lambda: workbench.remove(name)))

    @routes.get("/{name}/examples")
    def examples(name: str) -> JsonResponse:
        """What the task was fitted from, in the form that PUT takes."""
        definition = service.read_definition(name)
        if definition is None:
            raise HttpError(HTTPStatus.NOT_FOUND, f"The workspace holds no examples for {name!r}.")
        return JsonResponse(definition.model_dump(mode="json"))

    @routes.get("/{name}/download")
    def download_task(name: str) -> Response:
        """The task's folder as a zip file. It holds no example. A sheet's waits for any fit."""
        if name in workbench.names() and workbench.open(name).sheet.plan.questions:
            wait_for_tasks(workbench.open(name))
        return attach(f"{name}.zip", zip_tasks({name: service.find(name).task}))

    return routes


def _check_characters(texts: Sequence[str]) -> None:
    characters = sum(map(len, texts))
    if characters > limits.REQUEST_CHARACTERS:
        raise HttpError(
            HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            f"The texts have {characters:,} characters, and the limit for one request is "
            f"{limits.REQUEST_CHARACTERS:,}. Send fewer at once.",
        )
