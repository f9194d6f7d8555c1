import sys
from pathlib import Path

if (flaw := Path(f"fail-once-{sys.argv[-1]}")).exists():
    flaw.unlink()
    sys.exit(3)
print("Fitted with", sys.argv[1:])
