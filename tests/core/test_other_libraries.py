import subprocess
import sys

import einops
import numpy as np
import pandas as pd
import pytest
import scipy.fft
import scipy.integrate
import scipy.interpolate
import scipy.linalg
import scipy.ndimage
import scipy.optimize
import scipy.signal
import scipy.sparse
import scipy.spatial
import scipy.special
import scipy.stats
import skimage
import torch
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import ndviz as nv

X = np.array([[2.0, 1.0], [1.0, 3.0], [0.0, 5.0]])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float8_e5m2", "M8[s]", object, "T"])
def test_np_asarray_shares_memory_and_keeps_the_dtype(dtype):
    x = np.zeros((2, 3), dtype).T
    x.flags.writeable = False
    out = np.asarray(nv.asarray(x), copy=False)
    assert np.shares_memory(out, x)
    assert (out.dtype, out.strides, out.flags.writeable) == (x.dtype, x.strides, False)
    assert not np.shares_memory(np.array(nv.asarray(x)), x)


def test_dlpack_shares_memory():
    assert np.shares_memory(np.from_dlpack(nv.asarray(X)), X)


def test_scipy():
    a = nv.array(X)
    assert np.array_equal(scipy.linalg.pinv(a), scipy.linalg.pinv(X))
    assert np.array_equal(scipy.ndimage.sobel(a), scipy.ndimage.sobel(X))
    assert np.array_equal(a @ scipy.sparse.csr_array(X.T), X @ X.T)


def test_pandas():
    a = nv.array(X)
    assert pd.DataFrame(a).equals(pd.DataFrame(X))
    assert pd.DataFrame({"x": a[:, 0]}).equals(pd.DataFrame({"x": X[:, 0]}))
    assert (a[0] + pd.Series(a[1])).equals(pd.Series(X[0] + X[1]))


def test_scikit_learn():
    a = nv.array(X)
    assert np.allclose(LinearRegression().fit(a, a.sum(1)).predict(a), X.sum(1))


def test_matplotlib_draws_the_same_pixels():
    def drawn(x):
        canvas = FigureCanvasAgg(Figure(figsize=(1, 1)))
        axes = canvas.figure.subplots()
        axes.imshow(x)
        axes.plot(x[:, 0], x[:, 1])
        axes.scatter(x[0], x[1])
        canvas.draw()
        return bytes(canvas.buffer_rgba())

    assert drawn(nv.array(X)) == drawn(X)


def test_pillow():
    assert np.array_equal(Image.fromarray(nv.array(X, "uint8").T), X.T)


@pytest.mark.parametrize(
    "use",
    [
        lambda x: einops.rearrange(x, "a b -> (b a) 1"),
        lambda x: einops.rearrange([x, x], "n a b -> a (n b)"),
        lambda x: einops.reduce(x, "a b -> b", "mean"),
        lambda x: einops.repeat(x, "a b -> a b 2"),
        lambda x: einops.einsum(x, x, "a b, c b -> a c"),
        lambda x: einops.pack([x, x], "a *")[0],
    ],
)
def test_einops(use):
    result = use(nv.array(X))
    assert type(result) is nv.NDArray
    assert isinstance(einops.asnumpy(result), np.ndarray)
    assert np.array_equal(result, use(X))


@pytest.mark.parametrize(
    "start",
    [
        "import einops, ndviz; a = ndviz.ones((2, 3))",
        "import ndviz, einops; a = ndviz.ones((2, 3))",
        "import ndviz; a = ndviz.ones((2, 3)); assert 'einops' not in sys.modules; import einops",
    ],
)
@pytest.mark.slow
def test_einops_may_be_imported_at_any_time(start):
    check = "gc.collect(); assert einops.rearrange(a, 'y x -> x y').shape == (3, 2)"
    subprocess.run([sys.executable, "-c", f"import gc, sys; {start}; {check}"], check=True)


def test_a_tensor_is_copied_without_a_warning():
    tensor = torch.ones(2)
    copy = nv.array(tensor)
    tensor[0] = 5
    assert copy.tolist() == [1, 1] and copy.dtype == np.float32


TABLE = np.random.default_rng(0).random((12, 4))
IMAGE = np.random.default_rng(1).random((16, 16))


def in_place(change):
    def call(x):
        change(x)
        return x

    return call


def drawn_by(method, *args_of, **options):
    def call(x):
        canvas = FigureCanvasAgg(Figure(figsize=(1.5, 1.5)))
        getattr(canvas.figure.subplots(), method)(
            *(arg(x) for arg in args_of or [whole]), **options
        )
        canvas.draw()
        return np.array(canvas.buffer_rgba())

    return call


def whole(x):
    return x


def column(number):
    return lambda x: x[:, number]


def rng():
    return np.random.default_rng(5)


