"""Folders of pictures and scans that the tests make for themselves. Every id and value is invented."""

import nibabel as nib
import numpy as np

from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.registration import template
from lacim_core.domains.brains.synthetic import phantoms
from lacim_core.domains.photos.animals import draw_animal
from lacim_core.domains.photos.landscapes import draw_landscape


def animal(path, species, scene, number, side=64):
    picture, cutout = draw_landscape(scene, number, side).copy(), draw_animal(species, number, side)
    picture.paste(cutout, mask=cutout)
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    return path


def picture_folder(folder, each=8, places=("farm", "park", "zoo"), classes=("cat", "dog")):
    """environment/class/file. The last environment has the scenes the other way round."""
    for place, environment in enumerate(places):
        for species, label in enumerate(classes):
            for index in range(each):
                scene = ("snow", "grass")[species ^ (environment == places[-1])]
                animal(
                    folder / environment / label / f"{index}.png", species, scene, (place * 2 + species) * each + index
                )
    return folder


def one_folder(folder, train=100, test=24):
    """train/class/file and test/class/file. One training animal in five, and half of the test, has the other scene."""
    for number in range(train + test):
        species, split = number % 2, "train" if number < train else "test"
        scene = ("snow", "grass")[species ^ (number // 2 % (5 if split == "train" else 2) == 0)]
        animal(folder / split / ("cat", "dog")[species] / f"{scene}-{number}.png", species, scene, number)
    return folder


def waterbirds(folder):
    """Drawn animals, laid out as Waterbirds is."""
    rows = ["img_id,img_filename,y,split,place,place_filename"]
    for number in range(64):
        y, split = number % 2, 0 if number < 40 else 2
        place = y ^ (number // 2 % (2 if split else 5) == 0)
        animal(folder / f"{y}.Kind/{number}.jpg", y, ("grass", "beach")[place], number)
        rows.append(f"{number},{y}.Kind/{number}.jpg,{y},{split},{place},/p/{number}.jpg")
    (folder / "metadata.csv").write_text("\n".join(rows))
    return folder


def scan(path, number):
    """A phantom's head in MNI space, so that it needs no registration."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(phantoms.head(number, 48)[0].numpy() * np.float32(900), template.affine(48)), path)
    return path


def listed_cohort(folder, files, mapping=""):
    """Scans are only listed here, so empty files will do."""
    for name, text in files.items():
        (folder / "set" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "set" / name).write_text(text)
    return Cohort.open(folder / "set", mapping)


def loni_scan(folder, ptid, day, image, number, description="MPRAGE"):
    name = f"ADNI_{ptid}_MR_{description}_Br_21000101120000000_S1_I{image}.nii"
    return scan(folder / "ADNI" / ptid / description / f"{day}_10_00_00.0" / f"I{image}" / name, number)


def loni_download(folder, subjects=30):
    lines = ["RID,PTID,SITE,VISCODE,EXAMDATE,DX_bl,AGE,PTGENDER,PTEDUCAT,APOE4,ABETA,TAU,MMSE,DX,Years_bl"]
    for number in range(subjects):
        site, diagnosis = 990 + number % 4, ("CN", "MCI", "Dementia")[number % 3]
        ptid, sex = f"{site}_S_{9000 + number}", ("Male", "Female")[number % 2]
        amyloid = (">1700", "", "850.5", str(600 + 9 * number))[number % 4]
        visit = f"{9000 + number},{ptid},{site},bl,2099-02-20,CN"
        lines.append(f"{visit},{60 + number},{sex},16,1,{amyloid},-4,{20 + number % 11},{diagnosis},0")
        loni_scan(folder, ptid, "2099-02-01", 7000 + number, number)
    (folder / "ADNIMERGE_01Jan2100.csv").write_text("\n".join(lines) + "\n")
    return folder
