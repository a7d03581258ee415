"""Work out the arithmetic of an input file. Nothing in it is ever run."""

import ast
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

from joulefront.tune.input_files import NotSure, shown

_LONGEST = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Mod: math.fmod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: Mapping[str, Callable[[float], float]] = {
    "floor": math.floor,
    "ceil": math.ceil,
    "round": lambda value: math.floor(value + 0.5),
    "int": int,
    "double": float,
    "sqrt": math.sqrt,
}


def evaluate(text: str, value_of: Callable[[str], float], divides_whole: bool = False) -> float:
    """`value_of` gives a name's value. With `divides_whole`, 7/2 is 3, as it is in Tcl."""
    doubt = NotSure(f"'{shown(text)[:60]}' cannot be worked out beforehand")

    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(int() | float() as number):
                return number
            case ast.Name(name):
                return value_of(name)
            case ast.BinOp(left, ast.Div(), right):
                above, below = value(left), value(right)
                is_whole = divides_whole and isinstance(above, int) and isinstance(below, int)
                return above // below if is_whole else above / below
            # Languages differ in the order of `-2^2` and `2^3^2`.
            case ast.UnaryOp(_, ast.BinOp(_, ast.Pow())):
                raise doubt
            case ast.BinOp(_, ast.Pow(), ast.BinOp(_, ast.Pow())):
                raise doubt
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return _OPERATORS[type(sign)](value(left), value(right))
            case ast.UnaryOp(unary, operand):
                return _OPERATORS[type(unary)](value(operand))
            case ast.Call(ast.Name(name), [argument], []):
                return _FUNCTIONS[name](value(argument))
        raise doubt

    if len(text) > _LONGEST:
        raise doubt
    try:
        result: float = value(ast.parse(text.strip(), mode="eval").body)
        if math.isfinite(result):
            return result
    except (SyntaxError, KeyError, ValueError, ArithmeticError, RecursionError):
        pass
    raise doubt
