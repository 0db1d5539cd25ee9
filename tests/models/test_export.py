import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_matrix
from sklearn import datasets, svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from rankeye import Machine, bundle
from rankeye_models import RVC, RVR, SVC, SVR, ExportError, OpenSetSVC, export
from rankeye_models.kernels import Gaussian
from rankeye_models.quantise import Grid

KERNELS = [{"kernel": "rbf"}, {"kernel": "linear"}, {"kernel": "poly", "coef0": 1.0}]


def readings(classes=4, rows=1300):
    """Columns in very different units, with classes that overlap. The first 300 rows are for training."""
    rng = np.random.default_rng(classes)
    y = np.arange(rows) % classes
    z = rng.normal(size=(classes, 5))[y] * 1.5 + rng.normal(size=(rows, 5))
    return z * [1e-4, 1, 30, 5, 1e4] + [0, 0, 1e3, -20, 1e7], y, 500 + 40 * np.sin(z[:, 0]) + 9 * z[:, 2]


def made(model, x, **options):
    return export(model, None, x, **options).machine()


def agreement(machine, model, x):
    wanted = [
        None if label == getattr(model[-1], "reject_label_", None) else label for label in model.predict(x)
    ]
    return np.mean([a == b for a, b in zip(machine.predict_many(x), wanted, strict=True)])


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "make",
    [
        lambda **k: svm.SVC(decision_function_shape="ovo", **k),
        lambda **k: svm.NuSVC(nu=0.4, decision_function_shape="ovo", **k),
        lambda **k: SVC(multi_class="ovr", **k),
        RVC,
        lambda **k: svm.LinearSVC(),
        lambda **k: LinearDiscriminantAnalysis(),
    ],
)
def test_classifiers_give_the_same_labels_and_scores(make, classes, kernel):
    x, y, _ = readings(classes)
    model = make_pipeline(StandardScaler(), make(**kernel)).fit(x[:300], y[:300])
    machine = made(model, x[:300])
    assert agreement(machine, model, x[300:]) >= 0.998
    wanted = model.decision_function(x).reshape(len(x), -1)
    assert np.abs([machine.scores(row) for row in x] - wanted).mean() < 2e-3 * wanted.std()


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize("make", [svm.SVR, svm.NuSVR, SVR, RVR])
def test_regressions_give_the_same_values(make, kernel):
    x, _, y = readings()
    model = make_pipeline(StandardScaler(), make(**kernel))
    model = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(x[:300], y[:300])
    assert np.abs(made(model, x[:300]).predict_many(x) - model.predict(x)).max() < 0.005 * y.std()


@pytest.mark.parametrize(
    "model",
    [
        svm.OneClassSVM(nu=0.1),
        svm.OneClassSVM(kernel="linear"),
        OpenSetSVC(nu=0.2, coupling=0.5),
        OpenSetSVC(nu=0.5, kernel="linear"),
        OpenSetSVC(nu=0.2, reject=False),
        SVC(),
        SVC(kernel=Gaussian(0.2, [1, 0, 2, 0.5, 3])),
    ],
    ids=str,
)
def test_other_machines_give_the_same_labels(model):
    x, y, _ = readings()
    model = make_pipeline(RobustScaler(), model).fit(x[:300], y[:300])
    assert agreement(made(model, x[:300]), model, x[300:]) >= 0.998


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
@pytest.mark.parametrize(
    "steps",
    [
        [MinMaxScaler((-1, 2))],
        [StandardScaler(with_std=False), "passthrough", MaxAbsScaler()],
        [StandardScaler(copy=False), PCA(3)],
        [VarianceThreshold(1e-3), StandardScaler(), SelectKBest(k=3)],
        [StandardScaler(), LinearDiscriminantAnalysis(n_components=2)],
        [StandardScaler(), LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1)],
        [make_pipeline(MinMaxScaler(), PCA(4, whiten=True)), RobustScaler(), PCA(3)],
    ],
)
def test_steps_travel_in_the_bundle(steps, kernel):
    x, y, _ = readings()
    model = make_pipeline(*steps, svm.SVC(**kernel)).fit(x[:300].copy(), y[:300])
    answers = made(model, x[:300]).predict_many(x)
    assert np.mean(answers == model.predict(x)) >= 0.998


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_a_linear_model_needs_no_scaler(scale):
    x, y = datasets.load_iris(return_X_y=True)
    model = LinearDiscriminantAnalysis().fit(x * scale, y)
    assert made(model, x * scale).predict_many(x * scale) == model.predict(x * scale).tolist()


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("missing", [np.nan, -200])
def test_an_imputer_travels_in_the_bundle(missing):
    x, y, _ = readings()
    x[np.random.default_rng(0).random(x.shape) < 0.1] = missing
    x[:300, 1] = missing
    model = make_pipeline(SimpleImputer(missing_values=missing), StandardScaler(), svm.SVC())
    report = export(model.fit(x[:300], y[:300]), None, x[:300])
    assert agreement(report.machine(), model, x[300:]) >= 0.998
    assert bundle.decode(report.data, "m").version == 3


