"""What a job is called when its submitter gives no name."""

import os
import re
from collections.abc import Sequence


def name_of_command(words: Sequence[str], program_is_file: bool = False) -> str:
    """The program's name, or that of the script or module that an interpreter is given."""
    if not words:
        return "job"
    program = words[0]
    if not program_is_file:  # It may be a line of shell, which other users must not read in the name.
        program = re.split(r"[\s=]", program.lstrip(), maxsplit=1)[0]
    name = os.path.basename(program)
    if re.fullmatch(r"(python|pypy)[\d.]*|(ba|da|z)?sh|perl|ruby|node|Rscript|julia", name):
        scripts = [word for word in words[1:3] if word not in ("-u", "-m")]
        name = os.path.basename(scripts[0]) if scripts and not scripts[0].startswith("-") else name
    name = re.sub(r"[^\w.+-]+", "_", name[:1000])[:100]
    return f"job-{name}" if name.isdecimal() or name in ("", "last") else name  # Those would read as other jobs.
