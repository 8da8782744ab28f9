import zipfile

import nibabel as nib
import numpy as np
import pytest
import torch

import lacim_core as lacim
from lacim_core.domains.brains.maps import anatomy, files, planes, regions
from lacim_core.domains.brains.registration import alignment, registration, template
from lacim_core.domains.brains.synthetic import phantoms, scanners
from lacim_core.system.cache import Cache

MODEL = "brain-phantom-lacim-anchored"


def blob(centre, side=48):
    return np.exp(-((template.coordinates(side) - np.reshape(centre, (3, 1, 1, 1))) ** 2).sum(0) / 60)


@pytest.mark.slow
def test_disease_is_graded_with_overlap_and_stays_in_its_region():
    severity = np.array([phantoms.person(number).severity for number in range(600)]).reshape(-1, 3)
    assert (np.diff(severity.mean(0)) > 0.3).all() and severity[:, 0].max() > severity[:, 1].min()
    heads = torch.stack([phantoms.head(number, 48)[0] for number in range(90)]).view(-1, 3, 48, 48, 48).mean(0)
    assert anatomy.density((heads[0] - heads[2]).numpy(), phantoms.true_region(48)) > 8


def test_a_scanners_effect_can_be_read_and_undone():
    x, which = phantoms.head(0, 48).expand(3, 1, 48, 48, 48), torch.arange(3)
    seen = scanners.apply(x, which)
    assert scanners.recognise(seen, phantoms.typical(48)).tolist() == [0, 1, 2]
    assert (scanners.undo(seen, which) - x).abs().mean() < 1e-3


@pytest.mark.slow
def test_registration_undoes_a_known_move_and_a_map_returns_to_its_place():
    move = nib.affines.from_matvec(nib.eulerangles.euler2mat(0.1, 0, 0.2) * 0.92, [12, -25, 30])
    found = registration.register(nib.Nifti1Image(template.tissue("t1"), move @ template.affine(96)))
    points = np.array([[-40, 20, 20], [30, -70, 0], [0, 0, 60]])
    assert np.abs(nib.affines.apply_affine(found.to_mni @ move, points) - points).max() < 3
    back = found.on_own_grid(blob(points[0]))
    peak = nib.affines.apply_affine(back.affine, np.unravel_index(back.get_fdata().argmax(), back.shape))
    assert np.linalg.norm(peak - nib.affines.apply_affine(move, points[0])) < 5


@pytest.mark.slow
def test_a_dicom_series_registers_once_and_a_truncated_head_is_flagged(shared, tmp_path, monkeypatch):
    native, cache = shared / "data/brain/native", Cache(tmp_path / "cache.sqlite")
    assert "truncated" in registration.register_file(native / "rorden_leftside_truncated_thickslice.nii.gz").flags[-1]
    first = registration.register_file(native / "rorden_supine_dicom.zip", cache)
    monkeypatch.setattr(alignment, "align", None)
    again = registration.register_file(native / "rorden_supine_dicom.zip", cache)
    assert first.quality > 0.5 and not first.flags and np.array_equal(first.values, again.values)


def test_dicom_is_read_from_a_folder_or_one_file_and_a_missing_slice_is_refused(shared, tmp_path):
    zipfile.ZipFile(shared / "data/brain/native/rorden_supine_dicom.zip").extractall(tmp_path / "series")
    files = sorted((tmp_path / "series").rglob("*.dcm"))
    whole = lacim.read_volume(tmp_path / "series")
    assert whole.shape[2] == len(files) and np.array_equal(whole.affine, lacim.read_volume(files[3]).affine)
    assert nib.aff2axcodes(whole.affine)[:2] == ("P", "I")  # the rows and columns of a sagittal DICOM slice
    files[9].unlink()
    with pytest.raises(lacim.InputError, match="missing"):
        lacim.read_volume(tmp_path / "series")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["las.nii.gz", "oblique.nii.gz"])
def test_the_left_marker_is_on_the_left_in_the_picture_and_in_the_export(shared, name):
    path = shared / "inputs/volumes" / name
    scan, original = lacim.load(MODEL).prepare(path), lacim.read_volume(path)
    bright = (scan.x[0] > 0.95).float().numpy()
    picture = np.array(planes.planes(scan.x[0].numpy(), bright, at := planes.peak(bright)), int)
    coloured = np.nonzero((picture[..., 0] - picture[..., 2] > 25)[:, 240:].any(0))[0] % 240
    assert at[0] < -25 and len(coloured) and coloured.max() < 120
    exported = nib.Nifti1Image.from_bytes(files.nifti_bytes(bright, scan, compress=False))
    assert exported.shape == original.shape and np.allclose(exported.affine, original.affine, atol=1e-4)
    centre = nib.affines.apply_affine(exported.affine, np.argwhere(exported.get_fdata() > 0.5).mean(0))
    assert np.linalg.norm(centre - [-37.5, 22.5, 17.5]) < 2.5


@pytest.mark.slow
def test_totals_name_the_region_and_side_by_the_shipped_atlas_or_another(shared):
    folder, values = shared / "data/brain/atlas", blob((-28, -22, -15))
    assert regions.totals(values, regions.shipped())[0].region == "left hippocampus"
    atlas = regions.read_atlas(folder / "allen_atlas_0p5mm.nii.gz", folder / "allen_atlas_labels.tsv")
    assert regions.totals(values, atlas)[0].region in ("left HiH", "left HiB")
    assert regions.totals(np.ones((48, 48, 48)), atlas)[0].density == pytest.approx(1)
    with pytest.raises(lacim.InputError, match="not an atlas"):
        regions.read_atlas(shared / "data/brain/native/IXI012-HH-1211_2mm.nii.gz")


def test_the_shipped_map_finds_the_true_region_and_fails_with_random_weights():
    model = lacim.load(MODEL)
    rows = model.plan.dataset().test[:9]
    region = phantoms.true_region(48)
    assert anatomy.where_it_looks(model, rows, region)["true_region_density"] > 4
    assert anatomy.where_it_looks(anatomy.randomised(model), rows, region)["true_region_density"] < 2
    assert anatomy.outside_share(template.brain(48) * 1.0) == 0


def test_explain_writes_a_map_on_the_scans_grid_and_a_report_that_warns_and_names_nobody(
    shared, tmp_path, lacim_command
):
    scan = shared / "data/brain/ixi/mni_3mm/IXI012-HH-1211_T1w.nii.gz"
    _, errors = lacim_command("explain", MODEL, scan, "--out", tmp_path / "map.nii.gz")
    written, original = nib.load(tmp_path / "map.nii.gz"), nib.load(scan)
    assert (
        written.shape == original.shape and np.allclose(written.affine, original.affine) and written.get_fdata().any()
    )
    lacim_command("explain", MODEL, scan, "--out", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert "synthetic phantoms" in errors and "synthetic phantoms" in report and "not for diagnosis" in report
    assert "IXI012" not in report and "http" not in report and "not trained" not in report
    lacim_command("swap", MODEL, scan, "--context", scan, "--paint-context=scanner B", "--out", tmp_path / "swap.nii")
    assert nib.load(tmp_path / "swap.nii").shape == original.shape