def test_a_bundle_of_faces_is_replaced_only_on_request(cast_bundle, tmp_path):
    x, y = datasets.load_iris(return_X_y=True)
    (path := tmp_path / "m.rkb").write_bytes(cast_bundle.read_bytes())
    with pytest.raises(OSError, match="would be lost"):
        export(svm.SVC().fit(x, y), path, x)
    assert path.read_bytes() == cast_bundle.read_bytes()
    export(svm.SVC().fit(x, y), path, x, replace=True)
    export(svm.SVC().fit(x, y + 1), path, x)
    assert Machine.load(path).labels == [1, 2, 3]


@pytest.mark.parametrize("break_ties", [False, True])
def test_equal_votes_are_settled_as_scikit_learn_does(break_ties):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2200, 3)), rng.integers(7, size=2200)
    model = svm.SVC(break_ties=break_ties).fit(x[:200], y[:200])
    votes = np.sort(np.rint(model.decision_function(x)), axis=1)
    assert np.mean(votes[:, -1] == votes[:, -2]) > 0.02
    assert np.mean(made(model, x[:200]).predict_many(x) == model.predict(x)) >= 0.998


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_match_and_agree_with_the_label(classes):
    x, y, _ = readings(classes)
    model = make_pipeline(StandardScaler(), RVC()).fit(x[:300], y[:300])
    machine = made(model, x[:300])
    probabilities = np.array([machine.probabilities(row) for row in x])
    assert probabilities == pytest.approx(model.predict_proba(x), abs=3e-3)
    assert probabilities.argmax(axis=1).tolist() == machine.predict_many(x)


@pytest.mark.parametrize("kernel", KERNELS, ids=str)
def test_error_bars_match(kernel):
    x, _, y = readings()
    model = make_pipeline(StandardScaler(), RVR(**kernel)).fit(x[:300], y[:300])
    machine = made(model, x[:300])
    assert [machine.deviation(row) for row in x] == pytest.approx(
        model.predict(x, return_std=True)[1], rel=5e-3
    )


@pytest.mark.parametrize(("scale", "mean"), [(1e-12, 0), (1e12, 0), (1, 1e9)])
def test_targets_of_any_size(scale, mean):
    x, _, y = readings()
    model = make_pipeline(StandardScaler(), RVR()).fit(x[:100], y[:100] * scale + mean)
    assert np.abs(made(model, x[:100]).predict_many(x) - model.predict(x)).max() < 0.005 * y.std() * scale


@pytest.mark.parametrize(
    "model", [RVR(kernel="linear"), RVR(), svm.SVR(epsilon=9), SVR(epsilon=9, kernel="poly")]
)
def test_a_model_with_hardly_a_vector(model):
    x = [[2.1, 4], [2, 2]]
    model.fit(x, [0.5, 2.5])
    assert made(model, x).predict([2, 1]) == pytest.approx(model.predict([[2, 1]])[0], abs=0.01)


def test_sparse_rows_searches_and_a_sample_of_one_row():
    x, y = datasets.load_iris(return_X_y=True)
    search = GridSearchCV(svm.SVC(), {"C": [1, 10]}).fit(csr_matrix(x), y)
    assert made(search, csr_matrix(x[:1])).predict_many(x) == search.predict(x).tolist()


def test_names_and_labels_come_from_a_data_frame(tmp_path):
    frame = datasets.load_iris(as_frame=True).data
    labels = np.repeat(["007", "NA", "=1+1"], 50)
    model = make_pipeline(StandardScaler(), svm.SVC()).fit(frame, labels)
    backwards = frame[frame.columns[::-1]]
    report = export(model, tmp_path / "m.rkb", sample=backwards)
    machine = Machine.load(tmp_path / "m.rkb")
    assert report.size == (tmp_path / "m.rkb").stat().st_size
    assert "150 of 150 labels agree" in str(report)
    assert machine.columns == list(frame.columns)
    assert machine.predict_many(backwards) == model.predict(frame).tolist()
    assert machine.predict(backwards.iloc[0]) == machine.predict(dict(backwards.iloc[0])) == "007"
    assert machine.predict_many(pd.DataFrame(frame.to_numpy()))[-1] == "=1+1"


def test_large_models_take_8_bits_and_scaled_whole_numbers_lose_nothing():
    x, y = datasets.load_digits(return_X_y=True)
    model = make_pipeline(MinMaxScaler(), svm.SVC(C=10)).fit(x[:1200], y[:1200])
    report = export(model, None, x[:1200])
    assert report.bits == 8
    assert report.agreement.error < 2e-4
    assert agreement(report.machine(), model, x[1200:]) == 1


def test_a_grid_holds_each_value_within_half_a_step():
    rng = np.random.default_rng(0)
    columns = [rng.uniform(-4000, 4000, 500), rng.integers(200, size=500) * 37.3 - 4000, np.full(500, 7.2)]
    vectors = np.column_stack(columns)
    grid = Grid.through(vectors)
    assert np.all(np.abs(grid.decode(grid.encode(vectors)) - vectors).max(axis=0) <= [16.3, 0.51, 0.5])


