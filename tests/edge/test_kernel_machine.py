import math
import random
import tracemalloc
from array import array
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from librt.vecs import vec
from mypy_extensions import i16

from rankeye import bundle
from rankeye.bundle import BundleError, Section
from rankeye.kernel.kernel_machine import HALVINGS, KernelMachine
from rankeye_models.kernels import Gaussian, Linear, Polynomial
from rankeye_models.quantise import machine_section, open_set_section


def load(fields):
    return KernelMachine(bundle.decode(bundle.encode(fields), "m.rkb"))


def decide(machine, x):
    return list(machine.decide(vec[i16]([int(value) for value in x])))


def packed(code, values):
    return np.array(values, code).tobytes()


def by_the_specification(fields, x):
    """docs/bundle-machine.md in unbounded integers, so that any overflow in the machine shows."""
    vectors = np.frombuffer(fields["vectors"], f"<i{fields['bits'] // 8}").reshape(-1, len(x)).tolist()
    x = [int(value) for value in x]
    excess = 0
    if fields["kernel"] == "gaussian":
        values = []
        for vector in vectors:
            e = fields["rate"] * sum((a - b) ** 2 for a, b in zip(vector, x, strict=True))
            high, low = (round(2 ** (30 - ((e >> 46) % 1024 + n) / 1024)) for n in (0, 1))
            values.append((high - ((high - low) * ((e >> 30) % 65536) >> 16)) >> min(e >> 56, 31))
    else:
        degree = fields.get("degree", 1)
        dots = [sum(a * b for a, b in zip(vector, x, strict=True)) for vector in vectors]
        bases = [fields["rate"] * dot + fields.get("offset", 0) for dot in dots]
        drop = max(0, max(map(abs, bases), default=0).bit_length() - 30)
        values = [base >> drop for base in bases]
        for _ in range(degree - 1):
            values = [value * (base >> drop) >> 30 for value, base in zip(values, bases, strict=True)]
        excess = degree * (31 - drop)
    ends, indices, weights = (
        np.frombuffer(fields[k], "<i4").tolist() for k in ("ends", "indices", "weights")
    )
    products = [weight * values[index] for index, weight in zip(indices, weights, strict=True)]
    sums = [sum(products[start:end]) >> excess for start, end in zip([0, *ends], ends, strict=False)]
    total = sum(s >> 30 for s in sums)
    return [
        ((s - fields["share"] * (total - (s >> 30))) >> fields["shift"]) - margin
        for s, margin in zip(sums, np.frombuffer(fields["margins"], "<i8").tolist(), strict=True)
    ]


def small_section(**changes):
    fields = open_set_section([[1, 2], [30, 4], [-5, 60]], [0, 0, 1], [0.25, 0.75, 1], 1e-3, 1, [0.1, 0.2])
    return fields | changes


def test_the_table_is_correctly_rounded():
    assert list(HALVINGS) == [round(2 ** (30 - j / 1024)) for j in range(1025)]


@pytest.mark.parametrize("gamma", [1e-10, 1e-8, 3e-6, 0.01, 1, 25, 1e9])
def test_gaussian_values_over_the_whole_range(gamma):
    machine = load(open_set_section([[-32768]], [0], [1], gamma, 1, [0]))
    for distance in [*range(70), *range(70, 65535, 97), 65535]:
        (value,) = decide(machine, [distance - 32768])
        assert value / 2**30 == pytest.approx(math.exp(-gamma * distance**2), abs=1e-7)


@pytest.mark.parametrize(("count", "coupling"), [(1, 1), (2, 1), (7, 0), (7, 0.4), (500, 1)])
def test_open_set_decisions_match_floats(count, coupling):
    rng = np.random.default_rng(count)
    classes = rng.permutation(np.repeat(np.arange(count), 3))
    vectors = rng.integers(-128, 128, (len(classes), 133))
    multipliers, margins = rng.random(len(classes)) * 2 / 3, rng.normal(size=count)
    machine = load(open_set_section(vectors, classes, multipliers, 1e-6, coupling, margins))
    assert (machine.inputs, machine.outputs, machine.fraction_bits) == (133, count, 30)
    signs = np.where(classes == np.arange(count)[:, None], 1, -coupling / max(1, count - 1))
    for x in vectors[0], rng.integers(-128, 128, 133), np.full(133, 32767):
        expected = signs @ (multipliers * np.exp(-1e-6 * ((vectors - x) ** 2).sum(axis=1))) - margins
        assert np.array(decide(machine, x)) / 2**30 == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("limit", [127, 2000, 32767])
