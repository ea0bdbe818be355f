"""The grammar's functions and classes. Each form returns lines, indented by tabs, and adds a callable to the scope."""

from properties.expressions import CALLABLES, CLASSES, Expressions

COMPOUND = ("def ", "class ", "if ", "for ", "try:", "@")
DECORATORS = {
    "plus_one": "def plus_one(function):\n\treturn lambda value: function(value) + 1",
    "announced": "def announced(function):\n\tprint('defined')\n\treturn function",
    "doubled": (
        "def doubled(function):\n\t@functools.wraps(function)\n\tdef wrapper(*args, **kwargs):\n"
        "\t\treturn 2 * function(*args, **kwargs)\n\n\treturn wrapper"
    ),
}


def indented(lines):
    return ["\t" + line if line else line for line in lines]


class Definitions(Expressions):
    def definition(self, scope):
        common = [self._assigned_lambda, self._function, self._function, self._function]
        rare = [self._recursive, self._generator, self._counter, self._class, self._class, self._wrapped, self._record]
        name = self.fresh(scope, CALLABLES)
        lines = self.pick(common + rare if scope.depth < 3 else common[:1])(scope, name)
        scope.callables.append(name)
        return lines

    def locals_(self, scope, avoid=()):
        """Binds the function's own numbers before anything reads them."""
        names = {self.number_name([*scope.own, *avoid]): None for _ in range(self.between(0, 2))}
        scope.numbers = [other for other in scope.numbers if other.partition(".")[0] not in names]
        lines = []
        for name in names:
            lines.append(f"{name} = {self.number(scope)}")
            scope.numbers.insert(0, name)
            scope.own.append(name)
        return lines

    def body(self, scope):
        lines = self.pick([[], [], ['"""Does the work."""'], ['"""Two\n    lines.\n    """'], [self.comment()]])
        lines += self.locals_(scope)
        if self.one_in(4):
            lines += self.definition(scope)
        if scope.lists and self.one_in(4):
            lines.append(f"{self.pick(scope.lists)}.append({self.atom(scope)})")
        if self.one_in(8):
            lines.append(f"{self.pick(scope.own)} += {self.atom(scope)}")
        return [*lines, f"return {self.number(scope)}" + (f"  {self.comment()}" if self.one_in(6) else "")]

    def suite(self, header, lines):
        is_simple = not any("#" in line or line.startswith(COMPOUND) for line in lines)
        if is_simple and self.one_in(6):
            return [f"{header} {'; '.join(filter(None, lines))}"]
        return [header + (f"  {self.comment()}" if self.one_in(10) else ""), *indented(lines)]

    def _assigned_lambda(self, scope, name):
        return [f"{name} = {self.lambda_(scope)}" + (f"  {self.comment()}" if self.one_in(6) else "")]

    def _function(self, scope, name):
        parameters, inner = self.parameters(scope)
        decorators = ["@" + self.pick(list(DECORATORS))] if self.one_in(6) else []
        return decorators + self.suite(f"def {name}({parameters}){self.pick(['', '', ' -> int'])}:", self.body(inner))

    def _recursive(self, scope, name):
        inner = scope.inner(["n"])
        other = self.fresh(scope, CALLABLES) if self.one_in(3) else name
        step = f"return {self.number(inner)} + ({other}(n % 4 - 1) if n % 4 else 0)"
        lines = self.suite(f"def {name}(n):", [step])
        return lines if other == name else lines + self.suite(f"def {other}(n):", [f"return {name}(n) * 2"])

    def _generator(self, scope, name):
        parameters, inner = self.parameters(scope)
        generator = self.fresh(scope, CALLABLES)
        lines = self.suite(f"def {generator}({parameters}):", [f"yield {self.number(inner)}" for _ in range(2)])
        return [*lines, f"{name} = lambda n: sum({generator}(n))"]

    def _counter(self, scope, name):
        if scope.kind != "function":
            return self._function(scope, name)
        shared = scope.own and self.one_in(4)
        count = self.pick(scope.own) if shared else f"count{self.serial()}"
        body = [f"nonlocal {count}", f"{count} += {self.atom(scope.inner(['n']))}", f"return {count} + n"]
        return ([] if shared else [f"{count} = {self.atom(scope)}"]) + self.suite(f"def {name}(n):", body)

    def _wrapped(self, scope, name):
        forms = [
            f"functools.partial({self.callable_(scope)})",
            f"{self.pick(list(DECORATORS))}({self.callable_(scope)})",
            f"{{'a': {self.callable_(scope)}}}['a']",
            f"({self.callable_(scope)}) if {self.atom(scope)} % 2 else abs",
            f"collections.defaultdict(lambda: {self.number(scope.inner())}).__getitem__",
        ]
        return [f"{name} = {self.pick(forms)}"]

    def _record(self, scope, name):
        cls, record = self.fresh(scope, CLASSES), f"record{self.serial()}"
        return [
            f"{cls} = collections.namedtuple('{cls}', 'low high')",
            f"{record} = {cls}(1, {self.atom(scope)})",
            f"{name} = lambda n: {record}.high + n",
        ]

    def _class(self, scope, name):
        cls, attribute = self.fresh(scope, CLASSES), self.pick(["size", "_size", "__size"])
        method = self.pick(["__call__", "run"])
        initializer = self._method_scope(scope)
        members = self.suite("def __init__(self, n):", [f"self.{attribute} = {self.number(initializer)}"])
        inner = self._method_scope(scope, f"self.{attribute}")
        if self.one_in(4):
            members = [f"unit = {self.atom(scope.inner(in_class=True)) if self.one_in(4) else 7}", "", *members]
            inner.numbers.insert(0, "self.unit")
        members += ["", *self.suite(f"def {method}(self, n):", [f"return {self.number(inner)}"])]
        lines = [f"class {cls}:", *indented(members)]
        if self.one_in(4):
            base, cls = cls, self.fresh(scope, CLASSES)
            call = self.pick([f"super().{method}(n)", f"super({cls}, self).{method}(n)", f"{base}.{method}(self, n)"])
            override = self.suite(f"def {method}(self, n):", [f"return {call} + {self.atom(initializer)}"])
            lines += ["", f"class {cls}({base}):", *indented(override)]
        return [*lines, "", f"{name} = {cls}({self.atom(scope)})" + (".run" if method == "run" else "")]

    def _method_scope(self, scope, *attributes):
        inner = scope.inner(["self", "n"], in_class=True)
        inner.numbers = [*attributes, *inner.numbers[1:]]
        return inner
