"""Tells the compiled module when Ctrl-C should cancel its work."""

import _signal  # type: ignore[import-not-found]  # signal.getsignal() takes as long as a small run.
import threading


def ctrl_c_raises_here() -> bool:
    """A program that has its own handler expects work to go on."""
    return (
        _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
        and threading.get_ident() == threading.main_thread().ident
    )
