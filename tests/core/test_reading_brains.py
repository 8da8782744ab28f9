"""Effects, groups, atlases and exports."""

import csv
import io
import json
import re
import tarfile
import zipfile
from copy import deepcopy
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import nibabel as nib
import numpy as np
import pytest
import requests
import torch
from scipy import ndimage
from scipy.stats import ttest_ind

import lacim_core as lacim
import made_up
from lacim_core.analysis import saliency
from lacim_core.domains.brains import baselines
from lacim_core.domains.brains.maps import brain_report, exports, groups, planes, regions
from lacim_core.domains.brains.maps.backdrop import Backdrop
from lacim_core.domains.brains.registration import alignment, quality, registration, template
from lacim_core.domains.brains.synthetic import artefacts, phantoms
from lacim_core.models.plan import Plan
from lacim_core.readers.volumes import read_scan
from lacim_core.system.cache import cache_for
from lacim_core.training import crossval


@pytest.mark.parametrize("effect", artefacts.KINDS)
def test_each_effect_can_be_told_from_the_scan_and_leaves_the_background_black(effect):
    plan = Plan.of(lacim.Recipe("brain-phantom", "erm", options={"effect": effect}))
    rows, again = (plan.dataset().test[3:12].loaded() for _ in range(2))
    assert plan.source.read_context(rows.x).tolist() == rows.context.tolist() and rows.x.equal(again.x)
    assert not rows.x[:, 0, :2, :2].any()


def test_a_group_has_each_subject_once_and_the_scanners_evenly():
    people = groups.one_for_each_subject(Plan.of(lacim.Recipe("brain-phantom", "erm")).dataset().test)
    assert len(people) == len(people.subject.unique()) == 210
    assert set((people.y * 3 + people.context).bincount().tolist()) == {23, 24}


def test_a_difference_is_welchs_t_and_only_a_real_one_passes():
    first, second = torch.randn(2, 14, 48, 48, 48, generator=torch.Generator().manual_seed(0))
    assert not groups.difference(first, second).passing.any()
    first[:, 24, 24, 24] += 6
    found = groups.difference(first, second := second[:11])
    assert np.argwhere(found.passing).tolist() == [[24, 24, 24]]
    assert found.t[24, 24, 24] == pytest.approx(
        ttest_ind(first[:, 24, 24, 24], second[:, 24, 24, 24], equal_var=False).statistic, rel=1e-3
    )


@pytest.mark.parametrize(("sizes", "spreads"), [((8, 40), (3, 1)), ((30, 10), (1, 4)), ((6, 6), (1, 1))])
@pytest.mark.parametrize("skewed", [False, True])
def test_groups_that_differ_only_in_size_and_spread_seldom_give_a_difference(sizes, spreads, skewed, monkeypatch):
    monkeypatch.setattr(groups, "PERMUTATIONS", 200)
    rng, positive = np.random.default_rng(0), 0
    for _ in range(100):
        draws = (rng.exponential(size=(n, 60)) - 1 if skewed else rng.normal(size=(n, 60)) for n in sizes)
        t, threshold = groups.welch_test(*(torch.tensor(d * s).float() for d, s in zip(draws, spreads, strict=True)))
        positive += bool(t.abs().max() > threshold)
    assert positive <= 10


def test_an_atlas_is_kept_and_a_regions_middle_lies_in_it(shared, tmp_path):
    folder = shared / "data/brain/atlas"
    regions.read_atlas(folder / "allen_atlas_0p5mm.nii.gz", folder / "allen_atlas_labels.tsv").save(tmp_path / "a")
    atlas = regions.Atlas.open(tmp_path / "a")
    index = np.linalg.solve(template.affine(96), [*(point := atlas.middle_of("left HiH")), 1])[:3].round().astype(int)
    assert atlas.names[atlas.labels[tuple(index)] - 1] == "left HiH" and point[0] < -15


