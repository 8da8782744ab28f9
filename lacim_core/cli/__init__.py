"""The `lacim` command."""

import io
import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import import_module

from lacim_core.cli import overwriting
from lacim_core.cli.output import Ticker
from lacim_core.cli.parser import build_parser
from lacim_core.errors import Ambiguous, InputError, TrainingError, message_of
from lacim_core.readers.text import readable
from lacim_core.system import machine, progress

_MODULES = {"predict": "files", "explain": "files", "swap": "files", "inspect": "inspection", "doctor": "doctor"}
_MODULES |= {
    "crossval": "crossvalidation",
    "report": "files",
    "shortcuts": "shortcuts",
    "advise": "shortcuts",
    "export": "exchange",
    "audit": "exchange",
}
_WRITTEN = ("out", "maps")  # the flags that name a file to write


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 1 if training failed, 2 for bad input, 130 if interrupted."""
    words = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A label may have letters that the terminal lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        if words[:1] == ["app"]:
            from lacim_core.cli.serving import serve

            return serve(words[1:])
        if argv is None:  # The process is its own.
            machine.collect_seldom()
        arguments = build_parser().parse_args(words)
        module = import_module(f"{__name__}.{_MODULES.get(arguments.command, 'commands')}")
        outputs = filter(None, (getattr(arguments, flag, None) for flag in _WRITTEN))
        with (
            redirect_stdout(sys.stderr),  # Standard output is for the result, and a download prints its progress.
            progress.listening(Ticker()),
            overwriting.refused(outputs),
            _on(getattr(arguments, "device", "auto")),
        ):
            output = getattr(module, arguments.command)(arguments)
    except (InputError, TrainingError, OSError, ModuleNotFoundError) as error:
        choices = {"choices": error.choices} if isinstance(error, Ambiguous) else {}
        _refuse(message_of(error), words, **choices)
        return 1 if isinstance(error, TrainingError) else 2
    except (MemoryError, RuntimeError) as error:
        from lacim_core.system.devices import is_out_of_memory

        if not is_out_of_memory(error):
            raise
        _refuse("there is not enough memory for this: close other programs, or give smaller files", words)
        return 2
    except KeyboardInterrupt:
        print("lacim: interrupted", file=sys.stderr)
        return 130
    for note in (*output.notes, *_device_notes(arguments)):
        print(f"lacim: {note}", file=sys.stderr)
    try:
        if text := json.dumps(output.value, indent=1) if arguments.json else output.text:
            print(text, flush=True)
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    return output.status


@contextmanager
def _on(device: str) -> Iterator[None]:
    """The networks for masks and words take their device from the environment."""
    before = os.environ.get("LACIM_DEVICE")
    if device != "auto":
        os.environ["LACIM_DEVICE"] = device
    try:
        yield
    finally:
        os.environ.pop("LACIM_DEVICE", None)
        os.environ.update({} if before is None else {"LACIM_DEVICE": before})


def _refuse(message: str, words: list[str], **more: object) -> None:
    message = readable(" ".join(message.splitlines()))
    print(f"lacim: {message}", file=sys.stderr)
    if "--json" in words:
        print(json.dumps({"error": message} | more))


def _device_notes(arguments: Namespace) -> list[str]:
    if "device" not in arguments or "torch" not in sys.modules:
        return []
    from lacim_core.system.devices import fallback_note

    return list(filter(None, [fallback_note(arguments.device)]))
