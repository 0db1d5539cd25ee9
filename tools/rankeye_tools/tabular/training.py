"""`fit`, `add` and `remove` for tables: from logs, through a score on held-out examples, to a bundle."""

import os
import sys
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rankeye import bundle
from rankeye.files import locked, loss_error, write_atomically
from rankeye.series.features import WindowFeatures
from rankeye_models.exporting.agreement import MOST_CHECKED
from rankeye_models.exporting.bundling import Report, make_bundle
from rankeye_models.exporting.inputs import codes_section
from rankeye_models.kernels import Floats
from rankeye_models.novelty import NORMAL
from rankeye_models.novelty.estimator import LEAST_ROWS
from rankeye_models.splitting import thinned
from rankeye_models.windows import Windows
from rankeye_tools.tabular.answering import ModelColumns, TableModel
from rankeye_tools.tabular.examples import Examples, pack_rows, unpack_rows
from rankeye_tools.tabular.layout import key
from rankeye_tools.tabular.learners import LEARNERS
from rankeye_tools.tabular.learning import Recipe, affordable_rows, tune, widen_error_bars
from rankeye_tools.tabular.logs import FOLDER_TARGET, Log, Wanted, read_logs, same_class
from rankeye_tools.tabular.scoring import Score, on_features
from rankeye_tools.tabular.table import MAX_ROWS, TableFormat, tidy
from rankeye_tools.terminal import blaming, complain, counted, printable

# The fields that say what a bundle takes in and what its answer is called. `add` leaves them as they are.
INPUT_FIELDS = ("columns", "target", "log_columns", "windows", "codes", "units")
LEAST_TO_TUNE = 1000  # examples; with fewer, a second search on all of them is quick, and may choose better
MOST_SCORED = 50_000  # held-out examples
TRIAL_CHECKED = 2000  # rows on which a bundle that is only scored is compared with its float model
FEW_FOUND = 0.5  # a class with less than this share right is named in the score


