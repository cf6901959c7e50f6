"""Molecules, from each kind of file."""

import gzip
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from field_files import SERIES, SMILES, library
from rdkit import Chem, DataStructs
from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator
from samples import ari, read, read_table, read_zarr

from daskclust import InputError, LEGClust, figures, open_data
from daskclust.inputs import molecules

MOLECULES = list(map(Chem.MolFromSmiles, SMILES))
MORGAN = GetMorganGenerator(2, fpSize=2048)
BITS = np.array([MORGAN.GetFingerprintAsNumPy(each) for each in MOLECULES])
SMI = "".join(f"{smiles} compound {number}\n" for number, smiles in enumerate(SMILES))
RECORDS = [
    f"c{number}{Chem.MolToMolBlock(each)}> <series>\ns{SERIES[number]}\n\n"
    f"> <pIC50>\n{SERIES[number] + 0.5}\n\n$$$$\n"
    for number, each in enumerate(MOLECULES)
]


@pytest.fixture(autouse=True)
def small_tasks(daskclust, monkeypatch):
    monkeypatch.setattr(molecules, "MOLECULES_IN_A_TASK", 7)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.smi", SMI.encode()),
        ("a.SMI", f"# made by hand\r\nSMILES\tName\r\n\r\n{SMI}".encode("utf-16")),
        ("a.smi.gz", gzip.compress("\n".join(SMILES).encode())),
        ("a.sdf", "".join(RECORDS).encode()),
        ("a.sdf.gz", gzip.compress("".join(RECORDS)[:-5].replace("\n", "\r\n").encode())),
    ],
    ids=range(5),
)
def test_files_of_structures_give_rdkits_fingerprints(name, content):
    Path(name).write_bytes(content)
    np.testing.assert_array_equal(read(name), BITS)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.csv", lambda table, name: table.to_csv(name)),
        ("a.csv", lambda table, name: table[["smiles"]].to_csv(name, index=False)),
        ("a.csv", lambda table, name: table.to_csv(name, sep=";", decimal=",", quoting=2)),
        ("a.smi.txt", lambda table, name: table[["smiles", "name"]].to_csv(name, sep="\t")),
        ("a.xlsx", lambda table, name: table[["name", "smiles"]].to_excel(name, index=False)),
        ("a.csv", lambda table, name: table.rename("#{}".format).to_csv(name, index_label="#")),
        ("a.csv", lambda table, name: table.rename("#{}".format).smiles.to_csv(name)),
        ("a.parquet", pd.DataFrame.to_parquet),
    ],
)
def test_so_do_tables(name, write):
    write(library(), name)
    np.testing.assert_array_equal(read(name, smiles="smiles"), BITS)


def test_and_dataframes():
    model = LEGClust().fit(open_data(library(), smiles="smiles"))
    assert ari(SERIES, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(library()[::-1]), model.labels_[::-1])
    np.testing.assert_array_equal(model.predict([library()[:9], library()[9:]]), model.labels_)
    with pytest.warns(UserWarning, match="Only one of the model and this input"):
        model.predict(np.packbits(BITS, axis=1))
    with pytest.raises(InputError, match="of a dataframe or a file"):
        read(library().smiles, smiles=0)


def test_only_rows_that_count_must_be_molecules():
    table = library().replace(SMILES[5], "C1CC")
    assert len(read(table, smiles="smiles", where="activity > 6")) == 98
    with pytest.raises(InputError, match=r"row 5 \(counting from 0\)"):
        read(table, smiles="smiles", where="activity < 6")


