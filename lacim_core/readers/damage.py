"""Tell a damaged file from a fault of this program or its machine."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

from lacim_core.errors import InputError

_NEVER_THE_FILE = (ImportError, MemoryError, NameError)
_SLIPS = (AttributeError, TypeError)


def is_ours(error: Exception) -> bool:
    """Libraries fail in every way on damaged data, and share no base class. These failures no file can cause."""
    if isinstance(error, _NEVER_THE_FILE):
        return True
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return True
    *_, (innermost, _) = traceback.walk_tb(error.__traceback__)
    return isinstance(error, _SLIPS) and innermost.f_globals.get("__name__", "").startswith("lacim_core.")


@contextmanager
def refused_as(message: str, with_cause: bool = True) -> Iterator[None]:
    """A library's failure on a file becomes an `InputError`. Any other failure passes through."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_ours(error):
            raise
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{message} ({cause})" if with_cause else message) from error
