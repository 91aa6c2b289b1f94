"""scikit-learn on our arrays, four times the budget, against itself on NumPy's."""

import numpy as np
import pytest
import sklearn
import spillway
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

RNG = np.random.default_rng(0)
LABELS = RNG.integers(3, size=44000)
X = RNG.normal(size=(44000, 12)) @ RNG.normal(size=(12, 12)) + 3 * RNG.normal(size=(3, 12))[LABELS]
Y = X @ RNG.normal(size=12) + RNG.normal(size=44000)

CASES = [
    (StandardScaler(), None, "transform"),
    *((PCA(4, svd_solver=solver, whiten=True), None, "transform fit_transform score") for solver in ("full", "covariance_eigh")),
    (PCA(0.9, svd_solver="full"), None, "transform"),
    (PCA(4, svd_solver="randomized", power_iteration_normalizer="QR", random_state=0), None, "transform"),
    (Ridge(solver="svd"), Y, "predict score"),
    (LinearDiscriminantAnalysis(), LABELS, "predict predict_proba score"),
    (make_pipeline(StandardScaler(), PCA(3), Ridge(solver="svd")), Y, "predict"),
    *(
        (GaussianMixture(3, covariance_type=kind, init_params=start, max_iter=5, random_state=0), None, "predict predict_proba score")
        for kind, start in (("full", "random"), ("tied", "random_from_data"), ("diag", "random"), ("spherical", "random_from_data"))
    ),
]


def results(estimator, x, y, methods):
    fitted = sklearn.clone(estimator).fit(x, y)
    found = {name: value for name, value in vars(fitted).items() if name.endswith("_") and not isinstance(value, str | None)}
    found |= {name: getattr(fitted, name)(*((x, y) if name == "score" else (x,))) for name in methods.split()}
    if "scalings_" in found:  # the signs of singular vectors are free
        found["scalings_"] = abs(found["scalings_"])
    return found


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("estimator", "y", "methods"), CASES, ids=[" ".join(str(case[0]).split()) for case in CASES])
def test_an_estimator_agrees_with_its_numpy_result(engine, estimator, y, methods):
    assert X.nbytes >= 4 * engine.usage()["Budget"]
    want = results(estimator, X, y, methods)
    with sklearn.config_context(array_api_dispatch=True):
        got = results(estimator, spillway.asarray(X), None if y is None else spillway.asarray(y), methods)
    assert isinstance(got[methods.split()[0]], spillway.Array)
    assert got.keys() == want.keys()
    for name, value in want.items():
        np.testing.assert_allclose(np.asarray(got[name]), value, rtol=1e-8, atol=1e-8, err_msg=name)
