import compileall
import os
import signal

import spawnfix

# Where Python is told to write no bytecode, each command that a test starts would spend half its time compiling.
compileall.compile_dir(spawnfix.__path__[0], quiet=2)

# spawnfix reads the active environment's packages, and no result here may depend on what that has.
for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
    os.environ.pop(name, None)

# A shell makes its background jobs ignore these, and the programs that the tests start would inherit that.
if os.name != "nt":
    for number, handler in ((signal.SIGINT, signal.default_int_handler), (signal.SIGQUIT, signal.SIG_DFL)):
        if signal.getsignal(number) is signal.SIG_IGN:
            signal.signal(number, handler)