@pytest.mark.parametrize("inputs", [1, 7, 16, 300])
@pytest.mark.parametrize("kind", ["linear", "square", "cube", "sixth", "gaussian"])
def test_every_kernel_matches_floats_and_the_specification(kind, inputs, limit):
    rng = np.random.default_rng(inputs)
    gamma = 1 / (inputs * limit**2)
    kernel = {
        "linear": Linear(),
        "square": Polynomial(2, gamma, -1),
        "cube": Polynomial(3, gamma),
        "sixth": Polynomial(6, gamma, 0.5),
        "gaussian": Gaussian(gamma),
    }[kind]
    vectors = rng.integers(-limit - 1, limit + 1, (11, inputs))
    vectors[:2] = [[limit], [-limit - 1]]
    weights, margins = rng.normal(size=(3, 11)) * 50, rng.normal(size=3)
    outputs, indices = np.indices(weights.shape).reshape(2, -1)
    reach = min(4 * limit, 32767)
    fields = machine_section(vectors, kernel, outputs, indices, weights.ravel(), margins, input_limit=reach)
    assert fields["bits"] == (8 if limit == 127 else 16)
    machine = load(fields)
    for x in [vectors[5], np.zeros(inputs), np.full(inputs, reach), np.full(inputs, -reach)]:
        decisions = decide(machine, x)
        assert decisions == by_the_specification(fields, x)
        values = kernel(vectors, x[None])[:, 0]
        error = np.ldexp(decisions, -machine.fraction_bits) - (weights @ values - margins)
        assert np.abs(error).max() < 5e-5 * np.abs(values).max() + 2.0 ** (2 - machine.fraction_bits) + 1e-4


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("kernel", ["gaussian", "linear", "polynomial"])
def test_nothing_overflows_at_the_loaders_limits(kernel, sign):
    inputs = 1 << 16
    fields = {
        "kernel": kernel,
        "rate": 1 << 61 if kernel == "gaussian" else (1 << 15) - 1,
        "inputs": inputs,
        "input_limit": 32768,
        "count": 4,
        "bits": 16,
        "vectors": packed("<i2", [-32768] * (4 * inputs)),
        "outputs": 2,
        "terms": 4,
        "ends": packed("<i4", [2, 4]),
        "indices": packed("<i4", range(4)),
        "weights": packed("<i4", [sign << 30] * 2 + [-sign << 30] * 2),
        "share": 1 << 30,
        "shift": 0,
        "margins": packed("<i8", [-sign * (2**61 - 1), sign * (2**61 - 1)]),
        "fraction_bits": 0,
    }
    if kernel == "polynomial":
        fields |= {"degree": 10, "offset": 2**46 - 1}
    for x in [-32768] * inputs, [32767] * inputs:
        assert decide(load(fields), x) == by_the_specification(fields, x)


@pytest.mark.parametrize("value", [32766, 32767, -32767, -32768])
def test_dot_products_on_both_sides_of_32_bits(value):
    fields = machine_section([[-32768] * 2] * 4, Linear(), range(4), range(4), [1] * 4, [0] * 4)
    assert decide(load(fields), [value] * 2) == by_the_specification(fields, [value] * 2)


def test_a_machine_without_vectors_gives_its_bias():
    for kernel in Gaussian(1), Linear():
        machine = load(machine_section(np.zeros((0, 3)), kernel, [], [], [], [-2.5]))
        assert math.ldexp(decide(machine, [1, 2, 3])[0], -machine.fraction_bits) == 2.5


def test_threads_share_a_machine():
    machine = load(small_section())
    rows = [[n, -n] for n in range(-500, 500)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda x: decide(machine, x), rows)) == [decide(machine, x) for x in rows]


def test_deciding_keeps_no_memory():
    machine = load(small_section())
    tracemalloc.start()
    for n in range(2000):
        decide(machine, [n, n])
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 10_000


