"""Linear equations in a model's coefficients, such as `a = 2 * b`, as text.

A coefficient's name can hold any character, so at each place the longest name that fits is taken
before anything else is tried.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from regformula import limits
from regformula.errors import FormulaError, listing, suggestion

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_OPERATORS = r"==?|[-+*/()]"


class _Token(NamedTuple):
    text: str
    # A multiple of each coefficient, and then a constant. None for an operator.
    value: np.ndarray | None = None


def _without_spaces(text: str) -> str:
    return "".join(text.split())


class EquationReader:
    """Reads equations in some names."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(names)
        longest_first = sorted(names, key=len, reverse=True)
        spellings = (r"\s*".join(map(re.escape, name.split())) for name in longest_first)
        known = "|".join(spellings) or "(?!)"
        self._pattern = re.compile(rf"\s*(?:({known})(?![\w.])|({_NUMBER})|({_OPERATORS}))")

    def read(self, text: str) -> tuple[np.ndarray, float]:
        """Give the multiples of the coefficients and what their sum equals, by default 0."""
        self._text, self._tokens = text, self._split(text)[::-1]
        difference = self._sum(0)
        if self._take("=", "=="):
            difference = difference - self._sum(0)
        if self._tokens:
            raise self._error(f"{self._tokens[-1].text!r} is out of place.")
        if not np.isfinite(difference).all():
            raise self._error("It has a number that is not finite.")
        if not difference[:-1].any():
            raise self._error("No coefficient is left in it.")
        return difference[:-1], 0.0 - float(difference[-1])

    def _error(self, problem: str) -> FormulaError:
        return FormulaError(
            f"Cannot read the hypothesis {self._text!r:.200}. {problem} "
            "Write a linear equation, such as 'a = 2 * b' or 'a + b = 1'."
        )

    def _split(self, text: str) -> list[_Token]:
        tokens: list[_Token] = []
        self._text, at = text, 0
        while at < len(text.rstrip()):
            if (found := self._pattern.match(text, at)) is None:
                start = at - len(tokens[-1].text) if tokens and text[at] == ":" else at
                word = re.split(r"\s[-+*/]\s|=", text[start:].strip())[0].strip()
                raise self._error(
                    f"The model has no coefficient {word!r}.{suggestion(word, self._names)} "
                    f"Its coefficients are {listing(self._names, 10)}."
                )
            name, number, operator = found.groups()
            value = None if operator else np.zeros(len(self._names) + 1)
            if value is not None:
                value[-1 if number else self._place(name)] = float(number or 1)
            tokens.append(_Token(name or number or operator, value))
            at = found.end()
        return tokens

    def _place(self, name: str) -> int:
        places = [i for i, known in enumerate(self._names) if known == name] or [
            i
            for i, known in enumerate(self._names)
            if _without_spaces(known) == _without_spaces(name)
        ]
        if len(places) > 1:
            raise self._error(f"Several coefficients are named {name!r}. Rename a column or level.")
        return places[0]

    def _take(self, *operators: str) -> str | None:
        if self._tokens and self._tokens[-1].value is None and self._tokens[-1].text in operators:
            return self._tokens.pop().text
        return None

    def _sum(self, depth: int) -> np.ndarray:
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total = total + self._product(depth) * (-1 if sign == "-" else 1)
        return total

    def _product(self, depth: int) -> np.ndarray:
        value = self._factor(depth)
        while (operator := self._take("*", "/")) or self._is_multiple(value):
            other = self._factor(depth)
            if other[:-1].any() and (operator == "/" or value[:-1].any()):
                raise self._error("It is not linear in the coefficients.")
            if operator == "/":
                value = value / other[-1]
            else:
                value = other * value[-1] if other[:-1].any() else value * other[-1]
        return value

    def _is_multiple(self, value: np.ndarray) -> bool:
        """Tell whether a number stands right before a name, as in `2 b`."""
        following = self._tokens[-1].value if self._tokens else None
        return following is not None and bool(following[:-1].any() and not value[:-1].any())

    def _factor(self, depth: int) -> np.ndarray:
        if depth > limits.FORMULA_DEPTH:
            raise self._error("It is nested too deeply.")
        if sign := self._take("+", "-"):
            value = self._factor(depth + 1)
            return -value if sign == "-" else value
        if self._take("("):
            value = self._sum(depth + 1)
            if not self._take(")"):
                raise self._error("A parenthesis is not closed.")
            return value
        if not self._tokens or self._tokens[-1].value is None:
            raise self._error("A coefficient or a number is missing.")
        return np.asarray(self._tokens.pop().value)
