"""Makes an Executor's calls, one after another, as a task. It travels as text, so a node needs only cloudpickle.

The argument is the SHA-256 of a key, which comes first on standard input. Calls follow it, and each outcome goes to
standard output after that hash. Both are sealed: see `seal`. An empty outcome says that the task waited in vain.

A first byte of output asks for the key. The imports come after it, while the first call is on its way.
"""

import os
import sys

KEY_BYTES = 32
SIZE_BYTES = 8
SEAL_BYTES = SIZE_BYTES + 32
INPUT_PATIENCE = 900  # The submitter may have vanished with its machine.
NEXT_CALL_PATIENCE = 3  # It may be stopped, or have lost our outcome.
NOT_OURS = "This task's input is not from the Executor that submitted it."


def seal(key: bytes, previous: bytes, message: bytes | memoryview) -> bytes:
    """The message's size and signature. It covers the previous seal, so that nothing can be replayed or left out."""
    import hmac

    signature = hmac.new(key, previous, "sha256")
    signature.update(message)
    return len(message).to_bytes(SIZE_BYTES, "big") + signature.digest()


def main() -> None:
    calls, results = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # What a call prints must not mix with its result.
    os.write(results.fileno(), b"\n")
    from hashlib import sha256
    from hmac import compare_digest
    from select import select

    key, mark = bytes(receive(calls, KEY_BYTES)), bytes.fromhex(sys.argv.pop())
    if key and sha256(key).digest() != mark:  # Administrators can feed a job's input too.
        sys.exit(NOT_OURS)
    own_paths, last, raised = sys.path[:], b"", False
    while key:
        if not select([calls], [], [], NEXT_CALL_PATIENCE if last else INPUT_PATIENCE)[0]:
            results.write(mark + seal(key, last, b""))
            break
        if not (head := bytes(receive(calls, SEAL_BYTES))):
            break
        request = receive(calls, int.from_bytes(head[:SIZE_BYTES], "big"))
        if not compare_digest(head, seal(key, last, memoryview(request))):
            sys.exit(NOT_OURS)
        outcome, raised = make_call(request, own_paths)
        last = seal(key, head, outcome)
        results.writelines([mark, last, outcome])
        results.flush()
        del outcome
    results.close()
    sys.exit(int(raised))


def receive(pipe: int, size: int) -> bytearray:
    from select import select

    data = bytearray()
    while len(data) < size and select([pipe], [], [], INPUT_PATIENCE)[0]:
        if not (piece := os.read(pipe, min(size - len(data), 1 << 16))):
            break
        data += piece
    return data


def make_call(request: bytearray, own_paths: list[str]) -> tuple[bytes, bool]:
    """The outcome, and whether it is an exception. The request is emptied, to leave the memory to the call."""
    from _pickle import dumps, loads  # All that `pickle` adds to these is the time to import `re` and `enum`.

    version, folder, first_paths, last_paths, call = loads(request)
    request.clear()
    if version != (ours := "{}.{}".format(*sys.version_info)):  # Bytecode of another version can do anything.
        sys.exit(f"The call is from Python {version}, but {sys.executable} is {ours}. Name another with python=.")
    sys.path[:] = [*first_paths, *own_paths, *last_paths]
    os.environ["PWD"] = folder if os.access(folder, os.X_OK) else "/"
    os.chdir(os.environ["PWD"])
    try:
        function, arguments, keywords = loads(call)
        del call
        return dumps((pickled(function(*arguments, **keywords)), None)), False
    except BaseException as error:
        import traceback

        story = "".join(traceback.format_exception(error))
        try:
            return dumps((pickled(error), story)), True
        except Exception:
            return dumps((b"", story)), True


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
