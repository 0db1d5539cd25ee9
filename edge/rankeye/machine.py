"""The public front for sensor readings: rows or windows in, labels or values out."""

from math import inf, nan, sqrt
from typing import Any, Final

from librt.vecs import extend, vec
from mypy_extensions import i16, i32, i64

from rankeye import bundle
from rankeye.bundle import FilePath, Section
from rankeye.kernel.kernel_machine import KernelMachine, halved
from rankeye.kernel.scaling import LIMIT, Scaling, finite_numbers, float_row
from rankeye.series.features import WindowFeatures, out_of_range
from rankeye.series.missing import MissingReadings
from rankeye.stopwatch import lap

RULES: Final = ("value", "sign", "highest", "accepted", "votes")
LOG2_E: Final = 1.4426950408889634
BAND_ROWS: Final = 256
UNKNOWN: Final = "unknown"


class Machine:
    """An exported model, ready to run. It keeps no state, so threads may share it.

    A row is a sequence of numbers in the units that the model was trained on or, if the columns have names,
    a mapping from those. A row outside `ranges` gives None; NaN or a wrong length raises ValueError.

    A model with a `window` answers for that many rows together. Wherever a method takes a row, it then takes
    a window: a list, array or data frame of rows, in which NaN is a missing reading. `stream` cuts them.
    """

    def __init__(self, section: Section) -> None:
        if section.fields.get("kind") == "recognizer":
            raise section.error("it is for pictures; use rankeye run, or Recognizer in Python")
        section.choice("kind", ("machine",))
        self._section = section
        self._machine = _read_machine(section.child("machine"))
        self._scaling = Scaling(section.child("scaling"), self._machine.inputs)
        self.ranges = [(self._scaling.lows[j], self._scaling.highs[j]) for j in range(self._scaling.width)]
        self._features = WindowFeatures(section.child("windows")) if section.has("windows") else None
        self.window = 0  # the rows in a window, or 0 if each row is answered alone
        self.step = 1  # the rows from one answer to the next
        if self._features is not None:
            section.require(self._features.count == self._scaling.width, "scaling does not fit the windows")
            self.window, self.step = int(self._features.length), int(self._features.step)
            self.ranges = self._features.ranges()
        self._missing = MissingReadings(section, len(self.ranges))
        self.missing_codes = self._missing.codes
        self.fills_missing = len(self._missing.fills) > 0
        self.columns = section.texts("columns")  # empty if they have no names
        section.require(len(self.columns) in (0, len(self.ranges)), "columns must name every column, or none")
        self.target: str = section.value("target", str)  # what the answer is called; it may be empty

        self.rule = section.choice("rule", RULES)
        self.labels: list[Any] = section.value("labels", list)
        for label in self.labels:
            section.require(type(label) in (str, int, float, bool), "labels must be texts or numbers")
        count = len(self.labels)
        outputs = {"value": int(count == 0), "sign": int(count == 2), "votes": count * (count - 1) // 2}
        section.require(self._machine.outputs == outputs.get(self.rule, count), "labels do not fit the rule")
        self._coupled = self.rule in ("highest", "accepted")
        section.require(self._coupled or self._machine.share == 0, f"{self.rule} takes no share")
        self._voting = self.rule == "votes"
        self._break_ties: bool = section.value("break_ties", bool)
        self._unit: float = 2.0**-self._machine.fraction_bits
        self._offset = finite_numbers(section, "offset", "d", 1)[0]

        self.has_probabilities: bool = section.value("logistic", bool)
        section.require(
            self.rule in ("sign", "highest") or not self.has_probabilities, "logistic is misplaced"
        )
        self.has_deviation = section.has("spread")
        self._spread = _read_machine(section.child("spread")) if self.has_deviation else self._machine
        section.require(self._spread.inputs == self._machine.inputs, "the spread takes other inputs")
        self._noise = finite_numbers(section, "noise", "d", 1)[0]
        section.require(self._noise >= 0, "noise is negative")

    @staticmethod
    def load(path: FilePath) -> "Machine":
        """Raises BundleError if the file is not a sound bundle."""
        return Machine(bundle.read(path))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._section.fields, self._section.where)

    def predict(self, row: Any) -> Any:
        """The label or the value. None if the row is out of range, or if no class accepts it."""
        x = self._scaled(self._numbers(row))
        lap("scale")
        answer = self._answer(x)
        lap("decide")
        return answer

    def stream(self) -> "RowStream":
        """A stream to push one sensor's rows into, as they arrive."""
        return RowStream(self)

    def predict_many(self, rows: Any) -> list[Any]:
        """`predict` for each row of a list, an array or a data frame."""
        answers: list[Any] = []
        rows, width = self._as_doubles(rows), len(self.ranges) * max(self.window, 1)
        flat = getattr(rows, "dtype", None) == "float64" and rows.shape[1:] == (width,)
        values = vec[float]()
        for row in range(len(rows)) if flat else rows:
            try:
                if flat:  # an array is copied a band at a time, which saves making an object of each row
                    place: i64 = len(answers) % BAND_ROWS
                    if place == 0:
                        values = float_row(rows[row : row + BAND_ROWS].reshape(-1))
                    answers.append(self._answer(self._scaled(values[place * width : (place + 1) * width])))
                else:
                    answers.append(self.predict(row))
            except ValueError as error:
                raise ValueError(f"row {len(answers) + 1}: {error}") from None
            if len(answers) % BAND_ROWS == 0:
                _let_signals_in(len(answers))
        return answers

    def scores(self, row: Any) -> list[float] | None:
        """The decision values, as scikit-learn's `decision_function` gives them.

        One above 0 means labels[1]. One for each label: the highest wins. One for each pair of labels, in the
        order (0, 1), (0, 2) ... (1, 2): above 0 is a vote for the first.
        """
        x = self._scaled(self._numbers(row))
        return [int(d) * self._unit + self._offset for d in self._machine.decide(x)] if len(x) > 0 else None

    def probabilities(self, row: Any) -> list[float] | None:
        """One for each of `labels`. They come from the scores, so no label is likelier than the answer."""
        if not self.has_probabilities:
            raise ValueError("this model has no probabilities; an RVC has them")
        odds = self.scores(row)
        if odds is None:
            return None
        if len(odds) < len(self.labels):
            odds = [-odds[0], odds[0]]
        top = min(max(odds), 0.0)  # dividing by e^top keeps the sum from vanishing
        shares = [halved((top - min(d, 0.0)) * LOG2_E) / (1 + halved(abs(d) * LOG2_E)) for d in odds]
        total = 0.0
        for share in shares:
            total += share
        return [share / total for share in shares]

    def deviation(self, row: Any) -> float | None:
        """The error bar: the standard deviation of the target about `predict`."""
        if not self.has_deviation:
            raise ValueError("this model has no error bars; an RVR has them")
        x = self._scaled(self._numbers(row))
        if len(x) == 0:
            return None
        unit: float = 2.0**-self._spread.fraction_bits
        variance = self._noise
        for d in self._spread.decide(x):
            part = int(d) * unit
            variance += part * part
        return sqrt(variance)

    def outside(self, row: Any) -> str | None:
        """Why the row is out of range, or None if it is not."""
        given = self._numbers(row)
        values = given[:]
        if len(self._scaled(values)) > 0:
            return None
        names = self.columns or [f"column {j + 1}" for j in range(len(self.ranges))]
        if self._features is not None:
            given = self._features.apply(values)
            if len(given) == 0:
                return self._features.problem(values, names)
            values, names = given, self._features.names(names)
        j = self._scaling.first_outside(values)
        if j < 0:
            return "its values together lie too far from the training rows"
        if self._features is not None:
            return f"the {names[j]} is far from that of every training window"
        if values[j] != given[j]:
            return f"{names[j]} is {given[j]:.7g}, which stands for no reading"
        return out_of_range(names[j], values[j], self._scaling.lows[j], self._scaling.highs[j])

    def _scaled(self, values: vec[float]) -> vec[i16]:
        """The kernel machine's input, or nothing if there is no answer. Missing `values` are overwritten."""
        if self._features is None:
            self._missing.replace(values, inf)  # which is outside every range
            return self._scaling.apply(values)
        self._missing.replace(values, nan)
        features = self._features.apply(values)
        lap("features")
        return self._scaling.apply(features) if len(features) > 0 else vec[i16]()

    def _numbers(self, given: Any) -> vec[float]:
        """A copy of a row's values, or of a window's row after row."""
        if self._features is None:
            return self._row(given)
        width = len(self.ranges)
        given = self._as_doubles(given)
        if getattr(given, "shape", None) in ((self.window, width), (self.window * width,)):
            return self._row(given.reshape(-1))
        values = vec[float]()
        try:
            for row in given:
                values = extend(values, self._whole_row(row))
        except (TypeError, ValueError) as error:
            wanted = f"a window of {self.window} rows; stream() takes rows one at a time"
            raise ValueError(f"this model takes {wanted} ({error})") from None
        return values

    def _whole_row(self, row: Any) -> vec[float]:
        values = self._row(row)
        if len(values) != len(self.ranges):
            raise ValueError(f"the machine takes rows of {len(self.ranges)} values, not {len(values)}")
        return values

    def _row(self, row: Any) -> vec[float]:
        try:
            if not isinstance(row, (list, tuple)) and hasattr(row, "keys"):
                by_name = isinstance(row, dict) or any(isinstance(key, str) for key in list(row.keys()))
                if by_name and self.columns:
                    return vec[float]([row[name] for name in self._present(row)])
                if isinstance(row, dict):
                    raise ValueError("this model's columns have no names, so a row must be a sequence")
            return float_row(row)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"a row must be a flat sequence of numbers ({error})") from None

    def _as_doubles(self, rows: Any) -> Any:
        """An array or a data frame as an array of doubles, which is read many times faster. Others stay."""
        if hasattr(rows, "to_numpy"):
            by_name = len(self.columns) > 0 and any(isinstance(name, str) for name in rows.columns)
            rows = (rows[self._present(rows.columns)] if by_name else rows).to_numpy()
        if hasattr(rows, "astype") and rows.dtype.kind in "iuf":
            return rows.astype(float, order="C", copy=False)
        return rows

    def _present(self, names: Any) -> list[str]:
        for name in self.columns:
            if name not in names:
                raise ValueError(f"the column {name!r} is missing")
        return self.columns

    def _answer(self, x: vec[i16]) -> Any:
        if len(x) == 0:
            return None
        if self._coupled:
            decisions = self._machine.decide(x)
            best = _first_highest(decisions)
            return self.labels[best] if decisions[best] >= 0 or self.rule == "highest" else None
        values, excess = self._machine.kernel_values(x)
        if self._voting:
            return self.labels[self._elect(values, excess)]
        decision = self._machine.output(values, excess, 0)
        if self.labels:
            return self.labels[1 if decision > 0 else 0]
        return float(decision) * self._unit + self._offset

    def _elect(self, values: vec[i32], excess: i64) -> i64:
        """The class with most votes. Nearly always one beats all others, and a knockout finds it sooner."""
        count: i64 = len(self.labels)
        champion: i64 = 0
        beaten: i64 = 0
        for rival in range(1, count):
            if self._pair(values, excess, champion, rival) <= 0:
                beaten = champion
                champion = rival
        for rival in range(champion):
            if rival != beaten and self._pair(values, excess, rival, champion) > 0:
                return self._count_votes(values, excess)
        return champion

    def _count_votes(self, values: vec[i32], excess: i64) -> i64:
        count: i64 = len(self.labels)
        votes = [0] * count
        leads = [0] * count  # unbounded integers: a sum of decision values may pass 64 bits
        for first in range(count):
            for second in range(first + 1, count):
                decision = self._pair(values, excess, first, second)
                votes[first if decision > 0 else second] += 1
                if self._break_ties:
                    leads[first] += int(decision)
                    leads[second] -= int(decision)
        ranks = [(votes[c], leads[c]) for c in range(count)]
        return ranks.index(max(ranks))

    def _pair(self, values: vec[i32], excess: i64, first: i64, second: i64) -> i64:
        count: i64 = len(self.labels)
        return self._machine.output(values, excess, first * (2 * count - first - 3) // 2 + second - 1)


class RowStream:
    """Answers for one sensor's rows as they arrive. Each sensor, file and thread needs its own."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._width: i64 = len(machine.ranges)
        self._values = vec[float]([0.0] * (max(machine.window, 1) * len(machine.ranges)))  # a ring of rows
        self._next: i64 = 0  # where the next row goes, which is also where the oldest one starts
        self._awaited: i64 = max(machine.window, 1)  # rows until the next answer

    def push(self, row: Any) -> Any:
        """The label or value if this row completes a window, and None if it does not.

        Where `Machine.predict` would give None, the answer is "unknown". A model without windows answers
        every row. A row that raises ValueError leaves the stream as it was.
        """
        machine, values, start = self._machine, self._values, self._next
        given = machine._whole_row(row)
        for j in range(self._width):
            values[start + j] = given[j]
        self._next = start + self._width if start + self._width < len(values) else 0
        if self._awaited > 1:
            self._awaited -= 1
            return None
        self._awaited = machine.step
        answer = machine._answer(machine._scaled(self._in_order()))
        return UNKNOWN if answer is None else answer

    def latest(self) -> list[Any]:
        """The window or row that was just answered, as `Machine.scores` and `Machine.outside` take it."""
        values: list[Any] = list(self._in_order())
        width = int(self._width)
        return (
            [values[n : n + width] for n in range(0, len(values), width)] if self._machine.window else values
        )

    def lacks_readings(self) -> bool:
        """Whether that window had too many missing readings to be answered."""
        machine, values = self._machine, self._in_order()
        machine._missing.replace(values, nan)
        return machine._features is not None and machine._features.has_long_gap(values)

    def _in_order(self) -> vec[float]:
        values = self._values
        return extend(extend(vec[float](capacity=len(values)), values[self._next :]), values[: self._next])


def _read_machine(section: Section) -> KernelMachine:
    machine = KernelMachine(section)
    section.require(machine.input_limit >= LIMIT, f"input_limit must be at least {LIMIT}")
    section.require(machine.fraction_bits >= -900, "fraction_bits could make a score infinite")
    return machine


def _restore(fields: dict[str, Any], where: str) -> Machine:
    return Machine(Section(fields, where))


def _first_highest(values: vec[i64]) -> i64:
    best: i64 = 0
    for n in range(len(values)):
        if values[n] > values[best]:
            best = n
    return best


def _let_signals_in(count: object) -> None:
    """Compiled loops never look for Ctrl-C, but Python does whenever it is asked for a `repr`."""
    repr(count)
