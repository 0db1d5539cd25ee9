"""The solver's matrix: kernel rows from BLAS, in a cache of bounded size."""

import numpy as np

from rankeye_models.kernels import EVERY, Floats, Gram, Indices, bands

FILL_VALUES = 1 << 24  # computed at once: enough rows for BLAS to reach its speed
GATHER_VALUES = 1 << 16  # read back at once: few enough to stay in the processor's cache
COSTLY_COLUMNS = 64  # with fewer, computing a kernel value again is quicker than looking it up


class RowCache:
    """Q_ij = k(x_i, x_j), times `cross` where i and j lie in different groups. Groups meet at `edges`.

    Rows are kept in a ring, so that BLAS writes each batch straight into its place.
    """

    def __init__(self, gram: Gram, edges: Indices, cross: float, dtype: type, megabytes: float) -> None:
        size = int(edges[-1])
        self.gram = gram
        self.edges = edges
        self.cross = cross
        self.dtype = dtype
        capacity = int(min(max(megabytes * 2**20 / (size * np.dtype(dtype).itemsize), 1), size))
        self.rows: Floats = np.empty((capacity, size), dtype)  # a page costs nothing until it is written
        self.slot_of = np.full(size, -1)
        self.row_in = np.full(capacity, -1)
        self.next_slot = 0
        self.computed = 0

    def block(self, chosen: Indices) -> Floats:
        """Q among the sorted indices `chosen`, as doubles."""
        slots = self.slot_of[chosen]
        held = slots >= 0
        if self.gram.width < COSTLY_COLUMNS or not held.any():
            return np.asarray(self._fresh_block(chosen), float)
        block = np.empty((len(chosen), len(chosen)))
        known = self.rows.take(slots[held, None] * self.rows.shape[1] + chosen)
        block[held] = known
        rest: Floats = np.empty((len(chosen) - len(known), len(chosen)), self.dtype)
        if len(rest):
            rest[:, held] = known[:, ~held].T
            rest[:, ~held] = self._fresh_block(chosen[~held])
        block[~held] = rest
        return block

    def add_rows(self, total: Floats, chosen: Indices, weights: Floats) -> None:
        """Add weights @ Q[chosen] to `total`, for sorted indices."""
        capacity, size = self.rows.shape
        weights = weights.astype(self.dtype)
        slots = self.slot_of[chosen]
        held = slots >= 0
        slots, held_weights = slots[held], weights[held]
        for part in bands(len(slots), size, GATHER_VALUES):
            total += np.dot(held_weights[part], self.rows.take(slots[part], axis=0))
        chosen, weights = chosen[~held], weights[~held]
        while len(chosen):
            count = min(len(chosen), max(1, FILL_VALUES // size), capacity - self.next_slot)
            total += np.dot(weights[:count], self._compute(chosen[:count]))
            chosen, weights = chosen[count:], weights[count:]

    def _fresh_block(self, chosen: Indices) -> Floats:
        block: Floats = np.empty((len(chosen), len(chosen)), self.dtype)
        self.gram.fill(chosen, chosen, block)
        self._couple(block, chosen, chosen)
        return block

    def _compute(self, chosen: Indices) -> Floats:
        place = slice(self.next_slot, self.next_slot + len(chosen))
        evicted = self.row_in[place]
        self.slot_of[evicted[evicted >= 0]] = -1
        self.row_in[place] = chosen
        self.slot_of[chosen] = np.arange(place.start, place.stop)
        self.next_slot = place.stop % len(self.rows)
        self.computed += len(chosen)
        self.gram.fill(chosen, EVERY, self.rows[place])
        self._couple(self.rows[place], chosen, None)
        return self.rows[place]

    def _couple(self, block: Floats, rows: Indices, columns: Indices | None) -> None:
        """Turn a block of kernel values into one of Q. No `columns` stands for all."""
        if len(self.edges) == 2:
            return
        tops = np.searchsorted(rows, self.edges)
        lefts = self.edges if columns is None else np.searchsorted(columns, self.edges)
        for group in np.flatnonzero(tops[:-1] < tops[1:]).tolist():
            band = block[tops[group] : tops[group + 1]]
            band[:, : lefts[group]] *= self.cross
            band[:, lefts[group + 1] :] *= self.cross
