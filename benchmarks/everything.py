"""Every feature beside its fastest peer, or beside just reading its input.

Usage: python benchmarks/everything.py FOLDER [PART...], where the parts are those listed below.
It needs Linux, g++ and Armadillo, Java for Spark, and 4 GB in FOLDER.
"""

import warnings

from common import run_parts
from paths.calls import calls, chunks, options, processes, small
from paths.commands import features, scale, start
from paths.fields import dynamics, metrics, molecules, sparse
from paths.passes import disk, passes, spark
from paths.readers import embeddings, objects, readers, transforms
from paths.wide import avx2, wide

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(
        *(passes, spark, disk),
        *(calls, small, options, chunks, processes),
        *(wide, avx2),
        *(readers, objects, embeddings, transforms),
        *(sparse, dynamics, molecules, metrics),
        *(start, features, scale),
    )
