"""Makes one call of an Executor, as a task. It travels as text, so a node's Python needs only cloudpickle.

The arguments are the size and the SHA-256 of the call, which comes on standard input. Standard output gets a first
byte, which asks for the call, and at last the outcome, its size and its signature.

Imports are most of what a short call costs. They come after that byte, while the call is on its way.
"""

import os
import sys

INPUT_PATIENCE = 900
KEY_BYTES = 32


def main() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the call prints must not mix with its result.
    os.write(results.fileno(), b"\n")
    import hashlib
    import hmac
    from _pickle import dumps, loads  # All that `pickle` adds to these is the time to import `re` and `enum`.

    expected = sys.argv.pop()
    data = receive(int(sys.argv.pop()))
    if hashlib.sha256(data).hexdigest() != expected:  # Administrators can feed a job's input too.
        sys.exit("This task's input is not the call that it was submitted for.")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    key = bytes(data[:KEY_BYTES])
    version, folder, first_paths, last_paths, call = loads(memoryview(data)[KEY_BYTES:])
    del data
    if version != (ours := "{}.{}".format(*sys.version_info)):  # Bytecode of another version can do anything.
        sys.exit(f"The call is from Python {version}, but {sys.executable} is {ours}. Name another with python=.")
    sys.path[:] = [*first_paths, *sys.path, *last_paths]
    if os.access(folder, os.X_OK):
        os.chdir(folder)
        os.environ["PWD"] = folder
    story = None
    try:
        function, arguments, keywords = loads(call)
        del call
        outcome = dumps((pickled(function(*arguments, **keywords)), None))
    except BaseException as error:
        import traceback

        story = "".join(traceback.format_exception(error))
        try:
            outcome = dumps((pickled(error), story))
        except Exception:
            outcome = dumps((b"", story))
    with results:
        results.writelines([outcome, len(outcome).to_bytes(8, "big"), hmac.digest(key, outcome, "sha256")])
    sys.exit(0 if story is None else 1)


def receive(size: int) -> bytearray:
    """Gives up on a submitter that has vanished with its machine."""
    from select import select

    data = bytearray()
    while len(data) < size and select([0], [], [], INPUT_PATIENCE)[0] and (piece := os.read(0, 1 << 16)):
        data += piece
    return data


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
