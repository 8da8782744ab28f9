"""`lacim app`: become `streamlit run app/main.py`. `app/.streamlit/config.toml` keeps it on loopback."""

import argparse
import os
import sys

from lacim_core.errors import InputError
from lacim_core.system.paths import as_variables, product_root
from lacim_core.teaching import classroom


def app_parser() -> argparse.ArgumentParser:
    summary = "Start the app. Further flags go to Streamlit."
    parser = argparse.ArgumentParser("lacim app", description=summary, allow_abbrev=False)
    parser.add_argument("--classroom", action="store_true", help="serve the network, behind a passcode")
    parser.add_argument("--passcode", metavar="WORD", help=f"default: {classroom.VARIABLE}, or else a new one")
    return parser


def serve(words: list[str]) -> int:
    own, flags = app_parser().parse_known_args(words)
    if own.passcode is not None and not own.classroom:
        raise InputError("--passcode needs --classroom")
    if own.classroom:
        flags = _open_classroom(own.passcode, flags)
    # Whoever chooses an address means it to be reached by other names.
    if any(flag.startswith("--server.address") for flag in flags) and "--server.allowedHosts" not in " ".join(flags):
        flags.append("--server.allowedHosts=*")
    os.environ.update(as_variables())
    os.chdir(product_root())
    command = [sys.executable, "-m", "streamlit", "run", "app/main.py", *flags]
    if os.name == "nt":  # Its exec detaches the program from the console.
        import subprocess

        return subprocess.call(command)
    os.execv(sys.executable, command)


def _open_classroom(passcode: str | None, flags: list[str]) -> list[str]:
    if passcode is None:
        passcode = os.environ.get(classroom.VARIABLE) or classroom.new_code(8)
    if len(passcode := passcode.strip()) < classroom.MIN_PASSCODE:
        raise InputError(f"--passcode: give at least {classroom.MIN_PASSCODE} characters")
    os.environ[classroom.VARIABLE] = passcode
    print(f"Classroom passcode: {passcode}\nGive students the Network URL below. It is plain HTTP.", flush=True)
    # Streamlit takes the last of a repeated flag, so the teacher's own win.
    return ["--server.address=0.0.0.0", f"--server.maxUploadSize={classroom.MAX_UPLOAD_BYTES // 10**6}", *flags]
