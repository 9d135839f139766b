"""Python's operators, the ufuncs that they stand for, and how they are written."""

# (name in the operator module, ufunc, symbol)
ARITHMETIC = (
    ("add", "add", "+"),
    ("sub", "subtract", "-"),
    ("mul", "multiply", "*"),
    ("truediv", "divide", "/"),
    ("floordiv", "floor_divide", "//"),
    ("mod", "remainder", "%"),
    ("pow", "power", "**"),
    ("matmul", "matmul", "@"),
    ("and", "bitwise_and", "&"),
    ("or", "bitwise_or", "|"),
    ("xor", "bitwise_xor", "^"),
    ("lshift", "left_shift", "<<"),
    ("rshift", "right_shift", ">>"),
)
COMPARISONS = (
    ("lt", "less", "<"),
    ("le", "less_equal", "<="),
    ("gt", "greater", ">"),
    ("ge", "greater_equal", ">="),
    ("eq", "equal", "=="),
    ("ne", "not_equal", "!="),
)
UNARY = (("neg", "negative", "-"), ("pos", "positive", "+"), ("invert", "invert", "~"))

SYMBOLS = {ufunc: symbol for _, ufunc, symbol in (*ARITHMETIC, *COMPARISONS, *UNARY)}
