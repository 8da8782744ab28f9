"""No scan gets another person's diagnosis or a later one, and none is lost for its name or its table's size."""

import pytest

import lacim_core as lacim
import made_up
from lacim_core.domains.brains.cohort import own_split
from lacim_core.domains.brains.cohort.cohort import Cohort
from lacim_core.readers import tables
from made_up import listed_cohort

ADNI = "ADNI/999_S_0012/MPRAGE/2099-01-05_10_00_00.0/I700/ADNI_999_S_0012_MR_MPRAGE_Br_2100_S1_I700.nii"
AIBL = "AIBL/12/MPRAGE_ADNI_confirmed/2099-01-05_10_00_00.0/S4567/AIBL_12_MR_MPRAGE_ADNI_confirmed_br_1_S4567_I890.nii"
MERGE = "RID,PTID,VISCODE,EXAMDATE,DX\n12,999_S_0012,bl,2099-01-01,CN\n"
PDXCONV = "RID,SITEID,VISCODE,DXCURREN\n12,1,bl,3\n"


def diagnoses(cohort):
    return {scan.name: value for scan, value in zip(cohort.scans, cohort.values("diagnosis", True), strict=True)}


@pytest.mark.parametrize(
    ("other", "files"),
    [
        (AIBL, {"ADNIMERGE.csv": MERGE, "aibl_pdxconv_01-Jun-2100.csv": PDXCONV}),
        (AIBL, {"ADNIMERGE.csv": MERGE, "AIBL/diagnoses.csv": PDXCONV}),
        (AIBL, {"both.csv": "Subject,DX\n999_S_0012,CN\n12,AD\n"}),
        (AIBL, {"both.csv": "Study,RID,DX\nADNI2,12,CN\nAIBL,12,AD\n"}),
        ("ours/12/t1.nii", {"ADNIMERGE.csv": MERGE, "ours.csv": "subject,diagnosis\n12,AD\n"}),
        ("12/t1.nii", {"ADNIMERGE.csv": MERGE, "aibl_pdxconv.csv": PDXCONV}),
    ],
)
def test_equal_numbers_in_two_studies_are_two_people(other, files, tmp_path):
    cohort = listed_cohort(tmp_path, {ADNI: "", other: ""} | files)
    assert diagnoses(cohort) == {ADNI: "NC", other: "AD"} and len({scan.subject for scan in cohort.scans}) == 2


def test_a_table_that_could_be_either_studys_is_refused(tmp_path):
    with pytest.raises(lacim.InputError, match=r"ADNI and AIBL.*clinical\.csv does not say"):
        listed_cohort(tmp_path, {ADNI: "", AIBL: "", "ADNIMERGE.csv": MERGE, "clinical.csv": PDXCONV})


@pytest.mark.parametrize(
    "name", [AIBL, AIBL.rpartition("/")[2], "AIBL/12/MPRAGE/S4567.nii", "12/MPRAGE/2099-01-05_10_00_00.0/S4567/t1.nii"]
)
def test_a_series_number_is_no_subject(name, tmp_path):
    assert diagnoses(listed_cohort(tmp_path, {name: "", "t.csv": PDXCONV})) == {name: "AD"}


@pytest.mark.parametrize(("earlier", "right"), [("MCI", None), ("Dementia", "AD"), ("", None)])
def test_a_visit_with_no_diagnosis_takes_none_from_the_future(earlier, right, tmp_path):
    rows = [f"m06,2098-06-01,{earlier}", "m12,2099-01-01,", "m18,2099-06-20,Dementia"]
    table = "PTID,DX_bl,VISCODE,EXAMDATE,DX\n" + "".join(f"999_S_0012,LMCI,{row}\n" for row in rows)
    cohort = listed_cohort(tmp_path, {ADNI: "", "ADNIMERGE.csv": table})
    cell = cohort.cell(cohort.scans[0], "diagnosis", at_visit=True)
    assert cell.value == right and (right or "its own visit has no diagnosis" in cell.why)


@pytest.mark.parametrize(("heading", "why"), [("DX", "within 200 days"), ("note", "DX_bl is the group at entry")])
def test_an_unlabelled_scan_has_its_true_reason_and_no_harmful_advice(heading, why, tmp_path):
    table = f"PTID,DX_bl,VISCODE,EXAMDATE,{heading}\n999_S_0012,LMCI,bl,2095-01-01,MCI\n"
    cohort = listed_cohort(tmp_path, {ADNI: "", "ADNIMERGE.csv": table})
    said = cohort.cell(cohort.scans[0], "diagnosis", at_visit=True).why
    assert why in said and "columns=" not in said


