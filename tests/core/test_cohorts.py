import json
import shutil
from collections import Counter
from pathlib import Path
from statistics import fmean

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as some

import lacim_core as lacim
import made_up
from lacim_core.domains.brains.cohort import identifiers
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.domains.brains.cohort.tables import CohortTable
from lacim_core.models.plan import Plan
from lacim_core.workspace import bin, uploads
from made_up import listed_cohort as cohort


def loni(ptid, day, image, description="MPRAGE"):
    return {
        f"ADNI/{ptid}/{description}/{day}_10_00_00.0/I{image}/ADNI_{ptid}_MR_{description}_Br_2200_S1_I{image}.nii": ""
    }


def built(data, **options):
    return Plan.of(lacim.Recipe("mri", "erm", options=options, data=data)).dataset()


def test_the_shared_table_reads_as_expected(shared):
    name = "tables/fictional_adnimerge_style.csv"
    case, table = (
        json.loads((shared / "inputs/expected.json").read_text())[name],
        CohortTable(shared / "inputs" / name, {}),
    )
    assert (len(table.content.rows), len(table.rows), table.visits.count("m0")) == (
        case["rows"],
        case["subjects"],
        case["baseline_rows"],
    )
    assert Counter(table.column("diagnosis")) == dict(
        zip(("NC", "MCI", "AD", None), case["dx_counts"].values(), strict=True)
    )
    known = {heading: [v for v in table.column(heading) if v is not None] for heading in case["non_blank"]}
    assert {heading: len(values) for heading, values in known.items()} == case["non_blank"]
    for heading, limits in case["censored"].items():
        assert {limit: known[heading].count(float(limit[1:])) for limit in limits} == limits
    assert fmean(known["ABETA"]) == pytest.approx(case["abeta_mean_censored_at_limit"], abs=0.01)


@given(site=some.integers(1, 999), roster=some.integers(1, 99_999))
def test_every_spelling_of_an_adni_subject_is_one_subject(site, roster):
    spellings = f"{site:03}_S_{roster:04}", f"sub-ADNI{site:03}S{roster:04}", f"{roster:04}", f"{roster}.0"
    assert {identifiers.subject_key(text) for text in spellings} == {str(roster)}
    assert all("<subject>" in identifiers.scrubbed(f"a/{text}_x.tsv") for text in spellings[:2])


def test_loni_scans_meet_their_nearest_visit(tmp_path):
    table = """PTID,VISCODE,EXAMDATE,DX.bl,AGE,PTEDUCAT,ABETA,DX,Years.bl
998_S_9004,bl,2099-04-10,LMCI,75,-4,>1700,,0
998_S_9004,m12,2100-04-10,LMCI,75,-4,500,,1
998_S_9004,m24,2101-04-10,LMCI,75,-4,600,Dementia,2
"""
    files = loni("998_S_9004", "2099-03-15", 101) | loni("998_S_9004", "2099-03-15", 100, "MPRAGE_Repeat")
    files |= loni("998_S_9004", "2100-04-01", 102) | loni("998_S_9004", "2101-04-12", 103)
    files |= loni("998_S_9004", "2099-03-15", 104, "3-plane_localizer") | loni("997_S_10001", "2099-01-01", 105)
    found = cohort(tmp_path, files | {"ADNIMERGE.csv": table})
    assert [scan.image_id for scan in found.scans] == ["101", "102", "103"]
    assert found.values("diagnosis", at_visit=True) == ["MCI", None, "AD"]  # DX_bl serves only the first visit.
    assert (found.values("age"), found.values("amyloid")) == ([75, 76, 77], [600] * 3)
    assert (found.values("education"), found.values("site")) == ([None] * 3, ["998"] * 3)
    assert Counter(found.skipped.values()) == {
        "another scan of the same visit is used": 1,
        "it is not a T1 scan": 1,
        "its subject is in no table": 1,
    }


