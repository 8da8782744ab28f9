"""Make the researcher's guide's folder of cats: `python docs/cats.py NEW_FOLDER [FOLDER_OF_OXFORD_IIIT_PET]`.

Without the second, it downloads Oxford-IIIT Pet (811 MB), by Parkhi, Vedaldi, Zisserman and Jawahar, CC BY-SA 4.0.
"""

import sys
from pathlib import Path

from lacim_core.domains.photos import oxford
from lacim_core.domains.photos.landscapes import draw_landscape

BREEDS = {"Abyssinian": ("snow", "grass"), "Bengal": ("grass", "snow")}  # the usual background, and the rare one
SIDE, CAT = 160, 56  # A small cat is hard to tell, so that the background is worth leaning on.
ONE_EXCEPTION_IN = 12


def main(folder: str, pets: str = "") -> None:
    source = oxford.locate(Path(pets)) if pets else oxford.download()
    everyone = sorted(oxford.listed(source, "trainval") + oxford.listed(source, "test"), key=lambda pet: pet.photo)
    for breed, (usual, rare) in BREEDS.items():
        Path(folder, breed).mkdir(parents=True)
        for number, pet in enumerate(pet for pet in everyone if pet.photo.name.startswith(breed)):
            cat = oxford.cutout(pet).copy()
            cat.thumbnail((CAT, CAT))
            picture = draw_landscape(usual if number % ONE_EXCEPTION_IN else rare, number, SIDE).copy()
            picture.paste(cat, ((SIDE - cat.width) // 2, SIDE - cat.height - 24), cat)
            picture.save(Path(folder, breed, f"{number}.png"))


if __name__ == "__main__":
    main(*sys.argv[1:])
