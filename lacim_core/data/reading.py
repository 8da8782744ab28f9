"""The options that say how the user's files are read, which pictures and scans share."""

import re

from lacim_core.config.options import TEXT, option

CODE_LETTERS = 8


def columns_option(example: str) -> str:
    return option("", "Columns", f"Which heading is which, such as {example}.", kind=str, pattern=TEXT)


def encoding_option() -> str:
    help = "Of tables that are not UTF-8, such as cp1252 or shift_jis."
    return option("", "Encoding", help, kind=str, pattern=r"[\w-]{0,40}")


def manifest_option() -> str:
    help = "An edited copy of the data's description. It may lie anywhere, and only the files in it are used."
    return option("", "Edited table", help, kind=str, pattern=TEXT, is_path=True)


def exclude_option(what: str) -> str:
    help = "Their codes from the audit, with commas."
    return option("", f"Excluded {what}", help, kind=str, pattern=r"[0-9a-f, ]{0,200000}")


def listed_codes(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
