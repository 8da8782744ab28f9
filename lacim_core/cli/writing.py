"""The files that commands write."""

from collections.abc import Iterable
from pathlib import Path

from lacim_core.errors import InputError
from lacim_core.system import spreadsheets
from lacim_core.system.storage import write_bytes


def target(name: str, endings: tuple[str, ...], *inputs: str, flag: str = "--out") -> Path:
    path = Path(name)
    if not name.lower().endswith(endings):
        raise InputError(f"{flag} {name}: the name must end in {' or '.join(endings)}")
    if any(path.resolve() == Path(given).resolve() for given in inputs):
        raise InputError(f"{flag} {name} is also an input, and would be overwritten")
    return path


def write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}") from error


def write_table(path: Path, rows: Iterable[spreadsheets.Row]) -> None:
    write(path, spreadsheets.as_csv(rows) if path.suffix.lower() == ".csv" else spreadsheets.as_xlsx(rows))
