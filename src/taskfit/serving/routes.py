"""The routes under /v1/tasks. Their docstrings are what `/docs` shows."""

from asyncio import wrap_future
from collections.abc import Sequence
from http import HTTPStatus

from fastapi import APIRouter, Response

from taskfit import limits
from taskfit.labelling.errors import Conflict, NotFound
from taskfit.serving.errors import HttpError, JsonResponse, attach
from taskfit.serving.fit_warnings import collect_warnings
from taskfit.serving.schemas import Definition, Predictions, TaskDescription, TaskList, Texts
from taskfit.serving.service import Service, zip_tasks
from taskfit.serving.sheets.download import wait_for_tasks
from taskfit.serving.sheets.workbench import Workbench
from taskfit.text.predictions import warning_messages


def build_task_routes(service: Service, workbench: Workbench) -> APIRouter:
    """Return the routes that list, use, fit and remove tasks."""
    routes = APIRouter(default_response_class=JsonResponse)

    def check_not_a_sheet(name: str) -> None:
        if name in workbench.names():
            raise Conflict(f"{name!r} is taught on the page. Delete it, or use another name.")

    @routes.get("", response_model_exclude_unset=True)
    async def list_tasks() -> TaskList:
        """`{"tasks": [...]}`, each with its `name`, its `kind` and its `labels` or `fields`."""
        return TaskList(tasks=[served.describe() for served in service.tasks.values()])

    @routes.get("/{name}", response_model_exclude_unset=True)
    async def describe_task(name: str) -> TaskDescription:
        """One entry of the list."""
        return service.find(name).describe()

    @routes.post("/{name}/predict", response_model=Predictions)
    async def predict(name: str, body: Texts) -> JsonResponse:
        """`{"predictions": [...]}`: for each text, `label` and `confidence`, or its fields.

        `warnings` is added where there are any, such as of texts that were too long to read whole.
        """
        task = service.find(name).task
        _check_characters(body.texts)
        rows = await wrap_future(service.predict(task, body.texts))
        predictions = list(map(task.spec.describe_predictions, rows))
        answer = Predictions(predictions=predictions, warnings=warning_messages(rows) or None)
        # Not pydantic's JSON, in which an amount would be a string.
        return JsonResponse(answer.model_dump(exclude_defaults=True))

    @routes.put("/{name}", response_model_exclude_unset=True)
    async def fit(name: str, body: Definition) -> TaskDescription:
        """Fits a task into the workspace, or replaces it. It answers once the task is stored.

        `warnings` is added where there are any, such as of values that were not learned.
        """
        service.check_changeable(name)
        check_not_a_sheet(name)

        def fit_and_store() -> TaskDescription:
            with collect_warnings() as warnings:
                task = service.fit(body)
            check_not_a_sheet(name)  # One may have been uploaded meanwhile.
            served = service.store(name, task, body)
            return served.describe(warnings=warnings) if warnings else served.describe()

        return (await wrap_future(service.queue_change(fit_and_store)))[0]

    @routes.delete("/{name}", status_code=HTTPStatus.NO_CONTENT)
    async def delete(name: str) -> None:
        """Removes a task from the workspace, with its examples and its sheet."""
        service.check_changeable(name)
        await wrap_future(service.queue_change(lambda: workbench.remove(name)))

    @routes.get("/{name}/examples", response_model=Definition)
    def examples(name: str) -> JsonResponse:
        """What the task was fitted from, in the form that PUT takes."""
        definition = service.read_definition(name)
        if definition is None:
            raise NotFound(f"The workspace holds no examples for {name!r}.")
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
