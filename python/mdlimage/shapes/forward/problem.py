"""A reason not to trust a fit."""

from collections.abc import Iterable
from typing import Self

MOST_EXCESS_VARIANCE = 1.5  # a residual with more than this many times the stated noise variance is a problem


class Problem(str):
    """Words that say what is wrong with a fit, and why. They may be reworded; `code` stays.

    Attributes:
        code: A short name for the kind of problem.
        curves: The curves that it puts in doubt, or None for all of them.
    """

    code: str
    curves: tuple[int, ...] | None

    def __new__(cls, code: str, words: str, curves: Iterable[int] | None = None) -> Self:
        problem = super().__new__(cls, words)
        problem.code, problem.curves = code, None if curves is None else tuple(sorted(map(int, curves)))
        return problem

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.code, str(self), self.curves)