@pytest.fixture
def atlas_server(tmp_path, monkeypatch):
    """Serves its folder in place of the atlas's makers."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()

        def send(session, request, real=requests.Session.send, **options):
            request.url = f"http://127.0.0.1:{server.server_port}/{request.url.rpartition('/')[2]}"
            return real(session, request, **options | {"proxies": {}})

        monkeypatch.setattr(requests.Session, "send", send)
        yield tmp_path
        server.shutdown()


def test_harvard_oxford_is_fetched_joined_and_moved_onto_our_template(atlas_server):
    _, y, _ = template.coordinates(96)
    grey, white, true = template.tissue("gm") > 0.5, template.tissue("wm") > 0.5, regions.shipped()
    hippocampus = grey & (true.labels == true.names.index("left hippocampus") + 1)
    parts = {
        ("cort", "Cortical"): (grey & (y > 40), ["Frontal Pole"]),
        ("sub", "Subcortical"): (white + 2 * grey + hippocampus, ["White Matter", "Cerebral Cortex ", "Hippocampus"]),
    }
    its_space = np.array([[0.96, 0, 0, 0], [0, 0.96, 0, 3], [0, 0, 0.95, 2], [0, 0, 0, 1]]) @ template.affine(96)
    (root := atlas_server / "data/atlases/HarvardOxford").mkdir(parents=True)
    for (short, long), (values, names) in parts.items():
        image = nib.Nifti1Image(values.astype(np.uint8), its_space)
        nib.save(image, root / f"HarvardOxford-{short}-maxprob-thr25-2mm.nii.gz")
        labels = "".join(f'<label index="{index}">{name}</label>' for index, name in enumerate(names))
        (root.parent / f"HarvardOxford-{long}.xml").write_text(f"<atlas>{labels}</atlas>")
    with tarfile.open(packed := atlas_server / "HarvardOxford.tgz", "w:gz") as archive:
        archive.add(atlas_server / "data", "data")
    sound = packed.read_bytes()
    half = len(sound) // 2
    # A failed, a wrong, a cut and a corrupt download, none of which may spoil the next.
    for served in (None, b"<html>Moved</html>", sound[:half], sound[:half] + bytes(200) + sound[half + 200 :]):
        packed.unlink() if served is None else packed.write_bytes(served)
        with pytest.raises(lacim.InputError, match="could not be fetched"):
            regions.harvard_oxford()
    packed.write_bytes(sound)
    atlas = regions.harvard_oxford()
    assert atlas.names == ("left Frontal Pole", "right Frontal Pole", "Hippocampus")
    assert (atlas.labels[hippocampus] == 3).mean() > 0.9  # It is 0.5 as the atlas comes.


def test_a_peak_outside_every_region_is_named_by_the_nearest():
    assert regions.shipped().name_at((-26, -24, -15)) == "left hippocampus"
    assert re.fullmatch(r"\d+ mm from right frontal pole", regions.shipped().name_at((20, 77, 0)))


def test_a_shrunken_brain_is_not_flagged_and_a_misplaced_one_is(shared, monkeypatch):
    monkeypatch.setattr(alignment, "align", lambda values, affine: (values, np.eye(4)))
    for path in sorted((shared / "data/brain/ixi/mni_3mm").iterdir())[::90]:
        head = registration.register_file(path).values / 255
        fluid = ndimage.gaussian_filter(1.0 * ((head < 0.3) & (template.depth() < 2)), 0.7) > 0.45
        from_fluid = 2 * ndimage.distance_transform_edt(~fluid & (template.ventricles() < 0.5))
        shrunken = np.minimum(head, 0.12 + np.clip(from_fluid - 8, 0, 2) / 2)  # Sulci and ventricles gain 8 mm.
        kept, moved = (
            registration.register(nib.Nifti1Image(values.astype(np.float32), template.affine(96)))
            for values in (shrunken, np.roll(head, 5, 2))
        )
        assert kept.quality < quality.MIN_MATCH and not kept.flags and "fits the template poorly" in moved.flags[0]


def test_alignment_is_told_by_content_and_not_by_a_name(monkeypatch):
    def head(shift):
        noisy = template.tissue("t1") + np.random.default_rng(0).normal(0, 0.23, (96,) * 3) * template.brain(96)
        return nib.Nifti1Image(np.roll(noisy, shift, 0).astype(np.float32), template.affine(96))

    aligned = []
    monkeypatch.setattr(alignment, "align", lambda values, affine: aligned.append(1) or (values, np.eye(4)))
    monkeypatch.setattr(registration, "_ALIGNED", 0.99)
    monkeypatch.setattr(quality, "MIN_MATCH", 0.1)
    registration.register(head(0), name="raw.nii")
    assert not aligned
    registration.register(head(2), name="omni/mni.nii")
    assert aligned


def test_a_zip_with_a_sidecar_or_a_dicomdir_is_one_scan(shared, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(made_up.scan(tmp_path / "t1.nii", 0), "anat/t1.nii")
        archive.writestr("anat/t1.json", json.dumps({"SeriesDescription": "MPRAGE"}))
    assert lacim.read_volume(tmp_path / "a.zip").shape == (48, 48, 48)
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("DICOMDIR", bytes(128) + b"DICM")
        for path in (shared / "inputs/folders/dicom-no-preamble/series").iterdir():
            archive.write(path, f"STUDY/SERIES/{path.stem}")
    assert lacim.read_volume(tmp_path / "b.zip").shape == (8, 8, 4)


def test_the_backdrop_is_the_scan_at_its_own_resolution(shared):
    image = read_scan(shared / "inputs/volumes/las.nii.gz").image
    backdrop = Backdrop.of_image(image, np.eye(4))
    marker = nib.affines.apply_affine(backdrop.to_mni, np.argwhere(image.get_fdata() > 700).mean(0))
    assert backdrop.values.shape == image.shape and marker == pytest.approx([-37.5, 22.5, 17.5], abs=1)


def test_the_report_names_its_scan_and_is_as_unsure_as_the_page(shared):
    model = lacim.load("brain-phantom-erm")
    scan = model.prepare(shared / "data/brain/ixi/mni_3mm/IXI012-HH-1211_T1w.nii.gz")
    page = brain_report.report(scan, [brain_report.Finding.of(model, scan.x, "gradient")], "gradient", label="NC")
    assert (
        "unsure, leans" in page and "Probability" not in page and scan.registered.code in page and "IXI012" not in page
    )


def test_attributes_that_do_not_vary_get_no_baseline():
    dataset = Plan.of(lacim.Recipe("brain-phantom", "erm")).dataset()
    constant = replace(dataset, test=replace(dataset.test, ds=dataset.test.ds * 0))
    assert baselines.attributes_vary(dataset) and not baselines.attributes_vary(constant)


def test_cuts_that_leave_a_class_empty_are_refused(loni):
    with pytest.raises(lacim.InputError, match="no scan has MMSE 40 or more"):
        Plan.of(lacim.Recipe("mri", "erm", options={"label": "MMSE", "label_cuts": "25,40"}, data=loni)).dataset()


def test_a_label_from_a_further_visit_is_shown(tmp_path, lacim_command):
    made_up.loni_scan(tmp_path / "set", "998_S_9004", "2099-01-09", 700, 0)
    (tmp_path / "set/t.csv").write_text(
        "PTID,VISCODE,EXAMDATE,DX\n998_S_9004,bl,2098-01-01,AD\n998_S_9004,m12,2099-01-01,\n998_S_9004,m18,2099-07-03,AD"
    )
    found, _ = lacim_command("inspect", tmp_path / "set", "--json")
    assert [found["scans"][0][key] for key in ("visit", "gap_days", "label", "label_gap_days")] == [
        "m12",
        -8,
        "AD",
        175,
    ]
    assert "take it from another" in found["warnings"][0]


@pytest.mark.slow
def test_cross_validation_gives_each_subject_an_answer_and_a_map(tmp_path, lacim_command):
    folder = made_up.loni_download(tmp_path / "set", 12)
    words = [
        "--dataset=mri",
        "--data",
        folder,
        "--method=erm",
        "--by=subject",
        "--folds=2",
        "--set=steps=1",
        "--set=shift=education",
    ]
    lacim_command("crossval", *words, "--maps", tmp_path / "maps.zip")
    archive = zipfile.ZipFile(tmp_path / "maps.zip")
    rows = list(csv.DictReader(io.StringIO(archive.read("answers.csv").decode("utf-8-sig"))))
    assert len({row["scan"] for row in rows}) == len(rows) == 12 and {row["held out"] for row in rows} == {"1/2", "2/2"}
    assert all(f"{row['scan'].split()[1]}_{row['label']}_Plain-model_gradient" in row["map"] for row in rows)
    assert {row["map"] for row in rows} | {"answers.csv", "regions.csv"} == set(archive.namelist())
    assert b"_S_9" not in archive.read("regions.csv") + archive.read("answers.csv")


def test_an_empty_map_has_no_peak():
    assert planes.peak(np.zeros((48, 48, 48))) is None


@pytest.mark.slow
def test_two_models_of_one_method_each_keep_their_maps_and_cross_validations_their_titles(tmp_path):
    data, options = made_up.loni_download(tmp_path / "set", 12), {"steps": 1, "test_fold": "1/4"}
    models = [lacim.train(lacim.Recipe("mri", "erm", seed, options, data)) for seed in (0, 1)]
    archive = zipfile.ZipFile(io.BytesIO(exports.all_maps(models)))
    rows = list(csv.DictReader(io.StringIO(archive.read("answers.csv").decode("utf-8-sig"))))
    assert len({archive.read(row["map"]) for row in rows}) == len(rows) == 2 * len(models[0].plan.dataset().test)
    assert {row["answer"] for row in rows} <= set(models[0].spec.classes)
    turns = [{"label": label, "test_fold": fold} for label in ("diagnosis", "sex") for fold in ("1/2", "2/2")]
    runs = [(Plan.of(lacim.Recipe("mri", "erm", 0, options | turn, data)), models[0].result) for turn in turns]
    titles = crossval.titles(crossval.tables(runs))
    assert sorted(title.rpartition(", ")[2] for title in titles) == ["label diagnosis", "label sex"]


@pytest.mark.slow
def test_another_seed_is_compared_by_the_map_that_it_would_show():
    model = lacim.load("brain-phantom-erm")
    other, x = replace(model, method=deepcopy(model.method)), model.plan.dataset().test[:1].loaded().x[0]
    last = other.method.classifier[-1]
    last.weight.copy_(last.weight.flip(0)), last.bias.copy_(last.bias.flip(0))  # the same maps, of other classes
    shown = [saliency.explain(own, x, "gradient").values.numpy()[template.brain(48)] for own in (model, other)]
    assert brain_report.Finding.of(model, x, "gradient", other).like_another_seed == pytest.approx(
        np.corrcoef(*shown)[0, 1]
    )


@pytest.mark.parametrize("ending", ["hdr", "hdr.gz"])
def test_a_pair_whose_voxels_alone_were_replaced_is_read_again(ending, tmp_path):
    path, cache, codes = tmp_path / f"head.{ending}", cache_for(tmp_path, "scans"), set()
    for number in range(2):
        other = tmp_path / f"other.{ending}"
        nib.save(nib.Nifti1Pair(phantoms.head(number, 48)[0].numpy(), template.affine(48)), other)
        for file in tmp_path.glob("other.img*" if number else "other.*"):
            file.replace(file.with_name(file.name.replace("other", "head")))
        codes.add(registration.register_file(path, cache).code)
    assert len(codes) == 2
