"""The files of PLUMED, Colvars and GROMACS, with their restarts."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from samples import BLOBS, TRUTH, read, read_table, read_zarr

from daskclust import GaussianMixture, InputError, KMeans, open_data
from daskclust.data import checkpoints
from daskclust.inputs import table

HEADERS = {
    "COLVAR": "#! FIELDS time a b\n",
    "x.xvg": '@ xaxis label "Time (ps)"\n@TYPE xy\n@ s0 legend "a"\n@ s1 legend "b"\n',
    "x.colvars.traj": "# step a b\n",
}


def frames(times):
    return "".join(f"{time:6g} {math.sin(time):.4f} {math.cos(3 * time):.4f}\n" for time in times)


def skipped_rows(data, **options):
    rows = open_data(data, **options).rows("error")
    return np.flatnonzero(np.asarray(rows.like_input(np.zeros(rows.n_rows, int))) < 0).tolist()


@pytest.mark.parametrize("name", HEADERS)
@pytest.mark.parametrize(
    ("runs", "superseded"),
    [
        ([range(30), range(20, 50)], range(20, 30)),
        ([range(30), range(29, 50)], [29]),
        ([range(30), range(30, 50)], []),
        ([range(20), range(10, 30), range(20, 40)], [*range(10, 20), *range(30, 40)]),
        ([range(30), range(20, 25), range(10, 40)], range(10, 35)),
        ([range(30), range(10, 15)], range(10, 15)),
        ([range(30), range(30), range(1, 20)], []),
        ([range(30), range(20), range(15, 30)], range(45, 50)),
        ([np.repeat(range(20), 2)], []),
        ([np.repeat(range(20), 3), np.repeat(range(15, 30), 3)], range(45, 60)),
        ([range(10), range(10), range(10, 20), range(10, 20)], []),
        ([range(15), range(9), range(15, 24), range(9, 30), range(24, 30)], []),
        ([np.round(0.8 * np.arange(100))], []),
        ([range(200), 200 + np.arange(50) // 5 * 5], []),
        ([[*range(10), *range(20, 30)], [*range(10, 20), *range(30, 40)]], []),
    ],
    ids=[
        *("restart", "one frame", "seamless", "two restarts", "nested", "unfinished"),
        *("replicas", "replica restarted", "walkers", "walkers restarted", "turns", "uneven turns"),
        *("rounded", "rounded later", "selections"),
    ],
)
def test_frames_that_a_restart_repeats_count_once(saved, monkeypatch, name, runs, superseded):
    monkeypatch.setattr(table, "PIECE_BYTES", 7 * 24)
    path = saved("".join(HEADERS[name] + frames(run) for run in runs), name)
    assert skipped_rows(path) == list(superseded)


@pytest.mark.parametrize(
    ("runs", "superseded"),
    [
        ([range(30), range(20, 50), range(49, 60)], [*range(20, 30), 59]),
        ([range(40, 60), range(30), range(20, 45)], [*range(40, 50), *range(70, 75)]),
        ([range(30), range(50)], []),
        ([range(30), range(10, 30)], []),
        ([range(30), range(20, 50), range(30), range(25, 40)], [*range(20, 30), *range(85, 90)]),
    ],
)
def test_a_restart_may_go_on_in_another_file(saved, runs, superseded):
    paths = [saved(HEADERS["COLVAR"] + frames(run), f"COLVAR.{n}") for n, run in enumerate(runs)]
    assert skipped_rows(paths) == superseded
    assert skipped_rows(paths, all_frames=True) == []


def test_a_run_says_which_frames_are_superseded(daskclust, saved, tmp_path):
    path = saved(HEADERS["COLVAR"] + frames([*range(30), *range(20, 50)]), "COLVAR")
    assert daskclust("kmeans", path, "-k", 2, "-o", "out").count("repeats 10 frames") == 1
    assert np.flatnonzero(read_zarr(tmp_path / "out/labels.zarr") < 0).tolist() == [*range(20, 30)]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert "repeats 10 frames" in summary["input"]["notes"][0]
    with checkpoints.kept_in(tmp_path / "checkpoints"):
        assert skipped_rows(path) == skipped_rows(path) == [*range(20, 30)]


@pytest.fixture
def restarted(tmp_path):
    """Three clusters. Rows 300 to 399 are superseded, and lie elsewhere than their class."""
    times = np.r_[:400, 300:600]
    rows = np.c_[times, BLOBS[times], TRUTH[times]]
    rows[300:400, 1:3] = 100
    np.savetxt(tmp_path / "COLVAR", rows, header="FIELDS time a b kind", comments="#! ")
    return tmp_path / "COLVAR"


def test_superseded_frames_are_in_no_comparison(daskclust, restarted):
    steps = "[{method: kmeans, n_clusters: 1}, {method: gmm, n_components: 3}]"
    Path("flow.yaml").write_text(f"input: {{path: COLVAR, truth: kind}}\nsteps: {steps}")
    daskclust("run", "flow.yaml", "-o", "out")
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["steps"]["gmm"]["truth"]["ari"] == 1
    assert np.sum(summary["steps"]["gmm"]["truth"]["counts"]) == 600
    assert summary["agreement"][0]["ari"] == 0


@pytest.mark.filterwarnings("ignore:.*restart")
@pytest.mark.parametrize("missing", ["error", "drop", "marginalize"])
def test_superseded_frames_have_no_probabilities(restarted, missing):
    model = GaussianMixture(3, missing=missing).fit(open_data(restarted, columns=["a", "b"]))
    for values in (model.predict_proba(restarted)[:, 0], model.score_samples(restarted)):
        assert np.flatnonzero(np.isnan(values.compute())).tolist() == [*range(300, 400)]


@pytest.mark.parametrize("n_counted", [600, 700])
def test_a_cut_counts_the_frames_that_its_fit_counted(daskclust, restarted, n_counted):
    options = ["--all-frames"] if n_counted == 700 else []
    daskclust("legclust", restarted, "--exclude", "kind", *options, "-o", "fit")
    summary = json.loads(Path("fit/summary.json").read_text())
    summary["origin"]["input"].pop("all_frames", None)  # a stored result need not say it
    Path("fit/summary.json").write_text(json.dumps(summary))
    daskclust("cut", "fit", "-k", 2, "-o", "out")
    clusters = read_table("out/clusters.csv")
    assert sum(int(row["size"]) for row in clusters) == n_counted
    assert sum(float(row["share"]) for row in clusters) == pytest.approx(1)


@pytest.mark.parametrize("option", ["weights", "log_weights"])
@pytest.mark.parametrize("weight", ["900", "nan"])
def test_the_weights_of_superseded_frames_do_not_count(saved, option, weight):
    rows = f"0 1 1\n1 1 1\n2 3 1\n3 50 {weight}\n3 7 1\n4 8 1\n"
    path = saved(f"#! FIELDS time a w\n{rows}", "COLVAR")
    with pytest.warns(UserWarning, match="Left out 'time'.* repeats 1 frame,") as caught:
        model = KMeans(1).fit(open_data(path, **{option: "w"}))
    assert len(caught) == 1
    np.testing.assert_allclose(model.cluster_centers_, [[4]])


@pytest.mark.parametrize(
    ("name", "later"),
    [
        ("COLVAR", "#! FIELDS time b a\n"),
        ("COLVAR", "#! FIELDS time a b\n#! SET min_a -pi\n"),
        ("x.xvg", '@ s0 legend "b"\n'),
        ("x.xvg", '@ xaxis label "Time (ns)"\n'),
        ("x.colvars.traj", "# step a c\n"),
    ],
)
def test_a_header_that_changes_after_a_restart_is_refused(saved, name, later):
    above = HEADERS[name] + frames(range(9)) + later
    with pytest.raises(InputError, match=f"line {len(above.splitlines())}: the header changes"):
        read(saved(above + frames(range(9, 20)), name))


@pytest.mark.parametrize("name", ["COLVAR", "x.colvars.traj"])
def test_a_column_that_a_restart_adds_is_refused(saved, name):
    wider = (HEADERS[name] + frames(range(3, 50))).replace("\n", " 1\n")
    with pytest.raises(InputError, match="line 5: the header changes"):
        read(saved(HEADERS[name] + frames(range(3)) + wider, name))


def test_files_with_different_periods_are_not_pooled(saved):
    paths = [
        saved(f"#! FIELDS time a b\n#! SET min_a 0\n#! SET max_a {end}\n0 1 2\n", f"COLVAR.{end}")
        for end in ("2pi", "360")
    ]
    with pytest.raises(InputError, match="'a' has another period"):
        read(paths)


@pytest.mark.parametrize("name", HEADERS)
def test_a_running_simulation_may_end_inside_a_number(saved, name):
    content = HEADERS[name] + frames(range(3))
    assert len(read(saved(content[:-1], name))) == 3
    with pytest.raises(InputError, match="cut short"):
        read(saved(content[:-2], name))


def test_colvars_vectors_become_columns(saved):
    header = "#  step  dist  com  fa_dist  E_harmonic1\n"
    rows = [f"{100 * at:12d}  {at}.5  ( 1.5 , -2e-01 , {at} ) 9 9\n" for at in range(4)]
    path = saved(header + "".join(rows[:2]) + header + "".join(rows[2:]), "out.dat")
    assert read(path).tolist() == [[at + 0.5, 1.5, -0.2, at] for at in range(4)]
    found = open_data(path).describe()
    assert found["columns"] == ["dist", "com_1", "com_2", "com_3"]
    assert found["left_out"] == {"time": ["step"], "bias": ["fa_dist", "E_harmonic1"]}


def test_the_fields_of_a_bias_are_left_out(saved):
    variables = ["d", "d_acc", "dist.min", "p.sss"]
    bias = ["r.bias", "r.force2", "mr.d_cntr", "mr.d_work", "mr.d_kappa", "o.bias", "o.deltaF"]
    path = saved(f"#! FIELDS time {' '.join(variables + bias)}\n0{' 1.5' * 11}\n", "COLVAR")
    assert open_data(path).describe()["columns"] == variables


@pytest.mark.parametrize(
    ("bound", "turns"),
    [("pi*2", 1), ("2*pi", 1), ("2pi", 1), ("+pi", 0.5), ("3*PI/2", 0.75), ("6.2831853", 1)],
)
def test_bounds_as_plumed_writes_them(saved, bound, turns):
    path = saved(f"#! FIELDS a\n#! SET min_a 0\n#! SET max_a {bound}\n1.5\n", "COLVAR")
    assert open_data(path).tables[0].columns[0].period == pytest.approx((0, turns * math.tau))


def test_a_bound_that_is_no_number_is_named(saved):
    with pytest.raises(InputError, match="the range 0 to tau"):
        read(saved("#! FIELDS a\n#! SET min_a 0\n#! SET max_a tau\n1.5\n", "COLVAR"))


@pytest.mark.parametrize(
    "header", ['@ title "Ramachandran Plot"\n@ xaxis label "Phi"\n@ yaxis label "Psi"\n', ""]
)
def test_a_ramachandran_plot_is_periodic_in_degrees(saved, header):
    rows = read(saved(f"{header}-90  179.999  ALA-2\n-90  -179.999  ALA-2\n", "rama.xvg"))
    assert rows.shape == (2, 4)
    np.testing.assert_allclose(rows[0], rows[1], atol=1e-4)