def test_separate_adni_tables_are_joined_and_a_flat_upload_finds_its_date(tmp_path):
    files = {
        "ADNI_998_S_0004_MR_MPRAGE_Br_2200_S1_I555.nii": "",
        "DXSUM.csv": "RID,VISCODE2,EXAMDATE,DIAGNOSIS\n4,bl,2099-01-05,1\n4,m24,2101-03-05,2\n",
        "PTDEMOG.csv": "RID,PTGENDER\n4,2\n",
        "APOERES.csv": "RID,GENOTYPE\n4,3/4\n",
        "collection.csv": '"Image Data ID","Subject","Group","Acq Date"\n"I555","998_S_0004","CN","3/1/2101"\n',
    }
    found = cohort(tmp_path, files)
    assert [found.values(name, at_visit=True)[0] for name in ("diagnosis", "sex", "apoe4")] == ["MCI", "female", 1]


def test_bids_prefers_caps_and_reads_each_session(tmp_path):
    subject = "sub-ADNI998S9004"
    caps = (
        f"caps/subjects/{subject}/ses-M000/t1_linear/{subject}_ses-M000_space-MNI152NLin2009cSym_desc-Crop_T1w.nii.gz"
    )
    files = {
        f"{subject}/ses-{s}/anat/{subject}_ses-{s}_{kind}.nii.gz": ""
        for s in ("M000", "M024")
        for kind in ("T1w", "FLAIR")
    }
    files |= {caps: "", "participants.tsv": f"participant_id\tsex\n{subject}\tF\n"}
    files |= {f"{subject}/{subject}_sessions.tsv": "session_id\tage\tdiagnosis\nses-M00\t70\tCN\nses-M24\tn/a\tAD\n"}
    found = cohort(tmp_path, files)
    assert len(found.scans) == 2 and found.scans[0].name == caps
    assert (found.values("diagnosis", at_visit=True), found.values("sex")) == (["NC", "AD"], ["female"] * 2)


def test_oasis_counts_a_rescan_as_the_same_subject(tmp_path):
    files = {f"OAS1_0001_MR{n}/RAW/OAS1_0001_MR{n}_mpr-{m}_anon.hdr": "" for n in (1, 2) for m in (1, 2)}
    found = cohort(tmp_path, files | {"oasis.csv": "ID,M/F,Age,CDR\nOAS1_0001_MR1,F,74,0.5\nOAS1_0001_MR2,F,74,\n"})
    assert [(scan.subject, "mpr-1" in scan.name) for scan in found.scans] == [("oas10001", True)] * 2
    assert found.values("diagnosis", at_visit=True) == ["MCI", None]


def test_any_folder_works_by_names_or_paths_and_columns_can_be_remapped(tmp_path):
    files = {"p1/t1.nii": "", "p12/t1.nii": "", "people.csv": "Who;Status\nP1;well\nP12;ill\n"}
    with pytest.raises(lacim.InputError, match="columns=subject=HEADING"):
        cohort(tmp_path, files)
    assert cohort(tmp_path, {}, "subject=Who,diagnosis=Status").values("diagnosis") == ["well", "ill"]
    by_path = cohort(tmp_path, {"people.csv": "patient,file,label\nx,D:\\scans\\p12\\t1.nii,ill\ny,p1/t1.nii,well\n"})
    assert {scan.name: label for scan, label in zip(by_path.scans, by_path.values("diagnosis"), strict=True)} == {
        "p12/t1.nii": "ill",
        "p1/t1.nii": "well",
    }


@pytest.mark.slow
def test_a_shift_in_any_column_makes_the_test_set_and_nobody_is_dropped(loni):
    dataset = built(loni)
    assert (dataset.spec.classes, dataset.spec.environments) == (("NC", "MCI", "AD"), ("low", "middle"))
    assert dataset.test.ds[:, 0].min() > dataset.train.ds[:, 0].max() and "tau" not in dataset.spec.attributes
    by_amyloid = built(loni, shift="ABETA", test_environment="low")
    assert "not recorded" in by_amyloid.spec.environments
    assert len(by_amyloid.train) + len(by_amyloid.validation) + len(by_amyloid.test) == 30
    by_sex = built(loni, label="MMSE", label_cuts="25", shift="sex", environments="age", context="site")
    assert by_sex.spec.classes == ("MMSE under 25", "MMSE 25 or more") and len(by_sex.spec.contexts) == 4
    with pytest.raises(lacim.InputError, match="option label: unknown column 'PTID'"):
        built(loni, label="PTID")