@dataclass
class Training:
    """One fit. `fields` are the bundle's INPUT_FIELDS, and `taught` names the folders that were learnt."""

    recipe: Recipe
    examples: Examples
    fields: dict[str, Any]
    taught: list[str]
    strangers: Floats | None = None
    max_bytes: int | None = None
    max_rows: int | None = None
    added: dict[str, bool] = field(default_factory=dict)  # the names given to `add`, and whether each was new
    score: Score | None = None  # set by `run`, as is `model`
    model: Any = None

    @classmethod
    def of(cls, log: Log, recipe: Recipe, window: int | None, step: int | None) -> "Training":
        windows = Windows(window, step).fit_readings(log.x).section_ if window else None
        units = log.column_units if any(log.column_units) else None
        values = log.columns, log.target, log.all_columns, windows, codes_section(log.codes), units
        fields = {name: value for name, value in zip(INPUT_FIELDS, values, strict=True) if value is not None}
        examples = Examples.of(log, windows)
        if log.labels is not None and (lost := sorted(set(log.labels) - set(examples.y) - {""})):
            cause = f"{window:,} good rows in a run" if window else "good row"
            complain(f"class {lost[0]!r} is left out: it has no {cause}")
        return cls(recipe, examples, fields, log.names)

    @property
    def unit(self) -> str:
        return "window" if "windows" in self.fields else "row"

    def read_strangers(self, known: Log, sources: Sequence[str], form: TableFormat) -> None:
        if not self.recipe.calibrated:
            raise ValueError("--strangers is for the learners that can refuse: open-set and one-class")
        model = ModelColumns(
            known.columns,
            len(known.columns),
            known.target,
            known.all_columns,
            known.codes,
            known.column_units,
        )
        log = read_logs(sources, Wanted("none", self.fields["target"] or None, form=form), complain, model)
        self.strangers = Examples.of(log, self.fields.get("windows")).x

    def tune(self, jobs: int) -> None:
        """Never on the held-out examples, whose score would then flatter."""
        if self.recipe.calibrated:
            return  # it tunes itself
        if not self.fields["target"]:
            raise ValueError("--tune needs a target: without one, the widest kernel would always win")
        splits, _ = self.examples.held_out()
        best = tune(self.recipe, self.examples.take(splits[-1][0]) if splits else self.examples, jobs)
        self.recipe = self.recipe.using(best)
        say("Tuned: " + " ".join(f"--{name} {value:g}" for name, value in best.items()))

    def run(self, path: str) -> None:
        """Score on held-out examples, then fit on those too and write the bundle."""
        if self.recipe.learner in ("svc", "rvc") and not self.examples.classes.any():
            remedy = "to tell it from all else, fit with --learner one-class"
            raise ValueError(f"there would be only one class, {self.examples.y[0]!r}; {remedy}")
        most = self.max_rows or affordable_rows(self.recipe, self.examples)
        trial, learnt = self._score(most), self._sample(self.examples, most)
        with _warnings_as_notes():
            self.model = self.recipe.fit(learnt, self.strangers, sys.stderr.isatty(), trial)
        if self.recipe.calibrated:
            say(self._describe_margins())
        elif self.score and (covered := self.score.figures().get("within the 95% error bar")) is not None:
            widen_error_bars(self.model, factor := self.score.widening())
            widened = f", so they are widened {factor:.2f} times" if factor >= 1.005 else ""
            say(f"Error bars: {covered:.0%} of held-out {self.unit}s lie within 1.96 deviations{widened}")
        report = self._bundle(self.model, self.examples)
        if self.recipe.learner not in ("clusters", "two-step-clusters"):
            fields = bundle.decode(report.data, path).fields | {"training": self._section()}
            if len(data := bundle.encode(fields)) <= (self.max_bytes or bundle.MAX_BYTES):
                report = replace(report, data=data)
        write_atomically(path, report.data)
        source = f"all {self.unit}s"
        if len(learnt.x) < len(self.examples.x):
            source = (
                f"{len(learnt.x):,} evenly spaced {self.unit}s of {len(self.examples.x):,} (see --max-rows)"
            )
        say(f"Wrote {path}, fitted on {source}: {report}")

    def _sample(self, examples: Examples, most: int) -> Examples:
        """An open-set class needs enough rows of its own, whatever its share."""
        return (
            examples.take(thinned(examples.classes, most))
            if self.recipe.calibrated
            else examples.sample(most)
        )

    def _bundle(self, model: Any, examples: Examples, checked: int = MOST_CHECKED) -> Report:
        truth = examples.y if self.fields["target"] or self.recipe.calibrated else None
        return make_bundle(model, examples.x, truth, self.fields, self.max_bytes, checked)

    def _score(self, most: int) -> Any:
        """Set `score`. Return its model, if that saw enough for its settings to suit all examples."""
        examples, scores, trial = self.examples, [], None
        splits, how = examples.held_out()
        for train, test in splits:
            if len(train) >= (LEAST_ROWS if self.recipe.calibrated else 2):
                part, held = examples.take(train), examples.take(test).sample(MOST_SCORED)
                with warnings.catch_warnings(action="ignore"):
                    model = self.recipe.fit(self._sample(part, most), self.strangers, sys.stderr.isatty())
                data = self._bundle(model, part, TRIAL_CHECKED).data
                scores.append(Score.of(on_features(bundle.decode(data, "the bundle")), held.x, held.y))
                trial = model if len(train) >= max(LEAST_TO_TUNE, len(examples.x) * 3 / 4) else None
        if scores:
            self._report_score(scores, how)
        else:
            say("Too few rows or groups to hold any out, so there is no score")
        return trial

    def _report_score(self, scores: list[Score], how: str) -> None:
        examples, score = self.examples, Score.pooled(scores)
        count = counted(len(score.truth), self.unit)
        say(f"Holding out {how}")
        if not self.fields["target"]:
            say(f"Held out {count}: {score.given.mean():.1%} are accepted")
            self.score = score if self.recipe.calibrated else None
            return
        self.score = score
        say(f"Held out {count}: {score.summary()}")
        if score.labels:
            self._name_weak_spots(scores)
        if examples.grouped_by != "group" and (drifting := examples.drifting_columns()):
            names = self._feature_names()
            listed = ", ".join(names[j] for j in drifting[:4]) + ", ..." * (len(drifting) > 4)
            say(
                f"Warning: readings drift during the recording ({listed}), so on another day or at another "
                "site the score may be far lower. To measure that, record again, and give each session as a "
                "folder or a --group."
            )

    def _name_weak_spots(self, scores: list[Score]) -> None:
        assert self.score is not None
        if len(scores) > 1:
            each = ", ".join(f"{score.figures()['accuracy'] or 0:.0%}" for score in scores)
            say(f"Warning: by group it is {each}. A new group may score far lower or higher.")
        truth, right = self.score.truth, self.score.answers == self.score.truth
        weak = [
            label
            for label in self.score.labels
            if (truth == label).any() and right[truth == label].mean() < FEW_FOUND
        ]
        if weak:
            found = [
                f"{label} ({right[truth == label].sum()} of {np.sum(truth == label)})" for label in weak[:8]
            ]
            say(f"Seldom found: {', '.join(found)}")

    def _feature_names(self) -> list[str]:
        columns: list[str] = self.fields["columns"]
        windows = self.fields.get("windows")
        return WindowFeatures(bundle.Section(windows, "the windows")).names(columns) if windows else columns

    def _describe_margins(self) -> str:
        text = (
            f"Margins: in cross-validation, {self.model.false_alarms_:.1%} of known {self.unit}s are refused"
        )
        if (named := self.model.strangers_named_) is None:
            return f"{text}. Give --strangers to learn how many others would be accepted."
        source = "with each class held out in turn" if self.strangers is None else "of those given"
        return f"{text}, and {named:.1%} of unknown ones get a name ({source})"

    def _section(self) -> dict[str, Any]:
        """What `add` needs to fit again."""
        recipe = {
            "learner": self.recipe.learner,
            "settings": dict(self.recipe.settings),
            "scaled": self.recipe.scaled,
        }
        strangers = None if self.strangers is None else pack_rows(self.strangers)
        kept = {
            "examples": self.examples.section(),
            "strangers": strangers,
            "taught": self.taught,
            "added": self.added,
        }
        max_rows = self.max_rows and min(self.max_rows, MAX_ROWS)
        return recipe | kept | {"max_bytes": self.max_bytes, "max_rows": max_rows}

    @classmethod
    def resume(cls, top: bundle.Section) -> "Training":
        if not top.has("training"):
            raise top.error("it keeps no examples to learn on from; fit again, with the old logs and the new")
        section, width = top.child("training"), len(on_features(top).ranges)
        settings = section.value("settings", dict)
        section.require(
            all(isinstance(v, int | float | str) for v in settings.values()), "a setting is unsound"
        )
        with blaming(section.where):
            recipe = Recipe(
                section.choice("learner", tuple(LEARNERS)), settings, section.value("scaled", bool)
            )
        examples = Examples.read(section.child("examples"), width)
        if (seen := section.child("examples").integer("seen", 1, 1 << 40)) > len(examples.x):
            complain(f"{top.where} keeps {len(examples.x):,} of {seen:,} examples; a new fit may do better")
        fields = {name: top.fields[name] for name in INPUT_FIELDS if top.has(name)}
        strangers = unpack_rows(section.child("strangers"), width) if section.has("strangers") else None
        max_bytes, max_rows = (
            section.integer(limit, 1, 1 << 62) if section.has(limit) else None
            for limit in ("max_bytes", "max_rows")
        )
        taught = section.texts("taught")
        return cls(recipe, examples, fields, taught, strangers, max_bytes, max_rows, _added(top))


