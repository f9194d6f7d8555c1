"""Compiles messages.proto into the descriptor and the type stubs that ship beside it: `make protos`."""

import hashlib
import subprocess
import sys
import tempfile
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

FOLDER = Path(__file__).resolve().parent.parent / "src/treadle/hadoop"

with tempfile.TemporaryDirectory() as out:
    outputs = [f"--descriptor_set_out={out}/set", f"--pyi_out={out}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{FOLDER}", *outputs, "messages.proto"], check=True)
    descriptor = FileDescriptorSet.FromString(Path(out, "set").read_bytes()).file[0].SerializeToString()
    stubs = Path(out, "messages_pb2.pyi").read_text()

# A test compares this with both files, so neither can change alone.
digest = hashlib.sha256((FOLDER / "messages.proto").read_bytes() + descriptor).hexdigest()
(FOLDER / "messages.desc").write_bytes(descriptor)
(FOLDER / "messages.pyi").write_text(
    f"# Written by `make protos`: {digest}\n# mypy: disable-error-code=type-arg\n{stubs}"
)
