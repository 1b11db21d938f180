"""The search itself: one queue of proposals, one budget, and one rule, which keeps what shortens the description."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from mdlimage._types import Floats
from mdlimage.shapes.posterior.explanation import Explanation
from mdlimage.shapes.posterior.settling import Settled, settle

LEAST_GAIN = 0.3  # nats; less is rounding
START_ROUNDS, MOVE_ROUNDS = 12, 8  # the rounds that a fresh explanation and a changed one may take to settle
_BUDGET_WORK = 4e9  # the `Explanation.work` of failed proposals that uses up a budget of 1
_PRICE_RANGE = (1 / 40, 1 / 2)  # the least and the most that one failure costs
_PRICE_OF_SUCCESS = 0.25  # as a share of the price of a failure
_SAME_PLACE = 0.5  # proposals within this many cycles of the highest frequency act at the same place


class Proposal(NamedTuple):
    """Another explanation of the same data, which is built only if its turn comes.

    Attributes:
        kind: What it changes, as the trace names it.
        build: Returns the explanation, or None if there turns out to be nothing to try.
        place: Where it acts. It is not tried again where its kind has failed. Without a place, a kind is tried once.
        margin: The nats by which it must win.
        rounds: How long it may take to settle.
        accepts: What must hold once it has settled.
    """

    kind: str
    build: Callable[[], Explanation | None]
    place: Floats | None = None
    margin: float = LEAST_GAIN
    rounds: int = MOVE_ROUNDS
    accepts: Callable[[Settled], bool] = lambda settled: True


Proposer = Callable[[Explanation], Iterable[Proposal]]


class Step(NamedTuple):
    """One line of a search's trace. `gain` is in nats, and NaN where there was nothing to compare with."""

    kind: str
    curves: int
    gain: float
    kept: bool


class Trace(tuple[Step, ...]):
    """What a search tried, in order. It prints as a table."""

    def __str__(self) -> str:
        rows = [f"{'proposal':<24}curves  nats saved"]
        for kind, curves, gain, kept in self:
            rows.append(f"{kind:<24}{curves:>6}{'' if np.isnan(gain) else f'{gain:.1f}':>12}{'  kept' * kept}")
        return "\n".join(rows)


@dataclass
class Search:
    """The state of one fit's search.

    Attributes:
        fixed_topology: Whether settling must keep every curve.
        advance: Called after each round of work.
        disabled: Kinds of proposal and rules to pass over, so that a benchmark can measure what each is worth. The
            first word of a kind stands for all that begin with it.
        budget: What is left to spend on proposals. It depends on the data alone, never on the clock.
    """

    fixed_topology: bool = False
    advance: Callable[[], object] = lambda: None
    disabled: Collection[str] = ()
    budget: float = 1.0
    _steps: list[Step] = field(default_factory=list)
    _spent: list[tuple[str, Floats | None]] = field(default_factory=list)

    @property
    def trace(self) -> Trace:
        return Trace(self._steps)

    def allows(self, kind: str) -> bool:
        return kind not in self.disabled and kind.split()[0] not in self.disabled

    def restarted(self, rule: str) -> Search:
        """Return a search of other data, which a rule has chosen. It carries on this one's trace."""
        self._steps.append(Step(rule, 0, np.nan, True))
        return replace(self, _spent=[])

    def apart(self) -> Search:
        """Return a search with the same settings, and a trace and a budget of its own."""
        return replace(self, _steps=[], _spent=[])

    def adopt(self, kind: str, state: Explanation, rounds: int = START_ROUNDS) -> Settled:
        """Settle an explanation that has no rival: the first, or the best so far on other data."""
        settled = settle(state, rounds, fixed_topology=self.fixed_topology, advance=self.advance)
        self._steps.append(Step(kind, len(settled.explanation.curves), np.nan, True))
        self._spent = [(name, place) for name, place in self._spent if place is None]
        return settled

    def improve(
        self, best: Settled, proposers: Sequence[Proposer], until: Callable[[Settled], object] = lambda best: False
    ) -> Settled:
        """Try proposals until none is left, the budget is spent, or `until` holds.

        Proposers are asked in order, and lazily. After each success the queue starts again from the first.
        """
        while not until(best) and (better := self._first_success(best, proposers)) is not None:
            best = better
        return best

    def _first_success(self, best: Settled, proposers: Sequence[Proposer]) -> Settled | None:
        state = best.explanation
        price = float(np.clip(state.work / _BUDGET_WORK, *_PRICE_RANGE))
        for proposal in chain.from_iterable(proposer(state) for proposer in proposers if self.budget > 0):
            if self._is_spent(proposal, _SAME_PLACE / state.data.highest):
                continue
            built = proposal.build()
            trial = None if built is None else self._tried(proposal, built, best)
            if trial is None or proposal.place is None:
                self._spent.append((proposal.kind, proposal.place))
            if built is not None:
                self.budget -= price if trial is None else price * _PRICE_OF_SUCCESS
            if trial is not None or self.budget <= 0:
                return trial
        return None

    def _is_spent(self, proposal: Proposal, near: float) -> bool:
        return not self.allows(proposal.kind) or any(
            kind == proposal.kind
            and (place is None or proposal.place is None or np.hypot(*(place - proposal.place)) < near)
            for kind, place in self._spent
        )

    def _tried(self, proposal: Proposal, state: Explanation, best: Settled) -> Settled | None:
        """Return the proposal, settled, if it wins."""
        to_beat = best.nats - (proposal.margin if self.allows("margin") else min(proposal.margin, LEAST_GAIN))
        trial = settle(
            state, proposal.rounds, fixed_topology=self.fixed_topology, to_beat=to_beat, advance=self.advance
        )
        wins = trial.nats < to_beat and proposal.accepts(trial)
        self._steps.append(Step(proposal.kind, len(trial.explanation.curves), best.nats - trial.nats, wins))
        return trial if wins else None
