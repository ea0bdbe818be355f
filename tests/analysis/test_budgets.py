"""The analysis ends on programs whose objects can be combined in countless ways. Work is counted in steps."""

from analysis.analysing import analyse, found, marked

PROXY = """
from multiprocessing import Process

class Proxy:
    def __init__(self, inner):
        self.inner = inner.inner if isinstance(inner, Proxy) else inner

    def view(self, name):
        return Proxy(self.inner.view(name))

def launch():
    Process(target=lambda: 0).start()  # SF101

def read(store, names):
"""
NARROWING = "    for name in names:\n        store = Proxy(store).view(name)\n"


def test_a_proxy_that_wraps_what_its_own_methods_return(tmp_path):
    text = PROXY + "    store = Proxy(store)\n" + NARROWING * 5 + "    store.inner.call(lambda: 0)\n"
    result = analyse(text, tmp_path)
    assert found(result) == marked(text)