def test_a_ragged_line_is_named():
    Path("a.csv").write_text("smiles,name\nCC,a\nCO,b,c\nCN,d\n")
    with pytest.raises(InputError, match="line 3: it has 3 cells"):
        read("a.csv", smiles="smiles")


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.smi", f"smiles\n\n{SMI}C1CC open ring\nC\n", 150),
        ("a.smi", f"{SMI}NO_SMILES x\nC |$R1$| y", 148),
        ("a.smi", f"{SMI}\tCO\nC", 148),
        ("a.csv", "smiles,id\n# note\n\n" + ",x\n".join([*SMILES, "C1CC", "C", ""]), 151),
        ("a.csv", "id,smiles\nx," + "\nx,".join([*SMILES, "", "C\n"]), 149),
        (
            "a.sdf",
            "".join([*RECORDS, "broken\n$$$$\n", RECORDS[0]]),
            "".join(RECORDS).count("\n") + 1,
        ),
    ],
    ids=range(6),
)
def test_a_bad_molecule_is_an_error_with_its_line_or_is_dropped(daskclust, name, content, line):
    Path(name).write_text(content)
    command = ("legclust", name, *(["--smiles", "smiles"] if "csv" in name else []), "-o", "out")
    assert f"{name}, line {line}: RDKit cannot parse" in daskclust(*command, code=2)
    daskclust(*command, "--missing", "drop")
    labels = read_zarr("out/labels.zarr")
    assert np.flatnonzero(labels < 0).tolist() == [147]
    assert len(labels) == 149
    assert ari(SERIES, labels[:147]) == 1


@pytest.mark.draws
def test_each_cluster_gets_its_medoid_and_its_medians(daskclust):
    library()[:60].to_csv("a.csv"), library()[60:].to_csv("b.csv")
    daskclust("legclust", "a.csv", "b.csv", "--smiles", "smiles", "-o", "out")
    labels, prints = read_zarr("out/labels.zarr"), list(map(MORGAN.GetFingerprint, MOLECULES))
    clusters, medians = read_table("out/clusters.csv"), read_table("out/medians.csv")
    assert list(clusters[0])[-1] == "representative_smiles"
    for label in range(3):
        own = np.flatnonzero(labels == label)
        others = [prints[at] for at in own]
        sums = [sum(DataStructs.BulkTanimotoSimilarity(each, others)) for each in others]
        best = [Chem.CanonSmiles(SMILES[at]) for at in own[np.isclose(sums, max(sums))]]
        assert clusters[label]["representative_smiles"] in best
        assert medians[label] == {"cluster": str(label), "activity": str(5.5 + SERIES[own[0]])}
    assert len(figures("out")["structures"].axes[0].images) == 3
    assert "Representatives" in Path("out/report.html").read_text()


def test_fields_of_an_sd_file_are_columns_and_strangers_are_noise(daskclust):
    Path("a.sdf").write_text("".join(RECORDS))
    options = ("--truth", "series", "--where", "series != s0")
    assert "ARI 1.000" in daskclust("legclust", "a.sdf", *options, "-o", "out")
    first = {"row": "0", "cluster": "-1", "name": "c0", "series": "s0", "pIC50": "0.5"}
    assert read_table("out/labels.csv")[0] == first
    assert {each["pIC50"] for each in read_table("out/medians.csv")} == {"1.5", "2.5"}
    Path("new.smi").write_text(SMI)
    daskclust("predict", "out", "new.smi", "--noise", "-o", "new")
    np.testing.assert_array_equal(read_zarr("new/labels.zarr"), read_zarr("out/labels.zarr"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"smiles": "SMILES"}, "Did you mean 'smiles'"),
        ({"smiles": "activity"}, "holds no SMILES"),
        ({"smiles": "name"}, "parse none of 'name'"),
        ({"smiles": "smiles", "packed_bits": False}, "are bits"),
        ({"smiles": 1}, "--header or --no-header"),
        ({"smiles": "smiles", "columns": ["activity", "bits*"]}, "beside other columns"),
        ({"smiles": "smiles", "log1p": True}, "Bits take no logarithm"),
        ({"exclude": "activity"}, "--smiles"),
    ],
)
def test_what_does_not_fit_is_explained(options, message):
    library().to_csv("a.csv", index=False)
    with pytest.raises(InputError, match=message):
        read("a.csv", **options)


def test_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdkit.Chem", None)
    with pytest.raises(InputError, match=r"daskclust\[chem\]"):
        read(library(), smiles="smiles")
