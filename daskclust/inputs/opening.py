"""`open_data`, and the manual of its options."""

from typing import Any

from daskclust.inputs.contents import Contents
from daskclust.inputs.dataset import Dataset
from daskclust.inputs.options import PreprocessOptions, Reading
from daskclust.validation import build


def open_data(data: Any, **options: Any) -> Dataset:
    """Choose an input's columns and preprocessing, for any method of an estimator.

    A model keeps both, and applies them to new data. No rows are read yet.

    Parameters
    ----------
    data : path, URL, pattern, array or dataframe of shape (n_samples, n_columns), or AnnData
        A list of paths or of arrays is joined by rows.
    **options
        The keys of a workflow's `input` and `preprocess`, which follow.

    Other Parameters
    ----------------
    columns, exclude : str, int or list
        The columns to use and to leave out: names, patterns such as "CD*", or positions from 0.
    where : str or list
        Conditions that a row must all meet, such as "CD45 > 100" or "group == treated". The other
        rows take no part, and get the label -1.
    within : str
        The same for the rows of some clusters of a stored result, as in "lineages:0,3".
    samples : path, dict or dataframe
        A sheet with a column `file`. Its other columns can be used in `where`.
    aliases : dict of str to str
        Other spellings of columns, and the names that they stand for.
    weights, log_weights : str or int
        The column that holds each row's weight, or its natural logarithm.
    bias : str or int
        Or that of a simulation's bias, V, which gives the weight exp(V / kT).
    temperature : float
        In kelvin.
    energy_unit : {"kJ/mol", "kcal/mol", "eV", "hartree"}, default="kJ/mol"
    truth : str or int
        A column of known classes, which is no feature.
    array : str
        Which array, variable, obsm entry, column of lists or sheet to read.
    feature_axis : int or str, default=-1
        Which axis of an array holds the features. Results have the shape of the other axes.
    delimiter : {",", ";", "|", "tab", "space"}
        Of a text file. It is found from the file unless it is given, as are the next four.
    decimal : {".", ","}
    encoding : str
    header : bool
        Whether a line names the columns.
    skip_rows : int
        Lines to ignore at the top.
    fcs : {"raw", "compensated", "transformed"}
        What has been done to FCS values already.
    topology : path
        The atoms of a trajectory, such as a PDB file.
    features : {"dihedrals", "distances", "positions"}, default="dihedrals"
        What is measured in each frame.
    select : str
        Of which atoms, in mdtraj's language. The default is "protein", or else "name CA".
    reference : list of float
        The x, y and z in nm of each chosen atom, on which positions are superposed. The default is
        the topology's, or else the first frame's.
    smiles : str or int
        The column of a table that holds molecules. Their Morgan fingerprints are the features.
    all_frames : bool, default=False
        Keep the frames of a simulation that a restart repeats.
    sparse_store : bool, default=False
        Read parts of a store that were never written as its fill value.
    packed_bits : bool
        Whether each value is a byte of eight bits, as from `numpy.packbits`. It must be given for
        an array of uint8 that looks like fingerprints.
    normalize : {"l2", "sum", "snv"}
        Scale each row to a length of 1, to the median of the sums, or to mean 0 and variance 1.
    log : str, int or list
        Columns to take the logarithm of.
    log1p : bool, default=False
        Take log(1 + x) of all columns that have no other transform.
    arcsinh : float or dict
        The cofactor of an arcsinh transform, or one for each of some columns.
    periodic, periodic_degrees : str, int or list
        Angles in radians and in degrees. Each becomes its cosine and its sine.
    top_variance : int
        Keep so many columns: those that vary most for their mean.
    standardize : bool, default=False
        Scale each column to mean 0 and variance 1.
    pca : int
        Keep so many principal components.
    tica, lag : int
        Or so many of the slowest components of time series, as rows so far apart show them.

    Returns
    -------
    Dataset

    Raises
    ------
    InputError
        If an option is unknown or its value is not valid.

    Examples
    --------
    >>> from daskclust import KMeans, open_data
    >>> wines = open_data("example:wine", exclude="cultivar", standardize=True, pca=2)
    >>> model = KMeans(3, random_state=0).fit(wines)
    >>> model.n_features_in_, model.cluster_centers_.shape
    (13, (3, 2))
    """
    preprocess = {key: options.pop(key) for key in PreprocessOptions.model_fields if key in options}
    return Dataset(Contents(data, build(Reading, options)), build(PreprocessOptions, preprocess))
