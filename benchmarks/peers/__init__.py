"""Seconds per EM pass of other programs. Most are the difference between a long and a short fit."""

import os
import subprocess
import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import best_time
from sklearn import mixture

_FOLDER = tempfile.TemporaryDirectory()


def per_pass(fit, short=1, long=3, repeats=2):
    seconds = [best_time(partial(fit, passes), repeats) for passes in (short, long)]
    return (seconds[1] - seconds[0]) / (long - short)


def scikit_learn(X, k, covariance_type, passes=3):
    """From a given start. Its last E-step counts as a whole pass, which favours it."""
    d = X.shape[1]
    precisions = np.ones((k, d)) if covariance_type == "diag" else np.tile(np.eye(d), (k, 1, 1))
    start = {"weights_init": np.full(k, 1 / k), "means_init": X[:k], "precisions_init": precisions}
    model = mixture.GaussianMixture(
        k, covariance_type=covariance_type, tol=0, max_iter=passes, **start
    )
    return best_time(partial(model.fit, X), 1) / (passes + 1)


@cache
def _armadillo_program():
    source, program = Path(__file__).with_name("armadillo_pass.cpp"), f"{_FOLDER.name}/pass"
    flags = ["-O3", "-march=native", "-fopenmp", "-DARMA_NO_DEBUG", "-larmadillo"]
    subprocess.run(["g++", source, "-o", program, *flags], check=True)
    return program


def armadillo(X, k, covariance_type):
    X.tofile(rows := f"{_FOLDER.name}/rows")
    command = [_armadillo_program(), rows, *map(str, (*X.shape, k)), covariance_type]
    return float(subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}))


def gmmx(X, k, covariance_type):
    """In float32, its default. The first of the repeats compiles."""
    from gmmx import EMFitter, GaussianMixtureModelJax  # noqa: PLC0415 - JAX starts threads

    X = X.astype("float32")
    start = GaussianMixtureModelJax.from_k_means(X[:5000], k, covariance_type=covariance_type)
    return per_pass(
        lambda n: EMFitter(tol=0, max_iter=n).fit(X, start).log_likelihood.block_until_ready()
    )


def spark(X, k):
    import pandas as pd  # noqa: PLC0415
    from pyspark.ml.clustering import GaussianMixture  # noqa: PLC0415
    from pyspark.ml.feature import VectorAssembler  # noqa: PLC0415
    from pyspark.sql import SparkSession  # noqa: PLC0415

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.memory": "4g",
        "spark.log.level": "ERROR",
    }
    with SparkSession.builder.master("local[*]").config(map=settings).getOrCreate() as session:
        pd.DataFrame(X).rename(columns=str).to_parquet(
            path := f"{_FOLDER.name}/x.parquet", row_group_size=len(X) // 8
        )
        table = session.read.parquet(path).repartition(os.cpu_count())
        rows = (
            VectorAssembler(inputCols=table.columns, outputCol="features").transform(table).cache()
        )
        return per_pass(lambda n: GaussianMixture(k=k, tol=0, maxIter=n).fit(rows), long=5)
