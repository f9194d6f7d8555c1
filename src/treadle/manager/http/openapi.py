"""What the OpenAPI document needs beyond what Litestar reads from the routes, for it to be enough by itself."""

from typing import Any, Final

from treadle.model.api import ERRORS, MOST_INPUT_BYTES, PREFIX

_INTRODUCTION: Final = f"""\
Send `Authorization: Bearer TOKEN`, with a token from `treadle token create`. The manager's Unix socket needs none.

To run something, `POST /jobs`, then `POST /wait`, and read `GET /jobs/{{job}}/logs`.

Times are seconds since the epoch, durations are seconds, and memory is bytes. A field or a parameter that is not
described here is refused.

A stream (`application/x-ndjson`) is one JSON frame to a line, each with a `type`. It closes with `end` or `failure`;
one that stops without either was cut. Skip the `pulse` frames, which keep the connection alive.

An error has a `kind`: {", ".join(f"`{kind}` ({status})" for kind, (_, status) in ERRORS.items())}.
After `too_many` or `unavailable` nothing was done, and the request may be sent again later."""

_SIZE: Final = "Amounts by resource: `cpus`, `memory` in bytes, `gpus`, or another that nodes offer."
_FIELDS: Final = {
    "SubmitRequest": {
        "launch": "Needed, except for an unmanaged master or a dry run.",
        "key": "Any text of your own. A repeat with the same key gives the first job again, so it is safe to resend.",
        "values": "One for each task, to fill `{}` in the command. `spec.tasks` must be their number.",
        "hold": "It waits until it is released.",
    },
    "JobSpec": {
        "name": "Default: that of the program or script.",
        "queue": "Default: the one that the cluster's rules choose.",
        "size": f"Of each task. {_SIZE} What is left out comes from the queue.",
        "tasks": "How many copies run. Each has its number in TREADLE_TASK_INDEX.",
        "max_parallel": "The most tasks that run at once.",
        "gang": "All its tasks start together.",
        "priority": "Higher goes first.",
        "after": "The ids of jobs that must succeed first.",
        "after_any": "The ids of jobs that must end first, in any way.",
        "reservation": "Its id or name. It decides the queue.",
        "time_limit": "Seconds, for each task.",
        "retries": "How often a task that fails is run again.",
        "fail_fast": "The first task that fails for good ends the job.",
        "prefer": "Names of nodes or racks, as are `only` and `avoid`.",
        "require": "A node's attribute, and the values that will do, such as `A100|H100`.",
        "master": "Makes the command a master, which asks for tasks through the `/master` routes.",
    },
    "Launch": {
        "command": 'The program and its arguments. No shell reads them; for one, give `["/bin/sh", "-c", LINE]`.',
        "env": "Beside these, a task has only its account's basic variables, a short PATH and Treadle's own.",
        "cwd": "A folder on the node. Default: the user's home.",
        "stdin": "False: it is empty. True: feed it through `/jobs/{job}/stdin`. Otherwise also hold `attach` open.",
        "pty": "Gives it a terminal of these rows and columns.",
        "port": "Each run gets a free port in TREADLE_PORT.",
        "files": "Uploads, by their digests, to put in a folder where the task starts.",
        "array": "Such as `1-100:2`. Each task's number fills `{}` in the command.",
        "output": "A file on the node, in place of the log. For both streams, unless `error` is given.",
    },
    "JobInfo": {
        "exit_code": "Once it has ended. 128+N stands for the signal N.",
        "reason": "Why it ended as it did. Only for its owner and its administrators.",
        "size": f"Of each task. {_SIZE}",
        "running": "A count of tasks, as are `succeeded` and `failed`.",
        "waiting_on": "Why it, or some of its tasks, wait.",
        "address": "HOST:PORT of its first live run with a port.",
    },
    "JobPage": {"next": "Give it as `before` for the next page. Null on the last."},
    "RunPage": {"next": "Give it as `after` for the next page. Null on the last."},
    "JobChange": {"spec": "The fields of JobSpec that change. `size` is laid over the old size."},
    "Refusal": {
        "text": "The binding cause, with its numbers.",
        "until": "What would end the wait.",
        "setting": "The setting or option that would change it.",
        "ahead": "The job that is served first, if one is.",
    },
    "Estimate": {"start": "Null if it cannot be known, and `text` then says why."},
    "WaitRequest": {
        "jobs": "Ids or names.",
        "timeout": "Seconds, after which `end` comes with the jobs as they stand. That is no error.",
        "progress": "Also send a `progress` frame when they change.",
    },
    "End": {"jobs": "As they stand, in the order asked. After a timeout, some have not ended."},
    "Output": {
        "data": "Bytes in base64. A frame may end within a line or a character.",
        "offset": "Of `data` in that run's stream, so that a client that asks again can drop what it has.",
        "cut": "This many bytes of the stream are gone here, and `data` is a line that says so.",
    },
    "Input": {
        "data": f"At most {MOST_INPUT_BYTES} bytes, in base64.",
        "offset": "The place of `data` in the whole input. With it, a repeat is harmless.",
    },
}


def completed(document: dict[str, Any]) -> dict[str, Any]:
    document["info"]["description"] = _INTRODUCTION
    schemas = document["components"]["schemas"]
    schemas["ErrorBody"] = {
        "type": "object",
        "properties": {"kind": {"enum": list(ERRORS)}, "message": {"type": "string"}},
        "required": ["kind", "message"],
    }
    for name in ("Input", "Output"):
        schemas[name]["properties"]["data"] = {"type": "string", "contentEncoding": "base64"}
    row = [{"title": name, **field} for name, field in schemas["PastRun"]["properties"].items()]
    schemas["PastRun"] = {"type": "array", "prefixItems": row}  # Litestar does not know `array_like`.
    for name, fields in _FIELDS.items():
        for field, description in fields.items():
            schemas[name]["properties"][field]["description"] = description
    for operations in document["paths"].values():
        for operation in operations.values():
            _complete_operation(operation)
    upload = document["paths"][PREFIX + "/files/{digest}"]["put"]
    upload["requestBody"] = {
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
    }
    _merge_numbers(document)
    return document


def _complete_operation(operation: dict[str, Any]) -> None:
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}
    operation["responses"].pop("400", None)
    operation["responses"]["default"] = {"description": "An error, with its cause.", "content": content}
    if body := operation.get("requestBody"):
        body["required"] = {"type": "null"} not in body["content"]["application/json"]["schema"].get("oneOf", ())


def _merge_numbers(part: object) -> None:
    """Litestar writes `int | float` with `oneOf`, which no whole number passes, since it is both."""
    if isinstance(part, dict):
        if {"type": "integer"} in (choices := part.get("oneOf", ())) and {"type": "number"} in choices:
            choices.remove({"type": "integer"})
        part = list(part.values())
    for inner in part if isinstance(part, list) else ():
        _merge_numbers(inner)
