"""Small scripts that send closures and local classes to workers, in many shapes and source forms."""

import re

from hypothesis import strategies as st
from properties.definitions import DECORATORS, Definitions, indented
from properties.expressions import CALLABLES, CLASSES, Scope

# It calls twice, to show state that lasts from call to call.
SHOW = "def show(function):\n\tprint(function(2), function(5))"
GUARD = 'if __name__ == "__main__":'


@st.composite
def scripts(draw):
    """The bytes of a main.py."""
    grammar = Scripts(draw)
    return grammar.encode(grammar.script())


class Scripts(Definitions):
    def script(self):
        module = Scope("module")
        module.numbers = [self.number_name(avoid=["self"]) for _ in range(self.between(0, 2))]
        lines = [f"{name} = {self.between(10, 99)}" for name in module.numbers]
        self._factories = []
        for _ in range(self.between(0, 2)):
            lines += ["", "", *self.pick([self._factory, self._factory, self._top_level_definition])(module)]
        host = self.pick([self._function_host] * 4 + [self._method_host] * 2 + [self._guarded_host, self._bare_host])
        return self._preamble([*lines, "", "", *host(module)])

    def encode(self, lines):
        unit = self.pick(["    ", "    ", "\t", "  "])
        text = re.sub(r"(?m)^\t+", lambda tabs: unit * len(tabs[0]), "\n".join(lines)) + self.pick(["\n", "\n", ""])
        encoding = self.pick(["utf-8"] * 4 + ["utf-8-sig", "latin-1"])
        if encoding == "latin-1":
            text = "# -*- coding: latin-1 -*-\n" + text
        return text.replace("\n", self.pick(["\n", "\n", "\r\n"])).encode(encoding)

    def _preamble(self, lines):
        """Puts above the lines only the helpers and imports that they use."""
        used = "\n".join(lines)
        helpers = [text for name, text in {**DECORATORS, "show": SHOW}.items() if name in used]
        used += "\n".join(helpers)
        imports = [f"import {name}" for name in ("collections", "functools") if f"{name}." in used]
        header = self.pick([[], ['"""A script."""'], [self.comment()], ["from __future__ import annotations"]])
        helpers = [line for text in helpers for line in ("", "", text)]
        return [*header, *imports, "from multiprocessing import Process", *helpers, "", *lines]

    def _top_level_definition(self, module):
        name = self.fresh(module, CALLABLES)
        lines = self.pick([self._function, self._assigned_lambda])(module, name)
        module.callables.append(name)
        return [line for line in lines if line != "@announced"]  # every worker would print on import

    def _factory(self, module):
        name, parameter = f"make{self.serial()}", self.number_name()
        scope = module.inner([parameter])
        body = self.locals_(scope)
        for _ in range(self.between(0, 2)):
            body += self.definition(scope)
        result = self.callable_(scope)
        self._factories.append(name)
        return self.suite(f"def {name}({parameter}):", [*body, f"return {result}"])

    def _function_host(self, module):
        parameter = self.number_name()
        scope = module.inner([parameter])
        body = self.locals_(scope) + self._work(scope)
        # A global with the name of a nested definition: moving that out must not overwrite it.
        decoy = self.pick([name for name in CALLABLES + CLASSES if name not in module.taken])
        decoys = [f"{decoy} = 'global'", "", ""] if self.one_in(3) else []
        calls = [f"main({value})" for value in range(3, self.between(4, 5))] + [f"print({decoy})"] * bool(decoys)
        return [f"def main({parameter}):", *indented(body), "", "", *decoys, *self.suite(GUARD, calls)]

    def _method_host(self, module):
        parameter = self.number_name(avoid=["self"])
        scope = module.inner([parameter], in_class=True)
        scope.numbers += ["self.size", "self.__rate", "self.size", "__class__.level"]
        body = self.locals_(scope, avoid=["self"]) + self._work(scope)
        members = ["level = 4", "", "def __init__(self):", "\tself.size, self.__rate = 6, 8", ""]
        members += [f"def main(self, {parameter}):", *indented(body)]
        return ["class Host:", *indented(members), "", "", *self.suite(GUARD, ["Host().main(3)"])]

    def _guarded_host(self, module):
        return [GUARD, *indented(self._bare_host(module))]

    def _bare_host(self, module):
        scope = Scope("script", 1, list(module.numbers), list(module.callables), taken=set(module.taken))
        return self.locals_(scope, avoid=module.numbers) + self._work(scope)

    def _work(self, scope):
        lines = []
        if self.one_in(3):
            lines.append(f"log = [{self.atom(scope)}]")
            scope.lists.append("log")
        if self.one_in(10):
            lines.append("import math")
            scope.numbers.insert(0, "math.factorial(3)")
        lines += self._block(scope, self.between(0, 4)) + self._send(scope) + self._block(scope, self.between(0, 1))
        if any("jobs" in line for line in lines):
            lines = ["jobs = []", *lines, *self.suite("for job in jobs:", ["job.start()", "job.join()"])]
        return lines + [f"print({', '.join(scope.own + scope.lists)})"] * self.between(0, 1)

    def _block(self, scope, count):
        forms = [self.definition] * 5 + [self._send, self._use, self._use, self._change, self._made]
        forms += [self._loop, self._conditional] if scope.depth < 3 else []
        lines = []
        for _ in range(count):
            lines += self.pick([[], [], [], [""], ["", self.comment()]]) + self.pick(forms)(scope)
        return lines

    def _made(self, scope):
        if not self._factories:
            return self.definition(scope)
        name = self.fresh(scope, CALLABLES)
        line = f"{name} = {self.pick(self._factories)}({self.atom(scope)})"
        scope.callables.append(name)
        return [line]

    def _use(self, scope):
        return [f"print({self.pick(scope.callables[::-1] or ['abs'])}({self.atom(scope)}))"]

    def _change(self, scope):
        forms = [f"{name}.append({self.atom(scope)})" for name in scope.lists]
        if "self.size" in scope.numbers:
            forms.append("self.size += 1")
        if scope.own:
            name, value = self.pick(scope.own), self.number(scope)
            forms += [f"{name} = {value}", f"{name} += {value}", f"print({name} := {value})", f"del {name}; {name} = 1"]
        return [self.pick(forms or ["pass"])]

    def _loop(self, scope):
        inner = scope.branch()
        name = self.pick(scope.own) if scope.own and self.one_in(3) else f"turn{self.serial()}"
        inner.numbers.insert(0, name)
        body = self._block(inner, self.between(0, 2)) + self._send(inner)
        if self.one_in(5):
            body += self.suite(f"if {name} % 2:", [self.pick(["break", "continue"])]) + self._change(inner)
        return self.suite(f"for {name} in (1, 2):", body)

    def _conditional(self, scope):
        first, second = self._block(scope.branch(), self.between(1, 2)), self._block(scope.branch(), 1)
        if self.one_in(3):
            return self.suite("try:", first) + self.suite("finally:", second)
        return self.suite(f"if {self.atom(scope)} % 2:", first) + self.suite("else:", second)

    def _send(self, scope):
        function = self.callable_(scope)
        process = self.pick(
            [
                f"Process(target=show, args=({function},))",
                f"Process(target={function}, args=({self.atom(scope)},))",
                f"Process(target=show, kwargs={{'function': {function}}})",
                f"Process(  {self.comment()}\n    target=show,\n    args=[{function}],  {self.comment()}\n)",
            ]
        )
        return self.pick(
            [
                [f"worker = {process}", "worker.start()", "worker.join()"],
                [f"{process}.start()"],
                [f"worker = {process}; worker.start()"],
                [f"jobs.append({process})"],
            ]
        )
