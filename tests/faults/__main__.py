"""python -m tests.faults FIRST END plays those seeds, and prints what broke and what happened."""

import sys
import traceback
from collections import Counter

from tests.faults.world import play

seeds, seen, broken = range(*map(int, sys.argv[1:])), Counter(), 0
for seed in seeds:
    try:
        seen += play(seed)
    except Exception as error:
        broken += 1
        print(traceback.format_exc() if len(seeds) == 1 else f"Seed {seed}: {error!r}", flush=True)
print(f"{broken} of {len(seeds)} seeds broke a promise. The others had: {dict(seen.most_common())}")
sys.exit(bool(broken))
