"""The contract in ../drivers.ts, for the two Python programs."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace


def serve(**tasks):
    """A task is given the job and its values, and gives its count, seconds and total count."""
    for line in sys.stdin:
        job = SimpleNamespace(**json.loads(line))
        data, size = Path(job.valuesFile).read_bytes(), job.recordBytes
        values = [data[at : at + size] for at in range(0, len(data), size)]
        answer = zip(["count", "seconds", "totalCount"], tasks[job.task](job, values))
        print(json.dumps(dict(answer)), flush=True)
