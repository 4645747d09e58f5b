"""The runner of parallel jobs against joblib, on trivial jobs that share one large array."""

from functools import partial

import numpy as np
from _timing import call, median
from joblib import Parallel, delayed
from joblib.externals.loky import get_reusable_executor

from rplab.experiments.parallel import map_jobs

JOBS, MEGABYTES = 200, 20


def main() -> None:
    job = partial(lambda shared, index: int(shared[index]), np.ones(MEGABYTES * 10**6, np.uint8))

    def with_joblib() -> None:
        Parallel(n_jobs=2)(delayed(job)(index) for index in range(JOBS))
        get_reusable_executor().shutdown()

    ours = median(partial(call, lambda: map_jobs(job, range(JOBS), jobs=2))).wall
    theirs = median(partial(call, with_joblib)).wall
    print(f"{JOBS} jobs that share {MEGABYTES} MB: {ours:.2f} s, and {theirs:.2f} s with joblib")


if __name__ == "__main__":
    main()
