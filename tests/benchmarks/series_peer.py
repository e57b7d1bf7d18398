"""Runs statsforecast on a job from standard input, in an environment that need not have dmql."""

import json
import sys
import time

import numpy as np
import pandas as pd
from statsforecast import StatsForecast, models


def main():
    job = json.load(sys.stdin)
    lengths = list(map(len, job["series"]))
    frame = pd.DataFrame(
        {
            "unique_id": np.repeat(np.arange(len(lengths)), lengths),
            "ds": np.concatenate([np.arange(length) for length in lengths]),
            "y": np.concatenate(job["series"]).astype(float),
        }
    )
    model = getattr(models, job["model"])(season_length=job["season"])
    StatsForecast([model], freq=1).forecast(df=frame[: lengths[0]], h=1)  # Warms it up.
    start = time.perf_counter()
    peer = StatsForecast([model], freq=1, n_jobs=job["cores"])
    found = peer.forecast(df=frame, h=job["horizon"], level=[95])
    seconds = time.perf_counter() - start
    band = [found[job["model"] + suffix].tolist() for suffix in ("", "-lo-95", "-hi-95")]
    json.dump({"seconds": seconds, "band": band}, sys.stdout)


if __name__ == "__main__":
    main()