def test_splits_are_by_subject_and_a_scan_can_be_excluded(loni, tmp_path, lacim_command):
    folder = shutil.copytree(loni, tmp_path / "set")
    made_up.loni_scan(folder, "990_S_9000", "2129-02-01", 8000, 99)
    with (folder / "ADNIMERGE_01Jan2100.csv").open("a") as table:
        table.write("9000,990_S_9000,990,m360,2129-02-01,CN,60,Male,16,1,,,29,MCI,30\n")
    scans = lacim_command("inspect", folder, "--json")[0]["scans"]
    assert [scan["split"] for scan in scans if "990_S_9000" in scan["file"]] == ["left out", "test"]
    without = built(folder, exclude=scans[5]["code"])
    assert all(
        5 not in split.x // without.inventory.variants for split in (without.train, without.validation, without.test)
    )


@pytest.mark.slow
def test_a_saved_run_holds_no_identifier(loni, tmp_path, lacim_command):
    _, log = lacim_command(
        "train", "--dataset=mri", f"--data={loni}", "--method=lacim-ds", "--set=steps=2", "--out", tmp_path / "m"
    )
    assert "_S_9" not in log and not any(b"_S_9" in path.read_bytes() for path in (tmp_path / "m").iterdir())
    result = lacim.load(tmp_path / "m").result
    assert len(result["test"]["confusion"]) == 3 and 0 <= result["attributes_only"]["balanced_accuracy"] <= 1


@pytest.mark.slow
def test_an_added_scanner_effect_follows_the_label_in_training_and_not_in_the_test(tmp_path):
    cohort = made_up.loni_download(tmp_path / "larger", 40)
    dataset = built(cohort, label="age", scanner_effect="added", agreement="1")
    assert (dataset.train.context == dataset.train.y).float().mean() > 0.9 and "age" not in dataset.spec.attributes
    test = dataset.test
    assert float((test.weight * (test.context == test.y)).sum() / test.weight.sum()) == pytest.approx(0.1)


def test_a_download_in_several_zip_files_is_one_cohort_and_an_uploads_copy_goes_with_it(loni, tmp_path, home):
    (tmp_path / "parts").mkdir()
    for part in ("990_S_9000", "991_S_9001"):
        shutil.make_archive(tmp_path / "parts" / part[:3], "zip", loni, f"ADNI/{part}")
    shutil.copy(loni / "ADNIMERGE_01Jan2100.csv", tmp_path / "parts")
    with Path(shutil.make_archive(tmp_path / "all", "zip", tmp_path / "parts")).open("rb") as file:
        upload = uploads.store("ann", "mri", [("all.zip", file)])
    assert Cohort.open(upload.data).values("diagnosis", at_visit=True) == ["NC", "MCI"]
    bin.put_data(upload, "ann").destroy()
    assert not list(home.rglob("*.nii"))


PEOPLE = "id,visit,diagnosis\n1,bl,CN\n12,bl,MCI\n12,m24,AD\n"


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("site_12/1/t1.nii", "NC"),
        ("batch1/patient12/month_24/scan.nii", "AD"),
        ("12_M24_T1w.nii", "AD"),
        ("T2_study/12_baseline.nii", "MCI"),
        ("1_2.nii", "NC"),
        ("12_m48.nii", None),
        ("1/12/t1.nii", "its path names 2 subjects"),
        ("sub-07/ses-1/anat/sub-07_ses-1_T1w.nii", "its subject is in no table"),
        ("patient_9/t1_12.nii", "its subject is in no table"),
        ("1.5T/9/mpr-1.nii", "its subject is in no table"),
        ("IXI002-Guys-0012-T1.nii", "its subject is in no table"),
        ("1/MPRAGE/2006-10-17_12_31_00.0/I112/scan.nii", "NC"),
        ("1/mri/t1.mgz", "NC"),
        ("scan_1.nii", "NC"),
        ("112.nii", "its subject is in no table"),
        ("12_bl_T1_mask.nii", "it is not a T1 scan"),
        ("12/FLAIR/scan.nii", "it is not a T1 scan"),
    ],
)
def test_a_scan_gets_its_own_row_or_none(tmp_path, name, label):
    found = cohort(tmp_path, {name: "", "people.csv": PEOPLE})
    assert (found.skipped.get(name) or found.values("diagnosis", at_visit=True)[0]) == label


