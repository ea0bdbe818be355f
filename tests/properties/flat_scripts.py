"""Scripts with no main guard, whose statements build, alias and change the globals that their workers read."""

from hypothesis import strategies as st
from properties.definitions import Definitions, indented
from properties.expressions import Scope

NUMBERS = ["size", "rate", "limit", "total"]
PREAMBLE = [
    "from multiprocessing import Process",
    "",
    "",
    "class Config:",
    "    level = 1",
    "",
    "    def grow(self, amount):",
    "        self.level += amount",
    "",
    "",
    "def extend(values, value):",
    "    values.append(value)",
    "",
    "",
]


@st.composite
def flat_scripts(draw):
    """The bytes of a main.py."""
    return FlatScripts(draw).script()


class FlatScripts(Definitions):
    def script(self):
        self._scope = Scope("script")
        self._objects, self._actions = [], []
        early = [self._bind, self._bind, self._list, self._object, self._change, self._reader, self._action, self._show]
        late = [self._bind, self._show, self._show, self._launch, self._reader, self._change]
        lines = self._several(early, 2, 9) + self._launch() + self._several(late, 0, 3)
        return "".join(line.expandtabs(4) + "\n" for line in PREAMBLE + lines).encode()

    def _several(self, forms, least, most):
        return [line for _ in range(self.between(least, most)) for line in self.pick(forms)()]

    def _bind(self):
        name, value = self.pick(NUMBERS), self.number(self._scope)
        self._scope.numbers.append(name)
        self._scope.own.append(name)
        return self.pick(
            [
                [f"{name} = {value}"],
                [f"{name} = {value}  {self.comment()}"],
                [f"{name} = {value}; print({name})"],
                [f"{name}, _ = {value}, 0"],
                self.suite(f"for {name} in (1, {value}):", [self.pick(["pass", f"print({name})"])]),
                self.suite(f"if {value} % 2:", [f"{name} = 1"]) + self.suite("else:", [f"{name} = 2"]),
            ]
        )

    def _list(self):
        name = f"values{self.serial()}"
        sources = [form.format(other) for other in self._scope.lists for form in ("{}", "list({})", "[{}][0]")]
        line = f"{name} = {self.pick([f'[{self.atom(self._scope)}]', *sources])}"
        self._scope.lists.append(name)
        return [line]

    def _object(self):
        name = f"config{self.serial()}"
        lines = [f"{name} = {self.pick(['Config()', *self._objects])}"]
        if self._scope.lists and self.one_in(2):
            lines.append(f"{name}.values = {self.pick(self._scope.lists)}")
            self._scope.lists.append(f"{name}.values")
        self._objects.append(name)
        self._scope.numbers.append(f"{name}.level")
        return lines

    def _mutations(self):
        value = self.atom(self._scope)
        on_lists = ["{}.append({})", "{}[0] = {}", "extend({}, {})"]
        forms = [form.format(name, value) for name in self._scope.lists for form in on_lists]
        forms += [form.format(name, value) for name in self._objects for form in ("{}.grow({})", "{}.level = {}")]
        return [*forms, *self._actions, f"Config.level = {value}"]

    def _change(self):
        return [self.pick(self._mutations() + [f"{name} += 1" for name in self._scope.own])]

    def _reader(self):
        name = f"read{self.serial()}"
        default = self.pick(["", "", f", extra={self.atom(self._scope)}"])
        result = self.number(self._scope.inner(["n"])) + " + extra" * bool(default)
        self._scope.callables.append(name)
        return ["", "", f"def {name}(n{default}):", f"\treturn {result}", "", ""]

    def _action(self):
        name = f"update{self.serial()}"
        body = [self.pick(self._mutations())]
        if self._scope.own and self.one_in(2):
            body = [f"global {(target := self.pick(self._scope.own))}", f"{target} += 1"]
        self._actions.append(f"{name}()")
        return ["", "", f"def {name}():", *indented(body), "", ""]

    def _show(self):
        return [f"print({self.number(self._scope)})"]

    def _launch(self):
        lines = [] if self._scope.callables and self.one_in(2) else self._reader()
        target = f"report{self.serial()}"  # What a target returns is lost, so this one prints it.
        lines += ["", "", f"def {target}(n):", f"\tprint({self._scope.callables[-1]}(n))", "", ""]
        process = f"Process(target={target}, args=({self.atom(self._scope)},))"
        launch = [f"worker = {process}", "worker.start()", "worker.join()"]
        return lines + (self.suite("for _ in range(2):", launch) if self.one_in(4) else launch)