def test_bad_rows_are_refused():
    machine = load(small_section(input_limit=100))
    assert len(decide(machine, [100, -100])) == 2
    with pytest.raises(ValueError, match="takes 2 inputs, not 3"):
        decide(machine, [1, 2, 3])
    for x in [101, 0], [0, -101]:
        with pytest.raises(ValueError, match="range of ±100"):
            decide(machine, x)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kernel": "sigmoid"}, "kernel is 'sigmoid'"),
        ({"bits": 12}, "not 8 or 16"),
        ({"count": 4}, "vectors has 6 bytes"),
        ({"rate": 0}, "rate is 0"),
        ({"indices": packed("<i4", [0, 1, 3])}, "not there"),
        ({"indices": packed("<i4", [0, -1, 2])}, "not there"),
        ({"ends": packed("<i4", [3, 2])}, "ends must rise"),
        ({"ends": packed("<i4", [2, 4])}, "ends must rise"),
        ({"ends": packed("<i4", [1, 2])}, "last term"),
        ({"weights": packed("<i4", [-(2**31), 1, 1])}, "weights could overflow"),
        ({"margins": packed("<i8", [0, -(2**63)])}, "margins could overflow"),
        ({"kernel": "linear", "rate": 2**41}, "overflow the kernel"),
        ({"kernel": "polynomial", "rate": 1, "degree": 2, "offset": 2**61 - 1}, "overflow the kernel"),
        (
            {
                "outputs": 3,
                "ends": packed("<i4", [1, 2, 3]),
                "weights": packed("<i4", [2**31 - 1] * 3),
                "margins": bytes(24),
            },
            "share could overflow",
        ),
    ],
)
def test_unsound_sections_are_refused(changes, cause):
    with pytest.raises(BundleError, match=f"m.rkb: .*{cause}"):
        load(small_section(**changes))


def test_a_section_that_loads_runs_exactly():
    rng = random.Random(0)
    sound = [small_section(), machine_section([[3, -4]], Polynomial(3, 0.1, 1), [0], [0], [2], [1])]
    loaded = 0
    for _ in range(3000):
        fields = dict(rng.choice(sound))
        key = rng.choice(sorted(fields))
        if isinstance(fields[key], bytes) and rng.random() < 0.9:
            data = array("B", fields[key])
            data[rng.randrange(len(data))] = rng.randrange(256)
            fields[key] = data.tobytes()
        else:
            fields[key] = rng.choice([None, 1.5, "", b"", True, -1, 0, *(2**n for n in range(0, 64, 3))])
        try:
            machine = KernelMachine(Section(fields, "m.rkb"))
        except BundleError:
            continue
        loaded += 1
        x = [rng.randint(-1, 1) * rng.choice([1, min(fields["input_limit"], 32767)]) for _ in range(2)]
        assert decide(machine, x) == by_the_specification(fields, x)
    assert 300 < loaded < 2700


@pytest.mark.parametrize("inputs", [1, 2, 7, 8, 9, 36, 64, 65])
def test_short_vectors_are_exact_up_to_and_past_the_limit_of_their_fast_path(inputs):
    rng = np.random.default_rng(inputs)
    for size in (100, 4000, 16383, 30000):
        signs = rng.choice([-1, 1], (21, inputs))
        vectors = np.vstack(
            [signs * (size // math.isqrt(inputs)), rng.integers(-size, size, (6, inputs)) // 8]
        )
        fields = machine_section(vectors, Linear(), range(27), range(27), [1] * 27, [0] * 27)
        machine = load(fields)
        for length in np.linspace(0, 32767, 12):
            for x in (signs[0] * int(length / math.sqrt(inputs)), np.eye(inputs)[-1] * int(length)):
                assert decide(machine, x) == by_the_specification(fields, x)


@pytest.mark.parametrize("gamma", [1e-13, 1e-9, 2e-7, 1e-6, 1e-3, 20])
def test_short_vectors_are_exact_near_and_far(gamma):
    rng = np.random.default_rng(0)
    vectors, weights = rng.integers(-2000, 2000, (30, 5)), rng.normal(size=30)
    fields = machine_section(vectors, Gaussian(gamma), [0] * 30, range(30), weights, [0.1])
    machine = load(fields)
    for x in np.rint(np.linspace(-16, 16, 129)[:, None] * vectors[0]):
        assert decide(machine, x) == by_the_specification(fields, x)
