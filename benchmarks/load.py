"""A class on one machine: `python -m benchmarks.load [STUDENTS] [SECONDS]`.

It starts a classroom on loopback. Each student is a live connection that speaks the browser's protocol, gives the
passcode, and then acts every 5 s on a page of any built-in dataset, while a run trains and another program keeps a core
busy. A response is timed from the request to the script's end, so it leaves out the browser's drawing. The baseline is
one student alone. No student has uploaded the pet photos, so their pages have results and no pictures.
"""

import asyncio
import os
import random
import secrets
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import lacim_core as lacim
from benchmarks.browser import served
from lacim_core.analysis.metrics import reweighted
from lacim_core.data.priors import context_table
from lacim_core.jobs import worker
from lacim_core.models.plan import Plan
from lacim_core.training.run import State

PASSCODE, PAUSE = "a-benchmark", 5.0
_PAGES = ("", "intervene", "saliency", "latents", "compare", "environments", "train")
PAGES = [(dataset, page) for page in _PAGES for dataset in ("digits", "scenes", "pets", "brain-phantom")]
PAGES += [("digits", "lessons"), ("simulation", "simulation")]


class Student:
    def __init__(self, socket: Any) -> None:
        self.socket = socket

    async def ask(self, page: str, query: str = "", widgets: dict[str, dict[str, Any]] | None = None) -> list[Any]:
        """The elements of one run of a page."""
        request, elements = BackMsg(), []
        request.rerun_script.page_name, request.rerun_script.query_string = page, query
        for name, value in (widgets or {}).items():
            request.rerun_script.widget_states.widgets.add(id=name, **value)
        await self.socket.send(request.SerializeToString())
        while True:
            message = ForwardMsg.FromString(await asyncio.wait_for(self.socket.recv(), 60))
            if message.delta.HasField("new_element"):
                elements.append(message.delta.new_element)
            elif message.HasField("script_finished") and message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                return elements

    async def enter(self) -> None:
        shown = await self.ask("")
        field, button = (of_kind(shown, kind)[0].id for kind in ("text_input", "button"))
        await self.ask("", widgets={field: {"string_value": PASSCODE}, button: {"trigger_value": True}})


def of_kind(elements: list[Any], kind: str) -> list[Any]:
    return [getattr(element, kind) for element in elements if element.WhichOneof("type") == kind]


class Tally:
    """Times, errors, and answers that belong to another student's request."""

    def __init__(self) -> None:
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.errors = self.crossed = 0
        self.model, self.test = lacim.load("digits-erm"), Plan.of(lacim.Recipe()).dataset().test

    async def act(self, student: Student, dataset: str, page: str, rng: random.Random) -> None:
        image, rate, spec = rng.randrange(2000 if dataset == "digits" else 60), rng.randrange(101), self.model.spec
        query = f"dataset={dataset}&image={image}&start.agreement={rate}&lessons.agreement={rate}"
        query += f"&latents.by={rng.choice(['label', 'context'])}"
        started, shown = time.perf_counter(), await student.ask(page, query)
        self.times[f"{dataset} {page or 'start'}"].append(time.perf_counter() - started)
        self.errors += len(of_kind(shown, "exception")) + sum(
            alert.format == alert.ERROR for alert in of_kind(shown, "alert")
        )
        if dataset != "digits":
            return
        if not page:
            expected = reweighted(self.model.result["test"], spec, context_table([rate / 100] * 2, 2))["accuracy"]
            self.crossed += of_kind(shown, "metric")[0].body != f"{expected:.1%}"
        if page in ("intervene", "saliency"):
            assert self.test.context is not None
            label, colour = (
                spec.classes[self.test.y[image]].replace("-", "\\-"),
                spec.contexts[self.test.context[image]],
            )
            self.crossed += not any(
                label in text.body and f"**{colour}**" in text.body for text in of_kind(shown, "markdown")
            )


async def attend(
    address: str, number: int, seconds: float, tally: Tally, everyone: asyncio.Barrier, pause: float
) -> None:
    url, rng = address.replace("http", "ws") + "/_stcore/stream", random.Random(number)
    cookie = {"Cookie": f"lacim_browser={secrets.token_hex(16)}"}
    async with websockets.connect(url, additional_headers=cookie, max_size=None, proxy=None) as socket:
        await (student := Student(socket)).enter()
        await everyone.wait()
        start = time.perf_counter() + rng.uniform(0, pause)
        for turn in range(round(seconds / PAUSE)):
            await asyncio.sleep(start + turn * pause - time.perf_counter())
            await tally.act(student, *PAGES[(number + turn) % len(PAGES)], rng)


async def lesson(address: str, students: int, seconds: float, pause: float = PAUSE) -> tuple[Tally, float]:
    """Also gives the peak memory, in GB, of the server and the worker together."""
    tally, everyone, peak = Tally(), asyncio.Barrier(students), 0.0
    running = asyncio.gather(*(attend(address, number, seconds, tally, everyone, pause) for number in range(students)))
    while not running.done():
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(child.memory_info().rss for child in psutil.Process().children(True)) / 1e9)
        await asyncio.wait([running], timeout=1)
    await running
    return tally, peak


def report(title: str, tally: Tally, peak: float) -> float:
    times = [seconds for own in tally.times.values() for seconds in own]
    middle, slow = np.percentile(times, [50, 95])
    print(f"{title}: {len(times)} actions, median {middle:.2f} s, 95th percentile {slow:.2f} s, {peak:.1f} GB")
    print(
        f"  {tally.errors} errors, {tally.crossed} crossed;",
        ", ".join(f"{page} {np.median(own):.2f}" for page, own in tally.times.items()),
    )
    return slow


def main(students: int = 30, seconds: int = 90) -> int:
    with (
        tempfile.TemporaryDirectory() as home,
        served(Path(home), flags=["--classroom", f"--passcode={PASSCODE}"]) as address,
    ):
        os.environ |= {"LACIM_HOME": home, "LACIM_PASSCODE": PASSCODE}
        asyncio.run(lesson(address, 1, PAUSE * len(PAGES), 0))  # as a teacher would show each page first
        report("One student", *asyncio.run(lesson(address, 1, 2 * PAUSE * len(PAGES), 0)))
        run = worker.submit(lacim.Recipe(options={"steps": 3000, "batch_size": 128}), "someone")
        busy = subprocess.Popen([sys.executable, "-c", "while True: pass"], start_new_session=True)
        try:
            while not run.history:
                time.sleep(0.5)
            tally, peak = asyncio.run(lesson(address, students, seconds))
            trained = run.state is State.RUNNING
            print(f"The run was at step {run.history[-1]['step']} and {run.state} at the end")
        finally:
            busy.kill()
            run.cancel()
            while run.state.active:
                time.sleep(0.2)
        slow = report(f"{students} students", tally, peak)
    return 0 if trained and slow < 1.5 and peak < 4 and not tally.errors + tally.crossed else 1


if __name__ == "__main__":
    raise SystemExit(main(*map(int, sys.argv[1:])))
