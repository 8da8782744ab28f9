"""Errors whose message is meant for the user."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from difflib import get_close_matches


class InputError(ValueError):
    """A file, name or option was refused. The message is one line that names it and the cause.

    >>> lacim.load("digits-emr")
    Traceback (most recent call last):
    lacim_core.errors.InputError: digits-emr is neither a model's folder nor a model's name; did you mean digits-erm?
    """


class MissingData(InputError):
    """A dataset needs files that the user has yet to give or download."""


class Ambiguous(InputError):
    """The data can be read in several ways, and only the user knows which is meant.

    `choices` gives the options that settle it, by what each means. `earlier` are those under which the first release
    read such data without asking.
    """

    def __init__(
        self, question: str, choices: Mapping[str, Mapping[str, str]] = {}, earlier: Mapping[str, str] = {}
    ) -> None:
        self.question, self.choices, self.earlier = question, choices, earlier
        flags = (
            f"{command_line(word for pair in options.items() for word in ('--set', '='.join(pair)))} ({meaning})"
            for meaning, options in choices.items()
        )
        super().__init__(f"{question}. Choose: {'; or '.join(flags)}" if choices else question)


class TrainingError(RuntimeError):
    """Training could not go on. The message says what to change."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones, with the nearest one as a hint."""
    choices = list(known)
    close = get_close_matches(str(name), choices, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return InputError(f"unknown {kind} {name!r}{hint}; choose from {', '.join(choices)}")


def command_line(words: Iterable[str], windows: bool = os.name == "nt") -> str:
    """As it is typed. Double quotes suit both of Windows' shells, where a bare comma would split a word."""
    if not windows:
        return shlex.join(words)
    return " ".join(word if re.fullmatch(r"[\w.:=/\\-]+", word) else _quoted(word) for word in words)


def _quoted(word: str) -> str:
    """Backslashes are doubled only before a quote."""
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def message_of(error: Exception) -> str:
    """The message for an error that the user can mend."""
    if isinstance(error, ModuleNotFoundError):
        # A lazy import has the name only in its message.
        package = (error.name or next(iter(str(error).split("'")[1:]), "a package")).partition(".")[0]
        return f"this needs {package}, which is not installed: `lacim doctor` lists the packages that are missing"
    return system_error(error) if isinstance(error, OSError) else str(error)


def system_error(error: OSError) -> str:
    """A full disk or a folder that may not be written, as a message."""
    return f"{error.filename or 'a file'} cannot be used: {error.strerror or error}"