ON_A_TABLE = {
    "shuffle": in_place(lambda x: rng().shuffle(x)),
    "legacy shuffle": in_place(lambda x: np.random.RandomState(5).shuffle(x)),
    "permutation": lambda x: rng().permutation(x),
    "permuted": lambda x: rng().permuted(x, axis=1),
    "choice": lambda x: rng().choice(x, 3),
    "normal": lambda x: rng().normal(x, x),
    "boxplot": drawn_by("boxplot"),
    "hist": drawn_by("hist"),
    "violinplot": drawn_by("violinplot"),
    "plot": drawn_by("plot"),
    "bar": drawn_by("bar", column(0), column(1)),
    "scatter": drawn_by("scatter", column(0), column(1), column(2)),
    "errorbar": drawn_by("errorbar", column(0), column(1), column(2)),
    "fill_between": drawn_by("fill_between", column(0), column(1)),
    "hist2d": drawn_by("hist2d", column(0), column(1)),
    "pie": drawn_by("pie", column(0)),
    "zscore": scipy.stats.zscore,
    "ttest": lambda x: scipy.stats.ttest_ind(x[:6], x[6:]).pvalue,
    "spearmanr": lambda x: scipy.stats.spearmanr(x).statistic,
    "rankdata": lambda x: scipy.stats.rankdata(x, axis=0),
    "softmax": lambda x: scipy.special.softmax(x, 1),
    "logsumexp": lambda x: scipy.special.logsumexp(x, 0),
    "cdist": lambda x: scipy.spatial.distance.cdist(x, x),
    "svd": lambda x: scipy.linalg.svd(x)[1],
    "lstsq": lambda x: scipy.linalg.lstsq(x, x[:, 0])[0],
    "detrend": lambda x: scipy.signal.detrend(x, axis=0),
    "welch": lambda x: scipy.signal.welch(x, axis=0, nperseg=4)[1],
    "spline": lambda x: scipy.interpolate.CubicSpline(np.arange(12), x)(2.5),
    "trapezoid": lambda x: scipy.integrate.trapezoid(x, axis=0),
    "minimize": lambda x: scipy.optimize.minimize(lambda p: ((p - x) ** 2).sum(), x[0]).x,
    "csr": lambda x: scipy.sparse.csr_array(x).toarray(),
    "scaler": lambda x: StandardScaler().fit_transform(x),
    "pca": lambda x: PCA(2).fit_transform(x),
    "split": lambda x: train_test_split(x, random_state=0)[0],
    "tree": lambda x: DecisionTreeClassifier(random_state=0).fit(x, x[:, 0] > 0.5).predict(x),
    "r2": lambda x: r2_score(x[:, 0], x[:, 1]),
    "describe": lambda x: pd.DataFrame(x).describe().to_numpy(),
    "corr": lambda x: pd.DataFrame(x).corr().to_numpy(),
    "frame arithmetic": lambda x: (pd.DataFrame(x) - pd.DataFrame(x).mean()).T.to_numpy(),
    "series": lambda x: pd.Series(x[:, 0]).sort_values().rolling(2).mean().to_numpy(),
    "groupby": lambda x: pd.DataFrame(x).groupby(x[:, 0] > 0.5).mean().to_numpy(),
    "masked": lambda x: np.ma.masked_greater(x, 0.5).mean(0).filled(0),
    "as_tensor": lambda x: torch.as_tensor(x).T.numpy(),
}
ON_AN_IMAGE = {
    "imshow": drawn_by("imshow"),
    "pcolormesh": drawn_by("pcolormesh"),
    "contourf": drawn_by("contourf"),
    "quiver": drawn_by("quiver", whole, whole),
    "fromarray": lambda x: np.asarray(Image.fromarray((x * 255).astype("uint8"))),
    "gaussian_filter": lambda x: scipy.ndimage.gaussian_filter(x, 1),
    "rotate": lambda x: scipy.ndimage.rotate(x, 30),
    "convolve2d": lambda x: scipy.signal.convolve2d(x, x[:3, :3]),
    "fft2": scipy.fft.fft2,
    "sobel": skimage.filters.sobel,
    "otsu": skimage.filters.threshold_otsu,
    "resize": lambda x: skimage.transform.resize(x, (5, 7)),
    "equalize": skimage.exposure.equalize_hist,
    "label": lambda x: skimage.measure.label(x > 0.6),
    "gray2rgb": skimage.color.gray2rgb,
    "canny": skimage.feature.canny,
}


def delayed_copy(values):
    return nv.empty(values.shape, delay_alloc=True).set(values)


@pytest.mark.parametrize("name", [*ON_A_TABLE, *ON_AN_IMAGE])
@pytest.mark.parametrize(
    "make", [nv.array, lambda x: nv.array(x, names=("y", "x"))], ids=["unnamed", "named"]
)
def test_a_library_gives_the_same_result_as_for_numpy(name, make):
    call = (ON_A_TABLE | ON_AN_IMAGE)[name]
    values = TABLE if name in ON_A_TABLE else IMAGE
    actual = np.asarray(call(make(values)))
    # SciPy chooses the order of some sums by the array's type.
    np.testing.assert_allclose(actual, call(values.copy()), rtol=1e-14, strict=True)


@pytest.mark.filterwarnings("ignore:you are shuffling")
@pytest.mark.parametrize("name", ["shuffle", "legacy shuffle", "boxplot", "hist", "violinplot"])
def test_a_delayed_array_is_not_misread_either(name):
    call = ON_A_TABLE[name]
    np.testing.assert_array_equal(np.asarray(call(delayed_copy(TABLE))), call(TABLE.copy()))
