"""Errors whose message is meant for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, name or option was refused. The message is one line that names it and the cause.

    >>> lacim.load("digits-emr")
    Traceback (most recent call last):
    lacim_core.errors.InputError: digits-emr is neither a model's folder nor a model's name; did you mean digits-erm?
    """


class MissingData(InputError):
    """A dataset needs files that the user has yet to give or download."""


class TrainingError(RuntimeError):
    """Training could not go on. The message says what to change."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest one as a hint."""
    choices = list(known)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return InputError(f"unknown {kind} {name!r}{hint}; choose from {', '.join(choices)}")
