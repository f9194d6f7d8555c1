"""Makes an Executor's calls, one after another, as a task. It travels as text, so a node needs only cloudpickle.

The argument is the SHA-256 of a key, which comes first on standard input. Calls follow it, and each outcome goes to
standard output after that hash. Both are sealed: see `seal`. An empty outcome says that the task waited in vain.

A call is three pickles in a row: the initializer, which only a task's first call has; its surroundings; and itself. An
outcome is the size of a traceback, that traceback if the call raised, and the pickled result or exception.

A first byte of output asks for the key. The imports come after it, while the first call is on its way.
"""

import os
import sys
from io import BytesIO

KEY_BYTES = 32
SIZE_BYTES = 8
SEAL_BYTES = SIZE_BYTES + 32
INPUT_PATIENCE = 900  # The submitter may have vanished with its machine.
NEXT_CALL_PATIENCE = 3  # It may be stopped, or have lost our outcome.
PIPE_BYTES = 256 << 10  # A piece of input. With more, 64 workers would use up a user's allowance; see pipe(7).
NOT_OURS = "This task's input is not from the Executor that submitted it."


def seal(key: bytes, previous: bytes, *parts: bytes | memoryview) -> bytes:
    """The message's size and signature. It covers the previous seal, so that nothing can be replayed or left out."""
    import hmac

    signature = hmac.new(key, previous, "sha256")
    for part in parts:
        signature.update(part)
    return sum(map(len, parts)).to_bytes(SIZE_BYTES, "big") + signature.digest()


def main() -> None:
    calls, results = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a call prints must not mix with its result.
    os.write(results.fileno(), b"\n")
    from hashlib import sha256
    from hmac import compare_digest
    from select import select

    key, mark = receive(calls, KEY_BYTES).getvalue(), bytes.fromhex(sys.argv.pop())
    if key and sha256(key).digest() != mark:  # Administrators can feed a job's input too.
        sys.exit(NOT_OURS)
    bytes(4 << 20)  # See `treadle.model.heap`.
    initialized: list[dict[str, object]] = []
    own_paths, last, raised = sys.path[:], b"", False
    while key:
        if not select([calls], [], [], NEXT_CALL_PATIENCE if last else INPUT_PATIENCE)[0]:
            results.write(mark + seal(key, last, b""))
            break
        if not (head := receive(calls, SEAL_BYTES).getvalue()):
            break
        request = receive(calls, int.from_bytes(head[:SIZE_BYTES], "big"))
        if not compare_digest(head, seal(key, last, request.getvalue())):
            sys.exit(NOT_OURS)
        story, outcome = make_call(request, own_paths, initialized)
        told, raised = len(story).to_bytes(SIZE_BYTES, "big") + story, bool(story)
        last = seal(key, head, told, outcome)
        make_room(results.fileno(), len(outcome))
        results.writelines([mark, last, told, outcome])
        results.flush()
        del outcome
    results.close()
    sys.exit(int(raised))


def make_room(pipe: int, size: int) -> None:
    if size > PIPE_BYTES and sys.platform == "linux":
        import fcntl

        try:  # noqa: SIM105  # contextlib takes long to import.
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
        except OSError:
            pass


def receive(pipe: int, size: int) -> BytesIO:
    from select import select

    make_room(pipe, size)
    data = BytesIO()
    while data.tell() < size and select([pipe], [], [], INPUT_PATIENCE)[0]:
        if not data.write(os.read(pipe, min(size - data.tell(), PIPE_BYTES))):
            break
    data.seek(0)
    return data


def make_call(request: BytesIO, own_paths: list[str], initialized: list[dict[str, object]]) -> tuple[bytes, bytes]:
    """The traceback, if it raised, and the outcome. The request is closed, to leave the memory to the call.

    Functions that travel by value get fresh globals in each pickle. `initialized` has the initializer's, which
    are laid over a call's. An anchor is a function that has the same globals as the initializer.
    """
    from _pickle import load, loads  # All that `pickle` adds to these is the time to import `re` and `enum`.

    setup, (version, folder, first_paths, last_paths) = load(request), load(request)
    if version != (ours := "{}.{}".format(*sys.version_info)):  # Bytecode of another version can do anything.
        sys.exit(f"The call is from Python {version}, but {sys.executable} is {ours}. Name another with python=.")
    sys.path[:] = [*first_paths, *own_paths, *last_paths]
    os.environ["PWD"] = folder if os.access(folder, os.X_OK) else "/"
    os.chdir(os.environ["PWD"])
    if setup:
        initializer, arguments, anchor = loads(setup)  # What it raises ends the task, with a traceback.
        initializer(*arguments)
        initialized.append(anchor.__globals__)
    try:
        function, arguments, keywords, anchor = load(request)
        request.close()
        for kept in initialized:
            anchor.__globals__.update(kept)
        result = function(*arguments, **keywords)
        for kept in initialized:
            kept.update({name: anchor.__globals__[name] for name in kept.keys() & anchor.__globals__.keys()})
        return b"", pickled(result)
    except BaseException as error:
        import traceback

        story = "".join(traceback.format_exception(error)).encode(errors="backslashreplace")
        try:
            return story, pickled(error)
        except Exception:
            return story, b""


def pickled(value: object) -> bytes:
    from _pickle import dumps

    if "cloudpickle" not in sys.modules:  # Then nothing came by value that would have to go back so.
        try:
            return dumps(value)
        except Exception:
            pass
    import cloudpickle

    return bytes(cloudpickle.dumps(value))


if __name__ == "__main__":
    main()