def test_volumes_that_do_not_say_what_they_are_are_asked_about(tmp_path):
    with pytest.raises(lacim.InputError, match="scans=T1/"):
        cohort(tmp_path, {"T1/1.nii": "", "T2/1.nii": "", "people.csv": PEOPLE})
    assert [scan.name for scan in Cohort.open(tmp_path / "set", scans="T1/").scans] == ["T1/1.nii"]


def test_a_name_that_many_files_share_is_matched_by_its_folder(tmp_path):
    table = "subject,file,diagnosis\nann,t1.nii,CN\nbob,t1.nii,AD\n"
    found = cohort(tmp_path, {"ann/t1.nii": "", "bob/t1.nii": "", "cyd/t1.nii": "", "t.csv": table})
    assert found.values("diagnosis") == ["NC", "AD"] and list(found.skipped) == ["cyd/t1.nii"]


def test_rows_that_disagree_give_no_label_and_ids_that_collide_are_refused(tmp_path):
    assert cohort(tmp_path, {"a.nii": "", "t.csv": "id,diagnosis\na,CN\na,AD\n"}).values("diagnosis", True) == [None]
    with pytest.raises(lacim.InputError, match=r"line 3: .* only in punctuation"):
        cohort(tmp_path, {"t.csv": "id,diagnosis\n1-12,CN\n11-2,AD\n"})


def test_a_cohorts_description_shows_each_match_and_can_be_given_back(loni, tmp_path, lacim_command):
    before, _ = lacim_command("inspect", loni, "--json", "--out", out := tmp_path / "edit.csv")
    first = before["scans"][0]
    assert (first["subject"], first["visit"], first["date"], first["gap_days"]) == (
        "990_S_9000",
        "bl",
        "2099-02-01",
        19,
    )
    assert first["from"] == "ADNIMERGE_01Jan2100.csv, line 2"
    heading, one, _, *rest = out.read_text("utf-8-sig").splitlines()
    out.write_text("\n".join([heading, one.replace('"NC"', '"AD"'), *rest]))
    after, _ = lacim_command("inspect", loni, f"--set=manifest={out}", "--json")
    assert after["scans"][0]["label"] == "AD" and len(after["scans"]) == 29
    assert [scan["split"] for scan in after["scans"][1:]] == [scan["split"] for scan in before["scans"][2:]]


def test_one_id_for_two_people_is_never_merged(tmp_path):
    files = {"a/01/t1.nii": "", "b/01/t1.nii": "", "a/t.csv": "id,dx\n1,AD\n", "b/t.csv": "id,dx\n1,CN\n"}
    with pytest.raises(lacim.InputError, match="use the same ids"):
        cohort(tmp_path, files)
    assert not cohort(tmp_path / "x", {"control_1/t1.nii": "", "patient_1/t1.nii": "", "t.csv": PEOPLE}).scans
    found = cohort(tmp_path / "y", {"P02/t1.nii": "", "t.csv": "id,file,dx\nP01,t1.nii,AD\nP02,,MCI due to AD\n"})
    assert found.values("diagnosis") == ["MCI due to AD"]


def test_the_plainest_t1_is_kept(tmp_path):
    names = "T1w/BiasField.nii T1w/Aaa.nii T1w/mwp1_t1.nii T1w/t1.nii T1w/fast/t1_brain.nii T1w/T1_post.nii"
    found = cohort(tmp_path, {f"1/{name}": "" for name in names.split()} | {"t.csv": PEOPLE})
    assert [scan.name for scan in found.scans] == ["1/T1w/t1.nii"]


def small_cohort(folder, rows, name="{}_T1.nii"):
    """Each row is a subject's cells after its id."""
    for number in range(len(rows) - 1):
        made_up.scan(folder / name.format(f"P{number}"), number)
    ids = ["id", *(f"P{number}" for number in range(len(rows) - 1))]
    (folder / "t.csv").write_text("".join(f"{who},{row}\n" for who, row in zip(ids, rows, strict=True)))
    return folder