@pytest.mark.parametrize(
    ("files", "right"),
    [
        ({"CDR.csv": "RID,VISCODE,EXAMDATE,CDGLOBAL\n12,bl,2099-01-01,0.5\n"}, "MCI"),
        ({"CDR.csv": "RID,VISCODE,EXAMDATE,CDGLOBAL,AGE,SEX\n12,bl,2099-01-01,0.5,70,F\n", "m.csv": MERGE}, "NC"),
        ({"t.csv": "PTID,DX\n999_S_0012,\uff21\uff24\n"}, "AD"),
    ],
)
def test_a_rating_is_the_last_resort_and_wide_letters_are_letters(files, right, tmp_path):
    assert diagnoses(listed_cohort(tmp_path, {ADNI: ""} | files)) == {ADNI: right}


@pytest.mark.parametrize(
    "files",
    [
        {"P1/t1.nii": "", "P2/t1.nii": "", "t.csv": "subject,DX,set\nP1,CN,Training\nP2,AD,Test\n"},
        {"P1/t1.nii": "", "P2/t1.nii": "", "train.csv": "subject,DX\nP1,CN\n", "test.csv": "subject,DX\nP2,AD\n"},
        {"train/P1/t1.nii": "", "test/P2/t1.nii": "", "t.csv": "subject,DX\nP1,CN\nP2,AD\n"},
    ],
)
def test_a_cohorts_own_split_is_found(files, tmp_path):
    assert own_split.of_cohort(listed_cohort(tmp_path, files), "diagnosis", []) == ["train", "test"]


@pytest.mark.slow
def test_a_cohorts_own_test_set_is_used_and_other_cohorts_are_scored_whole(tmp_path, lacim_command):
    for folder, numbers in (("set", range(8)), ("new", range(8, 11))):
        rows = [f"P{n},{('CN', 'AD')[n % 2]},{60 + n},{'test' if n < 2 else 'train'}" for n in numbers]
        for number in numbers:
            made_up.scan(tmp_path / folder / f"P{number}/t1.nii", number)
        (tmp_path / folder / "t.csv").write_text("\n".join(["subject,DX,age,split", *rows]))
    found, _ = lacim_command("inspect", tmp_path / "set", "--json")
    assert [scan["subject"] for scan in found["scans"] if scan["split"] == "test"] == ["P0", "P1"]
    lacim.train(
        lacim.Recipe("mri", "erm", options={"steps": 1, "batch_size": 4}, data=tmp_path / "set"), tmp_path / "run"
    )
    assert "all its usable scans" in lacim_command("evaluate", tmp_path / "run", "--data", tmp_path / "new")[0]


def test_of_a_very_large_table_only_the_columns_that_are_needed_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_BYTES", 1000)
    spare = ",".join(f"X{n}" for n in range(400))
    files = {"NACC000001/t1.nii": "", "t.csv": f'"NACCID",NACCUDSD,{spare}\n \nNACC000001,4,{spare}\n'}
    assert list(diagnoses(listed_cohort(tmp_path, files)).values()) == ["AD"]
    assert Cohort.open(tmp_path / "set", needed=["X7"]).headings == ["NACCID", "NACCUDSD", "X7"]


def test_a_scan_that_is_still_in_icloud_is_listed(tmp_path):
    cohort = listed_cohort(tmp_path, {ADNI: "", "P2/.t1.nii.icloud": "", "t.csv": MERGE})
    assert "iCloud" in cohort.skipped["P2/t1.nii"] and cohort.absent == 1


@pytest.mark.parametrize("ending", ["", ".0"])
def test_diagnoses_that_are_counted_from_zero_are_not_adnis_codes(ending, tmp_path):
    table = "RID,diagnosis\n" + "".join(f"{11 + code},{code}{ending}\n" for code in range(3))
    cohort = listed_cohort(tmp_path, {f"{11 + code}/t1.nii": "" for code in range(3)} | {"labels.csv": table})
    assert list(diagnoses(cohort).values()) == [f"{code}{ending}" for code in range(3)]
