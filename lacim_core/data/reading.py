"""The options that say how the user's files are read and split, which pictures and scans share."""

import re

from lacim_core.config.options import TEXT, option

CODE_LETTERS = 8


def text_option(label: str, help: str, default: str = "", pattern: str = TEXT, is_path: bool = False) -> str:
    return option(default, label, help, kind=str, pattern=pattern, is_path=is_path)


def columns_option(example: str) -> str:
    return text_option("Columns", f"Which heading is which, such as {example}.")


def encoding_option() -> str:
    return text_option("Encoding", "Of tables that are not UTF-8, such as cp1252 or shift_jis.", pattern=r"[\w-]{0,40}")


def manifest_option() -> str:
    help = "An edited copy of the data's description. It may lie anywhere, and only the files in it are used."
    return text_option("Edited table", help, is_path=True)


def exclude_option(what: str) -> str:
    return text_option(f"Excluded {what}", "Their codes from the audit, with commas.", pattern=r"[0-9a-f, ]{0,200000}")


def fold_option() -> str:
    help = "Such as 2/5: hold out the second of five folds of the subjects, and train on every environment."
    return text_option("Test fold", help, pattern=r"([1-9]\d?/[1-9]\d?)?")


def listed_codes(text: str) -> set[str]:
    return set(re.findall(r"\w+", text))
