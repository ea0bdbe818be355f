"""The lower half of the grammar: scopes, numbers and lambdas.

A name has one type throughout, so names can shadow each other freely. Every callable takes a number and returns one.
"""

from dataclasses import dataclass, field

from hypothesis import strategies as st

# Among them are names that generated code would like to use, a private one, a builtin and one outside ASCII.
NUMBERS = ["size", "rate", "x", "i", "größe", "__secret", "partial", "id", "_size", "args", "self"]
CALLABLES = ["scale", "step", "f", "_work", "__hidden", "shift", "fn", "maß", "apply", "func", "g", "h"]
CLASSES = ["Job", "Scale", "_Step", "Box"]


@dataclass
class Scope:
    kind: str
    """`module`, `script` (top-level code that does the work) or `function`."""
    depth: int = 0
    numbers: list[str] = field(default_factory=list)
    """Expressions, mostly names, that give a number here."""
    callables: list[str] = field(default_factory=list)
    lists: list[str] = field(default_factory=list)
    own: list[str] = field(default_factory=list)
    """The numbers that a statement here may rebind."""
    taken: set[str] = field(default_factory=set)
    """The names of callables and classes, here and further out."""

    def inner(self, bound=(), in_class=False):
        def visible(names):
            hidden = [name for name in names if name.startswith("self.") and "self" in bound]
            return [name for name in names if name not in hidden and not (in_class and "__" in name)]

        numbers = [name for name in visible(self.numbers) if name not in bound and not name.startswith("super")]
        callables, lists = visible(self.callables), visible(self.lists)
        return Scope("function", self.depth + 1, [*bound, *numbers], callables, lists, [*bound], set(self.taken))

    def branch(self):
        """For a block whose definitions may not have happened once it ends."""
        copies = (list(self.numbers), list(self.callables), list(self.lists))
        return Scope(self.kind, self.depth + 1, *copies, self.own, self.taken)


class Expressions:
    def __init__(self, draw):
        self._draw = draw
        self._serial = 0

    def between(self, low, high):
        return self._draw(st.integers(low, high))

    def pick(self, options):
        return options[self.between(0, len(options) - 1)]

    def one_in(self, count):
        """Shrinks to False."""
        return self.between(1, count) == count // 2 + 1

    def serial(self):
        self._serial += 1
        return self._serial

    def comment(self):
        return f"# note {self.serial()}" + self.pick(["", ": lambda x: x", ", très bien"])

    def number_name(self, avoid=()):
        return self.pick([name for name in NUMBERS if name not in avoid])

    def fresh(self, scope, pool):
        name = self.pick([name for name in pool if name not in scope.taken] or [f"{pool[0]}{self.serial()}"])
        scope.taken.add(name)
        return name

    def atom(self, scope):
        return self.pick([*scope.numbers, *scope.numbers, str(self.between(1, 9))])

    def number(self, scope, depth=0):
        if depth > 1:
            return self.atom(scope)
        forms = [self._atom, self._operation, self._operation, self._operation, self._call, self._call, self._unusual]
        return self.pick(forms)(scope, depth + 1)

    def _atom(self, scope, depth):
        return self.atom(scope)

    def _operation(self, scope, depth):
        text = f"{self.number(scope, depth)} {self.pick('+-*')} {self.atom(scope)}"
        return text if depth == 1 else f"({text})"

    def _call(self, scope, depth):
        if scope.lists and self.one_in(3):
            return f"sum({self.pick(scope.lists)})"
        if not scope.callables:
            return self._operation(scope, depth)
        return f"{self.pick(scope.callables)}({self.number(scope, depth)})"

    def _unusual(self, scope, depth):
        name, value = self.number_name(), self.atom(scope)
        inside = self.number(scope.inner([name]), depth)
        return self.pick(
            [
                f"({value} if {self.atom(scope)} % 2 else {self.atom(scope)})",
                f"sum({inside} for {name} in (1, {value}))",
                f"max([{inside} for {name} in (2, {value})])",
                f"(lambda {name}: {inside})({value})",
                f"min(2, {value}, key=lambda {name}: {inside})",
                f"len(f'{{{value}:>3}}')",
                f"len(f'{{{value}=}}')",
                f'({value} + len("""a\n    b\n"""))',
            ]
        )

    def parameters(self, scope):
        """A parameter list that can be called with one number, and the scope inside."""
        first = self.number_name()
        second = self.number_name(avoid=[first])
        text, bound = self.pick(
            [
                *[(first, [first])] * 5,
                (f"{first}, {second}={self.atom(scope)}", [first, second]),
                (f"{first}, {second}={second if second in scope.numbers else 2}", [first, second]),
                (f"{first}, *, {second}={self.number(scope, 1)}", [first, second]),
                (f"{first}=3", [first]),
                (f"{first}, /", [first]),
                (f"{first}, *rest, **options", [first]),
            ]
        )
        return text, scope.inner(bound)

    def lambda_(self, scope):
        parameters, inner = self.parameters(scope)
        if self.one_in(8):
            name = self.number_name(avoid=inner.own)
            inner.numbers = [other for other in inner.numbers if other.partition(".")[0] != name]
            return f"lambda {parameters}: ({name} := {self.atom(inner)}) + {name}"
        body = self.number(inner)
        if self.one_in(8):
            gap = "\n" + " " * self.pick([8, 0, 13])
            return f"lambda {parameters}: (  {self.comment()}{gap}{body}  {self.comment()}{gap}+ {self.atom(inner)})"
        return f"lambda {parameters}: {body}"

    def callable_(self, scope):
        if scope.callables and not self.one_in(3):
            return self.pick(scope.callables[::-1])
        return self.lambda_(scope)
