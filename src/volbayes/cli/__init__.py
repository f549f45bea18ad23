"""The `volbayes` command."""

import atexit
import gc
import signal

# Importing Numba and pandas makes a million lasting objects. Searching them for garbage, again
# and again and once more at exit, would take a third of a fit's whole process.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    # Until the imports are done there is nothing to tidy, and Ctrl-C should leave no traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    from volbayes.cli.app import run

    run()
