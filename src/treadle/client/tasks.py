"""A job's runs, with the value that each task was given."""

from treadle.client.transport import Transport, route
from treadle.model.api import MOST_PAGE, unescape_bytes
from treadle.model.tasks import TaskPage, TaskRun


def fetch_tasks(transport: Transport, job: int, state: str | None) -> list[TaskRun]:
    found: list[TaskRun] = []
    after = None
    while True:
        page = transport.call(
            "GET", route("jobs", job, "tasks", state=state, limit=MOST_PAGE // 5, after=after), TaskPage
        )
        found += [TaskRun(task.run, task.value and unescape_bytes(task.value)) for task in page.tasks]
        if (after := page.next) is None:
            return found
