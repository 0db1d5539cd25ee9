"""Window features and streams, against floating-point references."""

import math
import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from rankeye import BundleError, Machine, bundle
from rankeye.series.features import NOISE_FLOOR, READING_LIMIT, WindowFeatures
from rankeye.series.spectrum import MAX_LENGTH, bins_for
from rankeye_models import SVC, CalibratedOpenSetSVC, Windows, export


def hum(frequency, rows, seed=0):
    """Two columns that differ between frequencies only in their spectra."""
    rng = np.random.default_rng(seed)
    tone = np.sin(2 * np.pi * frequency * np.arange(rows)[:, None] + [0, 1])
    return ([1, 9.8] + tone + 0.2 * rng.normal(size=(rows, 2))).round(3)


def reference(samples, edges):
    length, n = len(samples), np.arange(len(samples))
    d = samples - samples.mean()
    variance = d.var() + NOISE_FLOOR
    tapered = d * 4 * (n + 1) * (length - n) / (length + 1) ** 2
    powers = np.abs(np.fft.rfft(tapered, 2 * bins_for(length))) ** 2 / length
    bands = [band.mean() + NOISE_FLOOR for band in np.split(powers, edges)[1:-1]]
    kurtosis = (np.mean(d**4) + 3 * NOISE_FLOOR**2) / variance**2
    logs = 256 * np.log2([variance, kurtosis, *bands])
    return [samples.mean(), logs[0], 256 * np.mean(d**3) / variance**1.5, *logs[1:]]


def runtime_for(length):
    section = Windows(length).fit_readings(np.zeros((1, 1))).section_
    section |= {"centres": np.zeros(1).tobytes(), "gains": np.ones(1).tobytes()}
    return WindowFeatures(bundle.Section(section, "w")), np.frombuffer(section["edges"], "<i4")


@pytest.mark.parametrize("length", [2, 3, 7, 64, 200, 1025])
@pytest.mark.parametrize("size", [0, 100, 1e5, 1e8])
def test_features_match_the_formulas(length, size):
    runtime, edges = runtime_for(length)
    samples = np.rint(size * np.random.default_rng(length).exponential(size=length)) - 12345
    assert list(runtime.describe(samples)) == pytest.approx(reference(samples, edges), abs=3)


@pytest.mark.parametrize("period", [2, 4, 6, MAX_LENGTH])
def test_the_longest_and_loudest_window_does_not_overflow(period):
    runtime, edges = runtime_for(MAX_LENGTH)
    samples = np.where(np.arange(MAX_LENGTH) % period < period / 2, READING_LIMIT - 1, 1.0 - READING_LIMIT)
    ours, wanted = np.array(runtime.describe(samples)), np.array(reference(samples, edges))
    audible = (np.arange(len(ours)) < 4) | (wanted > wanted[1] - 256 * 16)
    assert ours[audible] == pytest.approx(wanted[audible], abs=3)