def _added(top: bundle.Section) -> dict[str, bool]:
    kept = top.child("training") if top.has("training") else None
    return dict(kept.value("added", dict)) if kept and kept.has("added") else {}


def check_dropping(path: str, examples: Examples, replacing: bool) -> None:
    """What `add` taught a bundle may be in no log, so a new fit drops it only when told to."""
    try:
        added = _added(bundle.read(path)) if os.path.isfile(path) else {}
    except bundle.BundleError:
        return
    names = set(examples.y) if examples.labelled else set()
    for name, new in added.items():
        if not replacing and not (new and name in names):
            raise loss_error(path, f"it holds {'the added class' if new else 'rows added to'} {name!r}")
        complain(f"{path}: the rows that were added as {name!r} are dropped, unless these logs hold them")


def add_to_bundle(path: str, name: str, sources: Sequence[str], form: TableFormat) -> None:
    """Fit the bundle again with these logs as more of the class `name`, or of the quantity of that name."""
    if not (name := tidy(name)):
        raise ValueError("the class needs a name")
    with locked(path):
        model = TableModel(bundle.read(path))
        training, target = Training.resume(model.section), model.machine.target
        old = training.examples
        name = same_class(Counter([name]), model.machine.labels).get(name, name)
        if not old.labelled and name != target:
            raise ValueError(
                f"{path} learns the quantity {target!r}; give that as the name, and logs that have it"
            )
        log = read_logs(
            sources,
            Wanted(
                "classes" if old.labelled else "value",
                target or None,
                form=form,
                known=[name, *model.machine.labels],
            ),
            complain,
            model.columns,
        )
        if log.labels is not None:
            if training.recipe.learner == "one-class" and name in (NORMAL, *training.taught):
                name = NORMAL
            elif training.recipe.learner == "one-class":
                training.recipe = replace(training.recipe, learner="open-set")
                training.fields["target"] = FOLDER_TARGET
            _label_as(log, name, by_column=bool(target) and key(target) in map(key, log.all_columns))
        new = Examples.of(log, training.fields.get("windows"))
        is_new = old.labelled and name not in old.y
        kind = "the new class" if is_new else "more of"
        say(f"Adding {counted(len(new.x), training.unit)} as {kind} {name!r}")
        training.examples = old.joined(new)
        training.added.setdefault(name, is_new)
        with blaming(path):
            training.run(path)