def test_scans_in_doubt_wait_for_one_word_for_the_cohort(tmp_path, lacim_command):
    data = small_cohort(tmp_path / "set", ["dx", *["CN", "AD"] * 6], "{}.nii")
    image = nib.load(data / "P0.nii", mmap=False)
    image.set_qform(np.diag([-1, 1, 1, 1]) @ image.affine, 1, update_affine=False)
    nib.save(nib.Nifti1Image(image.get_fdata(), image.affine, image.header), data / "P0.nii")
    found, _ = lacim_command("inspect", data, "--json")
    assert found["waiting"] == {"doubtful_sides": 1, "doubtful_t1": 12} and "doubtful_t1=keep" in found["problem"]
    assert len(built(data, doubtful_t1="keep").inventory.files) == 12
    words = "--set=doubtful_t1=keep", "--set=doubtful_sides=keep"
    assert lacim_command("inspect", data, words[0], "--json")[0]["splits"]["left out"] == 1
    assert "left out" not in lacim_command("inspect", data, *words, "--json")[0]["splits"]


def test_the_default_test_set_has_every_class_and_a_chosen_one_that_lacks_one_is_refused(tmp_path):
    rows = [f"{'AD' if n % 2 or n > 11 else 'CN'},{60 + n},north" for n in range(18)]
    data = small_cohort(tmp_path / "set", ["dx,age,site", *rows])
    assert set(built(data).test.y.tolist()) == set(built(data, label="age").test.y.tolist()) == {0, 1}
    with pytest.raises(lacim.InputError, match="the test set has no NC"):
        built(data, shift="age")
    assert set(built(data, shift="age", test_classes="any").test.y.tolist()) == {1}


def test_the_recorded_scanner_is_the_context_unless_it_is_declined(tmp_path):
    rows = [f"{('CN', 'AD')[n % 2]},north,{('GE', 'Siemens')[n % 3 == 0]},3" for n in range(18)]
    data = small_cohort(tmp_path / "set", ["dx,site,Manufacturer,Field Strength", *rows])
    assert built(data).spec.contexts == ("GE", "Siemens") and not built(data, context="").spec.contexts


def test_a_cohort_too_small_for_an_added_scanner_is_not_told_to_change_an_option_that_it_never_set(loni):
    with pytest.raises(lacim.InputError, match=r"^there is too little data .* needs 20 to train on"):
        Plan.of(lacim.Recipe("mri", options={"scanner_effect": "added"}, data=loni)).dataset()


def test_a_fold_that_leaves_nobody_for_validation_is_a_message(tmp_path):
    recipe = lacim.Recipe("mri", options={"test_fold": "1/2"}, data=made_up.loni_download(tmp_path / "small", 18))
    with pytest.raises(lacim.InputError, match="too few are left for training"):
        Plan.of(recipe).dataset()


@pytest.mark.slow
def test_a_column_that_goes_with_the_label_is_not_said_to_be_a_shortcut(tmp_path, lacim_command):
    folder = small_cohort(tmp_path, ["age,ventricles", *(f"{50 + n},{20 + n}" for n in range(19))])
    (warning,) = lacim_command("inspect", folder, "--set=label=age", "--json")[0]["warnings"]
    assert warning.startswith("The label goes with ventricles: age ")
    assert warning.endswith(". If that is not part of what you classify, a model could take it as a shortcut.")


def test_a_median_that_divides_nothing_asks_for_cuts(tmp_path):
    folder = small_cohort(tmp_path, ["score", *"00000000123456"])
    with pytest.raises(lacim.InputError, match="option label_cuts: no scan has score under 0"):
        built(folder, label="score")


def test_a_test_environment_needs_a_column_of_environments(tmp_path):
    folder = small_cohort(tmp_path, ["diagnosis", "CN", "AD"])
    with pytest.raises(lacim.InputError, match="option test_environment: the scans have no age or site that differs"):
        built(folder, test_environment="north")


def test_validation_scans_from_a_site_of_their_own_give_way_to_a_random_share(tmp_path):
    places = ["north,train"] * 6 + ["south,val"] * 4 + ["west,test"] * 4
    rows = (f"{('CN', 'AD')[row % 2]},{place}" for row, place in enumerate(places))
    dataset = built(small_cohort(tmp_path, ["diagnosis,site,split", *rows]))
    assert (len(dataset.train), len(dataset.validation), len(dataset.test)) == (4, 2, 4)
    assert "their environment is not trained on: 4." in " ".join(dataset.notes)