@pytest.mark.parametrize(
    "model", [svm.SVC(C=10), SVC(multi_class="ovr"), OpenSetSVC(nu=0.3, coupling=0.5)], ids=str
)
def test_max_bytes_shrinks_a_classifier_and_reports_the_cost(model):
    x, y = datasets.load_digits(return_X_y=True)
    model = make_pipeline(MaxAbsScaler(), model).fit(x[:1200], y[:1200])
    budget = export(model, None, x[:1200]).size * 2 // 5
    report = export(model, None, x[:1200], max_bytes=budget)
    assert 0.85 * budget < report.size <= budget
    assert report.agreement.labels == agreement(report.machine(), model, x[:1200])
    assert f"{report.vectors} of {report.shrunk_from} vectors" in str(report)
    assert agreement(report.machine(), model, x[1200:]) > 0.85


@pytest.mark.parametrize(("model", "share"), [(svm.SVR(C=100), 0.5), (RVR(), 0.9)], ids=str)
def test_max_bytes_shrinks_a_regression(model, share):
    x, _, y = readings()
    model = make_pipeline(StandardScaler(), model).fit(x[:300], y[:300])
    budget = int(export(model, None, x[:300]).size * share)
    report = export(model, None, x[:300], max_bytes=budget)
    assert report.size <= budget
    assert np.std(report.machine().predict_many(x) - model.predict(x)) < 0.15 * y.std()
    with pytest.raises(ExportError, match="no room"):
        export(model, None, x[:300], max_bytes=100)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (make_pipeline(Normalizer(), svm.SVC()), "the step Normalizer"),
        (make_pipeline(MinMaxScaler(clip=True), svm.SVC()), "never clips"),
        (make_pipeline(StandardScaler(), SimpleImputer(), svm.SVC()), "first step"),
        (svm.SVC(kernel="sigmoid"), "not 'sigmoid'"),
        (SVC(kernel="spline"), "not LinearSpline"),
        (svm.SVC(kernel="poly", degree=11, max_iter=99), "the limit is 10"),
        (LogisticRegression(max_iter=999), "cannot export LogisticRegression"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_what_cannot_be_exported_is_refused(model, cause, tmp_path):
    x, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(ExportError, match=cause):
        export(model.fit(x, y), tmp_path / "m.rkb", x)
    assert not list(tmp_path.iterdir())


def test_a_model_that_16_bits_cannot_reproduce_is_refused():
    x = np.append(np.linspace(0, 6, 99), 1e7)[:, None]
    with pytest.raises(ExportError, match="cannot reproduce"):
        export(svm.SVR(gamma=1).fit(x, np.sin(x[:, 0])), None, x)


def test_thousands_of_large_weights_that_cancel_are_reproduced():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5500, 4))
    model = SVR(C=10).fit(x[:5000], (x.sum(axis=1) + rng.normal(size=5500))[:5000] / 2)
    assert len(model.support_) > 4000
    assert np.abs(made(model, x[:5000]).predict_many(x[5000:]) - model.predict(x[5000:])).max() < 0.003


@pytest.mark.parametrize("classify", [False, True])
def test_rounding_far_below_the_models_own_error_is_accepted(classify):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1500, 2))
    x, y = np.exp(3 * z), z.sum(axis=1) + rng.normal(size=1500)
    y = y > 0 if classify else y
    model = make_pipeline(StandardScaler(), (SVC if classify else SVR)(C=100, gamma=5)).fit(x, y)
    with pytest.raises(ExportError, match="cannot reproduce"):
        export(model, None, x)
    errors = [
        np.mean((np.array(answers, float) - y) ** 2)
        for answers in (made(model, x, y=y).predict_many(x), model.predict(x))
    ]
    assert errors[0] <= 1.02 * errors[1]


def test_bad_arguments_are_refused():
    x, y = datasets.load_iris(return_X_y=True)
    with pytest.raises(NotFittedError):
        export(svm.SVC(), None, x)
    model = svm.SVC().fit(x, y)
    for sample, options, cause in [
        (x[:, :3], {}, "3 columns"),
        (x * np.nan, {}, "NaN"),
        (x, {"columns": "aab"}, "names"),
    ]:
        with pytest.raises(ValueError, match=cause):
            export(model, None, sample, **options)


def test_the_same_model_gives_the_same_bytes():
    x, y = datasets.load_iris(return_X_y=True)
    first, second = (export(svm.SVC().fit(x, y), None, x).data for _ in range(2))
    assert first == second
    assert bundle.decode(first, "m").fields["kind"] == "machine"


def test_the_manuals_examples_run(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "export.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, {})
    assert re.search(r"150 of 150 labels agree.*\ncolumn 4 is 900, outside", capsys.readouterr().out)


def test_a_machine_of_many_classes_agrees_without_compensation(monkeypatch):
    monkeypatch.setattr("rankeye_models.exporting.integers.compensate", None)
    rng, y = np.random.default_rng(0), np.arange(300) % 50
    x = rng.normal(size=(50, 6))[y] + 0.2 * rng.normal(size=(300, 6))
    model = svm.SVC(C=10).fit(x, y)
    assert export(model, None, x).machine().predict_many(x + 0.05) == model.predict(x + 0.05).tolist()