def remove_from_bundle(path: str, name: str) -> None:
    """Fit the bundle again without the class `name`."""
    with locked(path):
        training = Training.resume(bundle.read(path))
        examples = training.examples
        if not (examples.labelled and (rows := examples.y == tidy(name)).any()):
            raise ValueError(f"{path} has no class called {name!r}")
        if rows.all():
            raise ValueError(f"{name!r} is the only class of {path}")
        training.examples = examples.take(~rows)
        training.added.pop(tidy(name), None)
        with blaming(path):
            training.run(path)


def _label_as(log: Log, name: str, by_column: bool) -> None:
    """Give every row the label `name`. If a column labels the rows, those of other classes are left out."""
    assert log.labels is not None
    if by_column and name not in log.labels:
        raise ValueError(f"the log's column {log.target!r} has no row of {name!r}")
    if by_column and (others := (log.labels != name) & (log.labels != "")).any():
        complain(f"{counted(int(others.sum()), 'row')} of other classes than {name!r} are left out")
        log.x[others] = np.nan
    log.labels = np.where(log.labels == "", "", name).astype(object)


def announce(log: Log, training: Training) -> None:
    """The columns are named, so that a serial number or a date among them is noticed."""
    examples, columns = training.examples, log.columns
    subject = f"the quantity {log.target!r}" if log.target else "without a target"
    if log.labels is not None:
        subject = f"{counted(len(set(examples.y)), 'class', 'classes')} of {log.target!r}"
    shown = columns if len(columns) <= 12 else [*columns[:9], "...", *columns[-2:]]
    source = f"{counted(len(examples.x), training.unit)} of {counted(len(columns), 'column')}"
    say(f"Learning {subject} by {training.recipe.learner}, from {source}: {', '.join(shown)}")


def say(line: str) -> None:
    print(printable(line), flush=True)


@contextmanager
def _warnings_as_notes() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        yield
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        complain(message)
