"""Makes one call of an Executor, as a task. It travels as text, so a node's Python needs only cloudpickle.

The arguments are the size and the SHA-256 of the call, which comes on standard input. Standard output gets a first
byte, which asks for the call, and at last the outcome, its size and its signature.
"""

import hashlib
import hmac
import os
import pickle
import signal
import sys

INPUT_PATIENCE = 900
KEY_BYTES = 32


def main() -> None:
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What the call prints must not mix with its result.
    os.write(results.fileno(), b"\n")
    import cloudpickle

    signal.alarm(INPUT_PATIENCE)
    data = sys.stdin.buffer.read(int(sys.argv[1]))
    signal.alarm(0)
    if hashlib.sha256(data).hexdigest() != sys.argv[2]:  # Administrators can feed a job's input too.
        sys.exit("This task's input is not the call that it was submitted for.")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    key = data[:KEY_BYTES]
    folder, sys.path[:0], call = pickle.loads(memoryview(data)[KEY_BYTES:])
    del data
    if os.access(folder, os.X_OK):
        os.chdir(folder)
        os.environ["PWD"] = folder
    story = None
    try:
        function, arguments, keywords = pickle.loads(call)
        del call
        outcome = pickle.dumps((cloudpickle.dumps(function(*arguments, **keywords)), None))
    except BaseException as error:
        import traceback

        story = "".join(traceback.format_exception(error))
        try:
            outcome = pickle.dumps((cloudpickle.dumps(error), story))
        except Exception:
            outcome = pickle.dumps((b"", story))
    with results:
        results.writelines([outcome, len(outcome).to_bytes(8, "big"), hmac.digest(key, outcome, "sha256")])
    sys.exit(0 if story is None else 1)


if __name__ == "__main__":
    main()
