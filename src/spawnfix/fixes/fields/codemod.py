"""Takes the fields that a function reads off `self`, before the function is sent.

                                            word = self.word
def work():                                 def work():
    print(self.word)                            print(word)

                                            @staticmethod
def serve(self):                            def serve(greeting):
    print(self.greeting)                        print(greeting)
Process(target=self.serve)                  Process(target=self.serve, args=(self.greeting,))
"""

from __future__ import annotations

import builtins
from collections.abc import Sequence

from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch
from spawnfix.fixes.fields.plan import Narrowed, SendFields
from spawnfix.fixes.function.codemod import prepend_args
from spawnfix.fixes.shared import moving
from spawnfix.syntax.nodes import call_of, is_store, parameters, scope_of, statement_of


def rewrite(plans: Sequence[SendFields], patch: Patch) -> None:
    patch = patch.elsewhere(plans[0].modules[0])
    for each in {each.function: each for plan in plans for each in plan.functions}.values():
        around = each.function if each.mentions is not None else scope_of(each.function).node
        names: dict[str, str] = {}
        for field, reads in each.fields.items():
            word = field.lstrip("_") or field
            choices = [name for name in (word, f"own_{word}") if not hasattr(builtins, name)]
            names[field] = moving.fresh_local([around], *(name for name in choices if name not in names.values()))
            for read in reads:
                patch.replace(read, names[field])
        sent = {field: name for field, name in names.items() if not any(map(is_store, each.fields[field]))}
        (_above_closure if each.mentions is None else _as_static)(patch, each, sent)


def _above_closure(patch: Patch, closure: Narrowed, names: dict[str, str]) -> None:
    source, statement = patch.source, statement_of(closure.function)
    lines = (
        moving.assignment(source, statement, names[field], source.of(reads[0]))
        for field, reads in closure.fields.items()
    )
    patch.insert(source.line_start(source.lead_line(statement)), "".join(lines))


def _as_static(patch: Patch, method: Narrowed, names: dict[str, str]) -> None:
    source, node = patch.source, method.function
    receiver = parameters(node)[0]
    patch.insert(source.line_start(node.lineno), f"{source.indent_at(node.lineno)}@{patch.builtin('staticmethod')}\n")
    end = source.end(receiver)
    if not names:  # The comma goes too.
        rest = source.text[end:]
        end += len(rest) - len(rest.lstrip(", \t\r\n"))
    patch.splice(source.start(receiver), end, ", ".join(names.values()))
    for mention in method.mentions or ():
        owner = source.of(mention.value)
        fields = [f"{owner}.{field}" for field in names]
        if call := call_of(mention):
            patch.extend(CommaList(source, call).prepend(fields))
        elif process := method.processes.get(mention):
            prepend_args(patch, process, mention, fields)
        elif fields:
            partial = patch.imported("functools", "partial", mention)
            patch.replace(mention, f"{partial}({', '.join([source.of(mention), *fields])})")
