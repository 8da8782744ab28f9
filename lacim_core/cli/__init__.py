"""The `lacim` command."""

import json
import os
import sys
from collections.abc import Sequence

from lacim_core.cli.parser import build_parser
from lacim_core.errors import InputError, TrainingError
from lacim_core.paths import home, product_root


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 0, 1 if training failed, 2 for bad input, 130 if interrupted."""
    words = list(sys.argv[1:] if argv is None else argv)
    if words[:1] == ["app"]:
        return _serve(words[1:])
    try:
        arguments = build_parser().parse_args(words)
        from lacim_core.cli import commands

        output = getattr(commands, arguments.command)(arguments)
    except (InputError, TrainingError) as error:
        message = " ".join(str(error).splitlines())
        print(f"lacim: {message}", file=sys.stderr)
        if "--json" in words:
            print(json.dumps({"error": message}))
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        print("lacim: interrupted", file=sys.stderr)
        return 130
    for note in output.notes:
        print(f"lacim: {note}", file=sys.stderr)
    if text := json.dumps(output.value, indent=1) if arguments.json else output.text:
        print(text)
    return output.status


def _serve(flags: list[str]) -> int:
    """Become Streamlit, in the folder whose `.streamlit/config.toml` keeps it on loopback."""
    os.environ["LACIM_HOME"] = str(home())  # A relative one would move with the folder.
    os.chdir(product_root())
    command = [sys.executable, "-m", "streamlit", "run", "app/main.py", *flags]
    if os.name == "nt":  # Its exec detaches the program from the console.
        import subprocess

        return subprocess.call(command)
    os.execv(sys.executable, command)
