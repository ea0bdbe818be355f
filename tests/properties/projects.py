"""What the generators of whole projects share. Each takes a seed, so a failure is reproduced from its number alone."""

import random
import re
from textwrap import dedent, indent

GUARD = 'if __name__ == "__main__":'
MODULES = [
    *("array", "collections", "configparser", "contextlib", "copy", "ctypes", "dataclasses", "functools", "inspect"),
    *(
        "io",
        "itertools",
        "json",
        "mmap",
        "multiprocessing",
        "operator",
        "os",
        "pathlib",
        "pickle",
        "random",
        "shutil",
        "sys",
    ),
    *("time", "types", "unittest"),
]


class Project:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def pick(self, options):
        return self.random.choice(list(options))

    def one_in(self, count):
        return self.random.randrange(count) == 0

    def files(self, **modules):
        """Each module, below the imports that it uses. One that has no text is left out."""
        present = {name: text for name, text in modules.items() if text.strip()}
        files = {}
        for name, text in present.items():
            used = [
                other for other in (*MODULES, *present) if other != name and re.search(rf"(?<![.\w]){other}\b", text)
            ]
            files[f"{name}.py"] = (paragraphs(lines(*(f"import {other}" for other in used)), text) + "\n").encode()
        return files


def lines(*parts):
    return "\n".join(dedent(part).strip("\n") for part in parts if part)


def paragraphs(*parts):
    return "\n\n\n".join(lines(part) for part in parts if part)


def suite(header, *body):
    return f"{header}\n{indent(lines(*body) or 'pass', '    ')}"
