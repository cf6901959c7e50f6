"""Sparse counts, from each format, through normalisation and PCA."""

import gzip
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest
import scipy.io
from field_files import CELL_TYPES, COUNTS, GENES, cells
from samples import ari, read, read_zarr
from scipy import sparse
from sklearn.decomposition import PCA

from daskclust import InputError, KMeans, LEGClust, open_data, open_result
from daskclust.data import moments

RECIPE = {"normalize": "sum", "log1p": True, "top_variance": 300, "pca": 5}
OPTIONS = ("--normalize", "sum", "--log1p", "--top-variance", 300, "--pca", 5)


def save_tenx_hdf5():
    with h5py.File("x.h5", "w") as file:
        parts = {name: getattr(COUNTS, name) for name in ("data", "indices", "indptr")}
        parts |= {"shape": [600, 300], "barcodes": [f"c{n}" for n in range(300)]}
        parts |= {"features/id": GENES, "features/name": GENES}
        parts["features/feature_type"] = ["Gene Expression"] * 600
        file.create_group("matrix").update(parts)
    return "x.h5"


def save_tenx_folder(matrix=COUNTS.T):
    Path("tenx").mkdir()
    with gzip.open("tenx/matrix.mtx.gz", "wb") as file:
        scipy.io.mmwrite(file, matrix.astype(int))
    Path("tenx/barcodes.tsv").write_text("".join(f"c{n}\n" for n in range(300)))
    Path("tenx/features.tsv").write_text("".join(f"E{g}\t{g}\tGene Expression\n" for g in GENES))
    return "tenx"


def save_h5ad(matrix):
    cells(matrix).write_h5ad("x.h5ad")
    return "x.h5ad"


FORMS = {
    "SciPy": COUNTS.tocoo,
    "AnnData": cells,
    "by row": lambda: save_h5ad(COUNTS),
    "by column": lambda: save_h5ad(COUNTS.tocsc()),
    "10x HDF5": save_tenx_hdf5,
    "10x folder": save_tenx_folder,
    "10x folder, by gene": lambda: save_tenx_folder(COUNTS.T.tocsr()),
}


@pytest.mark.parametrize("form", FORMS)
def test_sparse_rows_give_what_dense_ones_do_and_are_never_filled(daskclust, form, monkeypatch):
    expected, data = read(COUNTS.toarray(), **RECIPE), open_data(FORMS[form](), **RECIPE)
    data.describe()
    monkeypatch.setattr("daskclust.data.sparse.DENSEST", 1)
    monkeypatch.setattr(sparse.csr_array, "toarray", None)
    rows = data.rows("error")
    np.testing.assert_allclose(
        np.vstack(rows.blocks(rows.plan(None)).compute()), expected, atol=1e-6
    )


@pytest.mark.parametrize("widest_exact", [2048, 10])
@pytest.mark.parametrize("standardize", [False, True])
def test_the_recipe_is_the_usual_one(standardize, widest_exact, monkeypatch):
    monkeypatch.setattr(moments, "WIDEST_EXACT", widest_exact)
    data = open_data(COUNTS, **RECIPE | {"pca": 2, "standardize": standardize})
    kept, totals = KMeans(3).fit(data).preprocessing_.kept, COUNTS.toarray().sum(1, dtype=float)
    logs = np.log1p(COUNTS.toarray() / totals[:, None] * np.median(totals))[:, kept]
    expected = PCA(2, svd_solver="full").fit_transform(
        logs / (logs.std(axis=0) if standardize else 1)
    )
    np.testing.assert_allclose(
        abs(data.to_dask()), abs(expected), atol=1e-4 if widest_exact > 10 else 0.02
    )
    assert set(kept) > set(range(30))


def test_kmeans_takes_sparse_rows():
    found, expected = (KMeans(3, random_state=0).fit(each) for each in (COUNTS, COUNTS.toarray()))
    np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_)


def test_counts_larger_than_memory_give_the_same_clusters(on_disk):
    model = LEGClust(bandwidth="global").fit(open_data(COUNTS, **RECIPE))
    assert ari(CELL_TYPES, np.asarray(model.labels_)) == 1


def test_a_missing_count_is_named_or_dropped():
    matrix = COUNTS.copy()
    matrix.data[matrix.indptr[250]] = np.nan
    with pytest.raises(InputError, match="Row 250"):
        read(matrix, **RECIPE)
    assert np.flatnonzero(np.isnan(read(matrix, "drop", **RECIPE)[:, 0])).tolist() == [250]


@pytest.mark.parametrize("options", [OPTIONS, OPTIONS[:-2], ("--array", "X_pca")])
def test_markers_are_genes_and_labels_go_into_a_copy(daskclust, options):
    data = cells()
    data.obsm["X_pca"] = read(COUNTS, **RECIPE)
    data.write_h5ad("x.h5ad")
    rest = ("-k", 2, "--where", "type != 1", "--obs-copy", "-o", "out")
    assert "Warning" not in daskclust("kmeans", "x.h5ad", *options, *rest)
    labels, markers = read_zarr("out/labels.zarr"), open_result("out").tables["markers"]
    assert ari(CELL_TYPES, labels) == 1
    top = markers.query(
        f"cluster == {labels[0]} and effect_size > 0 and column.str.startswith('g')"
    )
    assert set(top["column"][:10]) == set(GENES[:10])
    copy = anndata.read_h5ad("out/h5ad/x.h5ad")
    np.testing.assert_array_equal(copy.obs["cluster"].cat.codes, labels)
    daskclust("predict", "out", "x.h5ad", "--where", "type != 1", "-o", "again")
    np.testing.assert_array_equal(read_zarr("again/labels.zarr"), labels)


def test_raw_counts_get_the_right_advice(daskclust):
    printed = daskclust("kmeans", save_tenx_hdf5(), "-k", 3, "-o", "out")
    assert ("--normalize sum --log1p" in printed, "--standardize" in printed) == (True, False)


def test_a_cut_off_matrix_market_file_is_refused(daskclust):
    scipy.io.mmwrite("x.mtx", COUNTS)
    np.testing.assert_array_equal(read("x.mtx"), COUNTS.toarray())
    Path("x.mtx").write_text("".join(Path("x.mtx").read_text().splitlines(keepends=True)[:-3]))
    with pytest.raises(InputError, match="lacks 3 values"):
        read("x.mtx")


@pytest.mark.parametrize("offset", [0, 1e8])
def test_k_means_on_sparse_rows_is_that_on_dense_ones(offset):
    """The last centre starts without rows, and some rows weigh nothing."""
    rng = np.random.default_rng(0)
    dense = rng.random((300, 400)) * (rng.random((300, 400)) < 0.05)
    dense[:, 0] += offset
    start, weights = np.r_[dense[:4], dense[:1] + 9], np.arange(300) % 3
    found, expected = (
        KMeans(5, init=start).fit(each, sample_weight=weights)
        for each in (sparse.csr_array(dense), dense)
    )
    np.testing.assert_allclose(found.score(sparse.csr_array(dense)), found.score(dense))
    np.testing.assert_array_equal(found.labels_, found.predict(dense))
    if not offset:
        np.testing.assert_allclose(found.cluster_centers_, expected.cluster_centers_, atol=1e-12)
        np.testing.assert_allclose(found.inertia_, expected.inertia_)
