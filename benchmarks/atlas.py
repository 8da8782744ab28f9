"""Derive the shipped atlas from the Allen Human Reference Atlas 3D: python -m benchmarks.atlas VOLUME TABLE

Its 141 structures are joined into regions that a 2 mm grid can hold, and each voxel takes the commonest of them.
"""

import sys
from itertools import product
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.ndimage import distance_transform_edt

from lacim_core.domains.brains.maps import regions
from lacim_core.domains.brains.registration import template

# Each region's structures, by the atlas's own acronyms. The gyri come first, up to the hippocampus.
STRUCTURES = {
    "frontal pole": "FP FMG",
    "superior frontal gyrus": "SFG",
    "middle frontal gyrus": "MFG",
    "inferior frontal gyrus": "IFGtr IFGop",
    "frontal operculum": "FrO",
    "orbitofrontal cortex": "ReG MOrG AOrG POrG LOrG",
    "medial frontal cortex": "RoG PaCG SCG",
    "olfactory areas": "OB AON Pir LOG olt",
    "precentral gyrus": "PrCG",
    "paracentral lobule": "PCLr PCLc",
    "postcentral gyrus": "PoCG",
    "superior parietal lobule": "SPL",
    "supramarginal gyrus": "SMG",
    "angular gyrus": "AnG",
    "parietal operculum": "PaO",
    "precuneus": "PrCun",
    "temporal pole": "TP",
    "superior temporal gyrus": "STG TTG PLT PLP",
    "middle temporal gyrus": "MTG",
    "inferior temporal gyrus": "ITG",
    "fusiform gyrus": "FuGt FuGo",
    "occipital pole": "OP",
    "cuneus": "Cun",
    "lingual gyrus": "LiG",
    "lateral occipital cortex": "IOG SOG",
    "anterior cingulate": "CgGr",
    "posterior cingulate": "CgGc IsCPH",
    "insula": "LIG SIG LI FI TI",
    "anterior parahippocampal gyrus (entorhinal)": "APH AG PRG",
    "posterior parahippocampal gyrus": "PPH",
    "hippocampus": "HiH HiB HiT",
    "amygdala": "AMY AAA CEN La BL BM CoA CoP Me AHA",
    "caudate": "CaH CaB CaT",
    "putamen": "Pu PuPV",
    "nucleus accumbens": "NAC",
    "globus pallidus": "GPe GPi",
    "claustrum": "Cla",
    "basal forebrain": "BF SEP BNST",
    "thalamus": "THM ANC LD MD Re LP Pul VA VL VPL VPM DLG MG CM Pf HN MiN",
    "subthalamus": "ZI STH",
    "deep white matter": "FWM ac fx mtt ot or",
    "lateral ventricle": "aLV bLV pLV iLV xLV",
    "cerebellar hemisphere": "CBPV CBL",
    "cerebellar white matter and nuclei": "HWM CbDN scp icp mcp",
}
IN_THE_MIDDLE = {
    "corpus callosum": "cc",
    "hypothalamus": "HTH HTHpo HTHso HTHtub HTHma",
    "pineal gland": "Pin",
    "third ventricle": "3V",
    "midbrain": "PTR MTg RN SN SC IC cpd Aq",
    "pons": "PnBa PnTg",
    "medulla": "MoPy MoTg IO cec",
    "fourth ventricle": "4V",
    "cerebellar vermis": "CBV",
}
_POLE_FROM_MM, _MEDIAL_MM = 54, 22
_UNDER_MM = 5
_OFFSETS = (-0.375, -0.125, 0.125, 0.375)  # of a voxel, at which it is sampled


def derived(volume: Path, table: Path) -> regions.Atlas:
    index = {acronym: int(number) for number, acronym in map(str.split, table.read_text("utf-8").splitlines()[1:])}
    joined, image = STRUCTURES | IN_THE_MIDDLE, nib.Nifti1Image.from_filename(volume)
    region_of = np.zeros(len(index), np.uint8)
    for number, acronyms in enumerate(joined.values(), 1):
        region_of[[index[acronym] for acronym in acronyms.split()]] = number
    assert region_of[1:].all()
    fine, shape = region_of[np.asarray(image.dataobj, np.uint8)], (template.FINE,) * 3
    votes = np.zeros((len(joined) + 1, *shape), np.uint8)
    for offset in product(_OFFSETS, repeat=3):
        to_source = (
            np.linalg.inv(image.affine) @ template.affine(template.FINE) @ nib.affines.from_matvec(np.eye(3), offset)
        )
        votes[(template.resampled(fine, to_source, shape, order=0), *np.indices(shape))] += 1
    labels, (x, y, _) = votes.argmax(0), template.coordinates(template.FINE)
    # The volume gives the frontal pole's number to the paracingulate and rostral gyri too.
    pole, medial = (list(joined).index(name) + 1 for name in ("frontal pole", "medial frontal cortex"))
    labels[(labels == pole) & (y < _POLE_FROM_MM) & (np.abs(x) < _MEDIAL_MM)] = medial
    # A gyrus takes in the white matter just under it, since "white matter" would say nothing of where a place is.
    gyri = np.isin(labels, range(1, list(joined).index("hippocampus") + 1))
    voxels, nearest = distance_transform_edt(~gyri, return_indices=True)
    under = (labels == list(joined).index("deep white matter") + 1) & (voxels * 2 <= _UNDER_MM)
    labels = np.where(under, labels[tuple(nearest)], labels)
    # The fluid in a sulcus has no label, and takes that of the nearest tissue.
    ventricles = [number for number, name in enumerate(joined, 1) if name.endswith("ventricle")]
    nearest = distance_transform_edt(np.isin(labels, [0, *ventricles]), return_distances=False, return_indices=True)
    labels = np.where((labels == 0) & template.brain(template.FINE), labels[tuple(nearest)], labels)
    return regions.by_side(dict(enumerate(joined, 1)), labels, IN_THE_MIDDLE)


def main(volume: str, table: str) -> None:
    atlas = derived(Path(volume), Path(table))
    nib.save(nib.Nifti1Image(atlas.labels.astype(np.uint8), template.affine(template.FINE)), regions.SHIPPED)
    regions.SHIPPED.with_name("regions.txt").write_text("\n".join(atlas.names) + "\n", "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