@pytest.fixture(scope="module", params=[32, 8, 50])
def fitted(request):
    windows = Windows(32, request.param)
    x = np.vstack([windows.cut(hum(frequency, 3000)) for frequency in (0.05, 0.2)])
    model = make_pipeline(windows, CalibratedOpenSetSVC()).fit(x, np.repeat(["slow", "fast"], len(x) // 2))
    return model, export(model, None, x, columns="xz")


def test_a_stream_answers_as_the_pipeline_does(fitted):
    model, report = fitted
    series = np.vstack([hum(frequency, 400, seed=1) for frequency in (0.05, 0.2, 0.4)])
    stream, windows = report.machine().stream(), model[0].cut(series)
    answers = {n: answer for n, row in enumerate(series) if (answer := stream.push(row)) is not None}
    assert list(answers) == list(range(31, len(series), model[0].step))
    assert list(answers.values()) == model.predict(windows).tolist()
    assert (answers[31], list(answers.values())[-1]) == ("slow", "unknown")
    assert bundle.decode(report.data, "m").version == 3


def test_a_window_may_be_any_table_of_rows(fitted):
    machine, window = pickle.loads(pickle.dumps(fitted[1].machine())), hum(0.2, 32, seed=2)
    frame = pd.DataFrame(window[:, ::-1], columns=["z", "x"])
    forms = [
        window,
        window.ravel(),
        np.asfortranarray(window),
        window.tolist(),
        frame,
        frame.to_dict("records"),
    ]
    assert len({tuple(machine.scores(form)) for form in forms}) == 1
    for wrong in window[0], window[1:], window[:, :1]:
        with pytest.raises(ValueError, match="32 rows"):
            machine.predict(wrong)


def test_a_few_missing_readings_repeat_their_neighbours_and_many_give_no_answer(fitted):
    machine, window = fitted[1].machine(), hum(0.05, 32, seed=3)
    gaps, filled = window.copy(), window.copy()
    gaps[[0, 1, 9, 10], 1], filled[[0, 1, 9, 10], 1] = math.nan, window[[2, 2, 8, 8], 1]
    assert machine.scores(gaps) == machine.scores(filled)
    gaps[20, 1] = math.nan
    assert (machine.predict(gaps), machine.outside(gaps)) == (None, "too many readings of z are missing")
    window[5, 0] = 1e9
    assert machine.outside(window).startswith("x is 1e+09, outside")
    assert machine.outside(hum(0.05, 32) + 500).startswith("the level of x is far")


def test_a_bad_row_leaves_a_stream_as_it_was(fitted):
    stream, window = fitted[1].machine().stream(), hum(0.2, 32)
    for row in window:
        with pytest.raises(ValueError, match="rows of 2 values"):
            stream.push([1, 2, 3])
        answer = stream.push(row)
    assert answer == "fast" and stream.latest() == window.tolist()


def test_a_model_without_windows_streams_every_row():
    x = np.array([[0.0], [1], [10], [11]])
    stream = export(make_pipeline(StandardScaler(), SVC()).fit(x, [0, 0, 1, 1]), None, x).machine().stream()
    assert [stream.push([value]) for value in (0, 11, 1e9)] == [0, 1, "unknown"]


@pytest.mark.parametrize(
    "change", [{"length": 1}, {"length": 8}, {"step": 0}, {"bands": 3}, {"gains": bytes(16)}, {"columns": 1}]
)
def test_unsound_windows_are_refused_at_load(fitted, change):
    fields = bundle.decode(fitted[1].data, "m").fields
    with pytest.raises(BundleError):
        Machine(bundle.Section(fields | {"windows": fields["windows"] | change}, "m"))


def by_the_specification(r, edges):
    """One column's features as docs/bundle-machine.md gives them, from its rounded readings."""
    n, bins = len(r), max(2, 1 << (len(r) - 1).bit_length() >> 1)

    def log(x):
        result, x = x.bit_length() - 1, x >> max(x.bit_length() - 32, 0)
        m = (x << 30) >> (x.bit_length() - 1)
        for _ in range(8):
            m = m * m >> 30
            result, m = 2 * result + (m >> 31), m >> (m >> 31)
        return result

    def turned(x, y, k):
        cosine, sine = (round(2**30 * f(math.pi * k / bins)) for f in (math.cos, math.sin))
        return x * cosine + y * sine + 2**29 >> 30, y * cosine - x * sine + 2**29 >> 30

    def fft(z):
        if len(z) == 1:
            return z
        odd = [turned(*value, 2 * j * bins // len(z)) for j, value in enumerate(fft(z[1::2]))]
        pairs = list(zip(fft(z[::2]), odd, strict=True))
        return [(a + sign * x, b + sign * y) for sign in (1, -1) for (a, b), (x, y) in pairs]

    def power(k):
        (a, b), (c, d) = spectrum[k % bins], spectrum[bins - k]
        x, y = turned(b + d, c - a, k)
        return (a + c + x) ** 2 + (b - d + y) ** 2

    mean = sum(r) // n
    shift = max(max(r) - mean, mean - min(r), 16).bit_length() - 15
    left, right = max(-shift, 0), max(shift, 0)
    s = [((each - mean) << left) - ((sum(r) - n * mean) << left) // n >> right for each in r]
    floor = max((21 << 2 * left) >> 2 * right, 1)
    v = sum(each**2 for each in s) // n + floor
    skewness = (sum(each**3 for each in s) // n << 8) // (v * math.isqrt(v))
    kurtosis = log((sum((each**2 >> 6) ** 2 for each in s) // n << 12) + 3 * floor**2) - 2 * log(v)
    t = [each * ((4 * (i + 1) * (n - i) << 15) // (n + 1) ** 2) + 2**14 >> 15 for i, each in enumerate(s)]
    t += [0] * (2 * bins - n)
    spectrum = fft(list(zip(t[::2], t[1::2], strict=True)))
    bands = [sum(map(power, range(a, b))) // (4 * n * (b - a)) for a, b in pairwise(edges)]
    return [mean, log(v) + 512 * shift, skewness, kurtosis, *(log(p + floor) + 512 * shift for p in bands)]


@pytest.mark.parametrize(("length", "size"), [(2, 3), (7, 50), (64, 1e3), (200, 1e5)])
def test_features_match_the_specification_bit_for_bit(length, size):
    readings = np.rint(np.random.default_rng(0).exponential(size, (3, length, 1)))
    windows = Windows(length).fit(readings)
    (centre,), (gain,) = (np.frombuffer(windows.section_[key], "<f8") for key in ("centres", "gains"))
    edges = np.frombuffer(windows.section_["edges"], "<i4").tolist()
    rounded = np.floor((readings[:, :, 0] - centre) * gain + (2**30 - 0.5)).astype(np.int64) - (2**30 - 1)
    assert windows.transform(readings).tolist() == [by_the_specification(r, edges) for r in rounded.tolist()]
