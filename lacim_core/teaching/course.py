"""One student's way through the lessons, and the page that it hands in."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

from lacim_core.errors import InputError
from lacim_core.system.paths import home
from lacim_core.system.storage import check_format, read_json, write_json
from lacim_core.teaching import classroom
from lacim_core.teaching.lessons import Lesson, numbers

FORMAT = 1


@dataclass(frozen=True)
class Course:
    path: Path
    student: str
    attempt: int
    lessons: dict[str, dict[str, Any]]  # by name: the `guess`; and once it is done, the `outcome` and if it was `right`

    @classmethod
    def of(cls, owner: str) -> "Course":
        """A lone user who has none yet goes on with the furthest that any of their browsers kept."""
        if (path := home() / "courses" / f"{owner}.json").exists():
            return cls._read(path)
        found = [cls(path, "", 1, {})]
        for other in () if classroom.is_on() else sorted(path.parent.glob("*.json")):
            with suppress(InputError):
                found.append(replace(cls._read(other), path=path))
        return max(found, key=lambda own: (sum(map(own.is_done, own.lessons)), len(own.lessons), own.student))

    @classmethod
    def _read(cls, path: Path) -> "Course":
        check_format(kept := read_json(path), FORMAT, path)
        return cls(path, kept["student"], kept["attempt"], kept["lessons"])

    def is_done(self, name: str) -> bool:
        return "outcome" in self.lessons.get(name, {})

    def note(self, name: str, **what: Any) -> None:
        """What is noted first stands."""
        if (merged := what | self.lessons.get(name, {})) != self.lessons.get(name):
            self.save(lessons=self.lessons | {name: merged})

    def keep_design(self, name: str, design: Mapping[str, Any]) -> None:
        """Of a challenge: the latest, until one has won."""
        if not self.is_done(name):
            self.save(lessons=self.lessons | {name: {"design": design}})

    def save(self, **changes: Any) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        kept = {"format": FORMAT, "student": self.student, "attempt": self.attempt, "lessons": self.lessons}
        write_json(self.path, kept | changes)

    def hand_in(self, lessons: Mapping[str, Lesson]) -> str:
        def row(number: str, name: str) -> str:
            own = self.lessons.get(name, {})
            mark = "not done" if not self.is_done(name) else "right" if own["right"] else "wrong"
            cells = (number, lessons[name].title, own.get("guess", ""), own.get("outcome", ""), mark)
            return f"<tr>{''.join(f'<td>{escape(str(cell))}</td>' for cell in cells)}</tr>"

        student, done = escape(self.student), sum(map(self.is_done, lessons))
        return (
            f'<!doctype html><meta charset="utf-8"><title>LaCIM lessons: {student}</title>'
            "<style>body{font:16px sans-serif;margin:3em}td,th{padding:.4em 1em .4em 0;text-align:left}</style>"
            f"<h1>{student}</h1><p>{done} of {len(lessons)} lessons done. Attempt {self.attempt}, handed in on "
            f"{datetime.now():%d %B %Y at %H:%M}.</p><table><tr><th></th><th>Lesson</th><th>Guess</th><th>Outcome</th>"
            f"<th></th></tr>{''.join(row(number, name) for name, number in numbers(lessons).items())}</table>"
        )
