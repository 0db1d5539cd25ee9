"""What every fitted kernel machine comes down to: weighted sums of kernel values, and a rule for the answer.

Estimators predict through it, and `export` turns it into integers.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit, softmax

from rankeye_models.kernels import Floats, Indices, Kernel, bands
from rankeye_models.svm.open_set import couple

Rule = Literal["value", "sign", "highest", "accepted", "votes"]
NONE = -1  # in place of an index into the classes


@dataclass(frozen=True, eq=False)
class Expansion:
    """Output c is d_c(x) = Σ_i weights[i, c] k(x, vectors[i]), coupled as in 4.1, plus biases[c].

    | rule     | outputs               | answer                                                          |
    | value    | one                   | d itself                                                        |
    | sign     | one                   | classes[1] where d > 0, and classes[0] elsewhere                |
    | highest  | one for each class    | the class of the highest, and the first of equals               |
    | accepted | one for each class    | the same if it is 0 or more, and `reject_label` if not          |
    | votes    | one for each i < j,   | d > 0 is a vote for i, and any other for j; the class with most |
    |          | (0,1), (0,2) ...(1,2) | votes wins, and the first of equals, as in libsvm               |
    """

    kernel: Kernel
    vectors: Floats  # (count, inputs); the count may be 0
    weights: Any  # (count, outputs): an array, or a SciPy sparse one
    biases: Floats  # (outputs,)
    rule: Rule
    classes: NDArray[Any] | None = None  # for every rule but "value"
    reject_label: Any = None
    coupling: float = 0.0
    break_ties: bool = False  # equal "votes" go to the class whose outputs lead by most, not to the first
    logistic: bool = False  # the outputs of "sign" or "highest" are log-odds, so there are probabilities
    # Of "value": the posterior covariance of the weights and, last, the bias. Shape (count + 1, count + 1).
    covariance: Floats | None = None
    noise: float = 0.0  # the variance of the targets about d

    def outputs(self, x: Floats) -> Floats:
        """d_c(x), of shape (rows, outputs)."""
        sums: Floats = np.zeros((len(x), len(self.biases)))
        if len(self.vectors) and len(x):
            sums = self.kernel.expand(x, self.vectors, self.weights)
        return (couple(sums, self.coupling) if self.coupling else sums) + self.biases

    def predict(self, x: Floats) -> NDArray[Any]:
        """Each row's value, label or `reject_label`."""
        outputs = self.outputs(x)
        if self.classes is None:
            return outputs[:, 0]
        answers = self.classes
        if self.rule == "accepted":
            # numpy would quietly turn numbers into texts, or booleans into numbers, to mix the two.
            kinds = {answers.dtype.kind, np.asarray(self.reject_label).dtype.kind}
            alike = len(kinds) == 1 or kinds <= set("iuf")
            answers = np.append(answers if alike else answers.astype(object), [self.reject_label])
        return np.take(answers, self.choose(outputs))

    def choose(self, outputs: Floats) -> Indices:
        """Each row's index into `classes`, or NONE."""
        if self.rule == "sign":
            return (outputs[:, 0] > 0).astype(np.intp)
        best: Indices = (self._standing(outputs) if self.rule == "votes" else outputs).argmax(axis=1)
        return np.where(outputs.max(axis=1) >= 0, best, NONE) if self.rule == "accepted" else best

    def votes(self, outputs: Floats) -> Indices:
        """The pairs that each class wins, of shape (rows, classes)."""
        assert self.classes is not None
        count = len(self.classes)
        first, second = np.triu_indices(count, 1)
        winners = np.where(outputs > 0, first, second) + count * np.arange(len(outputs))[:, None]
        return np.bincount(winners.ravel(), minlength=count * len(outputs)).reshape(-1, count)

    def leads(self, outputs: Floats) -> Floats:
        """The sum of each class's outputs over the others, of shape (rows, classes)."""
        assert self.classes is not None
        leads = np.zeros((len(self.classes), len(outputs)))
        for output, (first, second) in zip(outputs.T, combinations(range(len(leads)), 2), strict=True):
            leads[first] += output
            leads[second] -= output
        return leads.T

    def _standing(self, outputs: Floats) -> NDArray[Any]:
        votes = self.votes(outputs)
        if not self.break_ties:
            return votes
        return np.where(votes == votes.max(axis=1, keepdims=True), self.leads(outputs), -np.inf)

    def probabilities(self, x: Floats) -> Floats:
        """Each class's sigmoid, scaled so that a row sums to 1. With one output, σ(-d) and σ(d)."""
        outputs = self.outputs(x)
        odds = np.hstack([-outputs, outputs]) if self.rule == "sign" else outputs
        return np.asarray(softmax(log_expit(odds), axis=1))

    def deviations(self, x: Floats) -> Floats:
        """The predictive standard deviation √(noise + φᵀ covariance φ). φ is the kernel values, then 1."""
        assert self.covariance is not None
        variances = np.zeros(len(x))
        for part in bands(len(x), len(self.covariance)):
            basis = np.ones((len(x[part]), len(self.covariance)))
            if len(self.vectors):
                basis[:, :-1] = self.kernel(x[part], self.vectors)
            variances[part] = np.einsum("ij,ij->i", basis @ self.covariance, basis)
        return np.sqrt(self.noise + np.maximum(variances, 0))
