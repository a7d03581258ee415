"""A claim's quantity: arithmetic on named figures. It is parsed, and never run as code."""

import ast
import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from joulefront.errors import BadInput

# A number, the function, a name in braces, or a plain one such as latency.bcast.8.
_WORD = re.compile(r"[0-9.]+(?:[eE][-+]?[0-9]+)?|abs(?=\s*\()|\{([^{}]+)\}|([^\W\d][\w.]*)")
_OPERATORS = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}


class Formula:
    def __init__(self, text: str) -> None:
        self._aliases: dict[str, str] = {}
        source = _WORD.sub(self._alias, " ".join(text.split()))
        self.names = list(dict.fromkeys(self._aliases.values()))
        try:
            if "#" in source:
                raise SyntaxError
            self._root = ast.parse(source.strip(), mode="eval").body
            self._check(self._root)
        except (SyntaxError, OverflowError, ValueError):  # the last: NUL, in early Python 3.11
            raise BadInput(
                f"cannot read '{text}': use names, numbers, + - * /, brackets and abs(); "
                "write a name with other signs in it as {my name}"
            ) from None
        if not self.names:
            raise BadInput(f"'{text}' names no column or metric")

    def _alias(self, word: re.Match[str]) -> str:
        if not (name := word[1] or word[2]):
            return word[0]
        self._aliases[alias := f"x{len(self._aliases)}"] = name
        return f" {alias} "

    def _check(self, node: ast.expr) -> None:
        match node:
            case ast.Name(alias) if alias in self._aliases:
                pass
            case ast.Constant(int() | float() as value) if math.isfinite(value):
                pass
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                self._check(left)
                self._check(right)
            case ast.UnaryOp(ast.USub(), inner) | ast.Call(ast.Name("abs"), [inner], []):
                self._check(inner)
            case _:
                raise SyntaxError

    @property
    def is_one_name(self) -> bool:
        return isinstance(self._root, ast.Name)

    def values(self, figures: Mapping[str, ArrayLike]) -> list[float]:
        """Evaluate the formula, for each launch if figures are lists. x / 0 is not finite."""
        with np.errstate(all="ignore"):
            return list(np.atleast_1d(self._values(self._root, figures)).tolist())

    def _values(self, node: ast.expr, figures: Mapping[str, ArrayLike]) -> Any:
        match node:
            case ast.Name(alias):
                return np.asarray(figures[self._aliases[alias]], dtype=float)
            case ast.BinOp(left, sign, right):
                sides = self._values(left, figures), self._values(right, figures)
                return _OPERATORS[type(sign)](*sides)
            case ast.UnaryOp(_, inner):
                return -self._values(inner, figures)
            case ast.Call(_, [inner]):
                return abs(self._values(inner, figures))
        return float(ast.literal_eval(node))

    def unit(self, units: Mapping[str, str | None]) -> str | None:
        """The formula's unit, such as `J*s`. It is empty for a pure number and None if unknown."""
        if any(units[name] is None for name in self.names):
            return None
        powers = self._powers(self._root, units)
        if powers is None:
            return None
        above, below = sorted((+powers).elements()), sorted((-powers).elements())
        return "/".join(["*".join(above) or ("1" if below else ""), *below])

    def _powers(self, node: ast.expr, units: Mapping[str, str | None]) -> Counter[str] | None:
        match node:
            case ast.Name(alias):
                return Counter(filter(None, [units[self._aliases[alias]]]))
            case ast.UnaryOp(_, inner) | ast.Call(_, [inner]):
                return self._powers(inner, units)
            case ast.BinOp(left, sign, right):
                first, second = self._powers(left, units), self._powers(right, units)
                if first is None or second is None:
                    return None
                if isinstance(sign, ast.Add | ast.Sub):
                    return first if first == second else None
                (first.update if isinstance(sign, ast.Mult) else first.subtract)(second)
                return first
        return Counter()
