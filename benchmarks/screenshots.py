"""Take the pictures in docs/: python -m benchmarks.screenshots FOLDER_THAT_HOLDS_OXFORD_IIIT_PET"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import Page

from benchmarks.browser import opened, served, settle, visit
from lacim_core.domains.photos.landscapes import draw_landscape
from lacim_core.system.paths import product_root

_BREEDS = {"Abyssinian": "snow", "Bengal": "grass"}  # with each one's usual background
_SIDE, _CAT = 160, 56  # A small cat is hard to tell, so that the background is worth leaning on.
_ONE_EXCEPTION_IN = 12


def cats(pets: Path, folder: Path) -> Path:
    """Two breeds that look alike, in class folders, on drawn backgrounds."""
    for breed, usual in _BREEDS.items():
        (folder / breed).mkdir(parents=True)
        other = next(own for own in _BREEDS.values() if own != usual)
        for number, path in enumerate(sorted((pets / "images").glob(f"{breed}_*.jpg"))):
            cat = Image.open(path).convert("RGB")
            cat.putalpha(Image.fromarray(np.array(Image.open(pets / f"annotations/trimaps/{path.stem}.png")) == 1))
            cat = cat.crop(cat.getbbox())
            cat.thumbnail((_CAT, _CAT))
            picture = draw_landscape(usual if number % _ONE_EXCEPTION_IN else other, number, _SIDE).copy()
            picture.paste(cat, ((_SIDE - cat.width) // 2, _SIDE - cat.height - 24), cat)
            picture.save(folder / breed / f"{number}.png")
    return folder


def take(page: Page, name: str) -> None:
    settle(page)
    page.wait_for_timeout(1500)
    page.mouse.move(1270, 400)
    page.screenshot(path=product_root() / f"docs/{name}.png")


def main(data: str) -> None:
    with tempfile.TemporaryDirectory() as name, served(Path(name, "home")) as address, opened(1280, 900) as page:
        page.set_default_timeout(240_000)
        page.goto(address)
        page.get_by_text("Change the dataset or models").wait_for()
        take(page, "start")
        visit(page, "Swaps")
        take(page, "gallery")
        page.goto(f"{address}/data")
        page.get_by_text("On this machine").click()
        folder = cats(Path(data, "oxford-iiit-pet"), Path(name, "Two breeds of cat"))
        page.get_by_role("textbox", name="The full path of").fill(str(folder))
        page.get_by_role("button", name="Use it").click()
        page.get_by_role("button", name="Look for shortcuts").click()
        page.get_by_role("button", name="No, ignore it").first.click()
        page.get_by_role("button", name="Change my answer").wait_for()
        take(page, "shortcuts")


if __name__ == "__main__":
    main(*sys.argv[1:])
