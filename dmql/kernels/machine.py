"""Processor instructions that Numba does not expose. LLVM emulates any that a machine lacks.

`Lanes` is a value of eight 64-bit words with the operators `&`, `^`, `+`, `<<` and `>>`. Numba's
own vectorizer only pays off on long loops, and most bitsets are a few words long. `Reals` is
a value of 32 doubles with `+`, `-` and `*`, each rounded as the scalar operation is.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from dmql.kernels.jit import inner

LANES = 8

_INT32, _WORD = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _instruction(result: Any, *operands: Any) -> Callable[[Callable[..., Any]], Any]:
    """Turns a function that emits LLVM into one that kernels call.

    An operand given as `types.Array` takes any array, and arrives as the pointer to its data.
    """

    def define(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: list[Any]) -> Any:
            values = [
                context.make_array(type_)(context, builder, value).data
                if isinstance(type_, types.Array)
                else value
                for type_, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *values)
            return context.get_dummy_value() if result is types.void else emitted

        def typed(*given: Any) -> Any:
            pairs = zip(operands, given, strict=True)
            return result(*(g if o is types.Array else o for o, g in pairs)), generate

        # Numba reads the number of operands from the function's own parameters.
        by_arity: list[Callable[..., Any]] = [
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
        ]
        return intrinsic(by_arity[len(operands) - 1])

    return define


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _address(builder: Any, data: Any, index: Any, pointee: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@_instruction(types.uint64, types.int64)
def bit(builder: Any, position: Any) -> Any:
    """The word with one bit set, at the position modulo 64."""
    return builder.shl(_WORD(1), builder.and_(position, _WORD(63)))


@_instruction(types.int64, types.uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    return builder.cttz(word, ir.IntType(1)(0))


@_instruction(types.uint64, types.uint64)
def without_lowest_bit(builder: Any, word: Any) -> Any:
    return builder.and_(word, builder.sub(word, _WORD(1)))


@_instruction(types.int64, types.uint64)
def bit_length(builder: Any, word: Any) -> Any:
    return builder.sub(_WORD(64), builder.ctlz(word, ir.IntType(1)(0)))


@_instruction(types.uint64, types.Array, types.int64)
def load_word(builder: Any, data: Any, index: Any) -> Any:
    """The eight bytes that start at an element."""
    return builder.load(_address(builder, data, index, _WORD), align=1)


@_instruction(types.void, types.Array, types.int64, types.uint64)
def store_word(builder: Any, data: Any, index: Any, word: Any) -> None:
    builder.store(word, _address(builder, data, index, _WORD), align=1)


@_instruction(types.void, types.Array, types.int64)
def prefetch(builder: Any, data: Any, index: Any) -> None:
    """Starts to bring an element into the cache. Any index is safe."""
    address = _address(builder, data, index, ir.IntType(8))
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT32(0), _INT32(3), _INT32(1))


@_instruction(types.void, types.Array, types.int64, types.complex128)
def add_complex(builder: Any, data: Any, index: Any, number: Any) -> None:
    """Adds to both parts of an element at once."""
    pair = ir.VectorType(ir.DoubleType(), 2)(None)
    for part in range(2):
        pair = builder.insert_element(pair, builder.extract_value(number, part), _INT32(part))
    address = _address(builder, data, index, pair.type)
    builder.store(builder.fadd(builder.load(address, align=8), pair), address, align=8)


@_instruction(_lanes, types.Array, types.int64)
def load_lanes(builder: Any, data: Any, index: Any) -> Any:
    """The 64 bytes that start at an element."""
    return builder.load(_address(builder, data, index, _VECTOR), align=1)


@_instruction(types.void, types.Array, types.int64, _lanes)
def store_lanes(builder: Any, data: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, _address(builder, data, index, _VECTOR), align=1)


@_instruction(_lanes, types.uint64)
def fill_lanes(builder: Any, word: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), word, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)(None))


@_instruction(_lanes, _lanes)
def count_lane_bits(builder: Any, lanes: Any) -> Any:
    return _call(builder, f"llvm.ctpop.v{LANES}i64", _VECTOR, lanes)


@_instruction(types.int64, _lanes)
def sum_lanes(builder: Any, lanes: Any) -> Any:
    return _call(builder, f"llvm.vector.reduce.add.v{LANES}i64", _WORD, lanes)


def _define_operator(
    python_operator: Callable[..., Any], instruction: str, kind: Any = _lanes
) -> None:
    type_callable(python_operator)(lambda _: lambda a, b: kind if a == b == kind else None)
    lower_builtin(python_operator, kind, kind)(
        lambda _, builder, __, values: getattr(builder, instruction)(*values)
    )


_define_operator(operator.and_, "and_")
_define_operator(operator.xor, "xor")
_define_operator(operator.add, "add")
_define_operator(operator.lshift, "shl")
_define_operator(operator.rshift, "lshr")


REALS = 32

Reals: TypeAlias = Any
_DOUBLES = ir.VectorType(ir.DoubleType(), REALS)


class _RealsType(types.Type):  # type: ignore[misc]
    pass


_reals = _RealsType("Reals")
register_model(_RealsType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _DOUBLES))
_define_operator(operator.add, "fadd", _reals)
_define_operator(operator.sub, "fsub", _reals)
_define_operator(operator.mul, "fmul", _reals)


@_instruction(_reals, types.Array, types.int64)
def load_reals(builder: Any, data: Any, index: Any) -> Any:
    return builder.load(_address(builder, data, index, _DOUBLES), align=8)


@_instruction(types.void, types.Array, types.int64, _reals)
def store_reals(builder: Any, data: Any, index: Any, reals: Any) -> None:
    builder.store(reals, _address(builder, data, index, _DOUBLES), align=8)


@_instruction(_reals, types.float64)
def fill_reals(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_DOUBLES(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, REALS)(None))


@_instruction(_reals, _reals, _reals)
def lesser_reals(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_instruction(_reals, _reals, _reals)
def greater_reals(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


@_instruction(_reals, _reals)
def root_reals(builder: Any, reals: Any) -> Any:
    return _call(builder, f"llvm.sqrt.v{REALS}f64", _DOUBLES, reals)


@_instruction(types.uint64, _reals, _reals)
def reals_at_most(builder: Any, left: Any, right: Any) -> Any:
    """A bit for each place at which the left does not exceed the right."""
    flags = builder.fcmp_ordered("<=", left, right)
    return builder.zext(builder.bitcast(flags, ir.IntType(REALS)), _WORD)


@_instruction(_reals, types.uint64, _reals, _reals)
def choose_reals(builder: Any, bits: Any, if_set: Any, if_clear: Any) -> Any:
    flags = builder.trunc(bits, ir.IntType(REALS))
    return builder.select(
        builder.bitcast(flags, ir.VectorType(ir.IntType(1), REALS)), if_set, if_clear
    )


@_instruction(types.int64, types.uint64)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@inner
def least(a: int, b: int) -> int:
    """Compiles many times faster than the built-in `min`."""
    return a if a < b else b
