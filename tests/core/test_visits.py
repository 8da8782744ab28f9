"""A scan gets a label only where the evidence ties the two, and is chosen over what was made from it."""

import json
import re

import pytest

from made_up import listed_cohort as cohort


def dated(ptid, *days):
    return {f"ADNI/{ptid}/MPRAGE/{day}_10_00_00.0/I{100 + at}/scan.nii": "" for at, day in enumerate(days)}


def named(*names):
    return dict.fromkeys(names, "")


def collection(*visits):
    rows = (f"I{100 + at},998_S_9004,MCI,{visit},1/20/{2090 + 2 * at}\n" for at, visit in enumerate(visits))
    table = "Image Data ID,Subject,Group,Visit,Acq Date\n" + "".join(rows)
    return dated("998_S_9004", *(f"{2090 + 2 * at}-01-20" for at in range(len(visits)))) | {"c.csv": table}


def sessions(subject, text):
    scans = (f"sub-{subject}/ses-{n}/anat/sub-{subject}_ses-{n}_T1w.nii" for n in (1, 2))
    return named(*scans) | ({f"sub-{subject}/sub-{subject}_sessions.tsv": f"session_id\tgroup\n{text}"} if text else {})


DXSUM = "PTID,VISCODE,VISCODE2,DIAGNOSIS\n998_S_9004,v03,bl,1\n998_S_9004,init,m72,2\n998_S_9004,4_m12,m144,3\n"
CASES = {
    "a phase's own codes": (
        named(*(f"998_S_9004_{code}_T1.nii" for code in ("v02", "init", "4_m12", "y1"))) | {"t.csv": DXSUM},
        {"v02": "NC", "init": "MCI", "4_m12": "AD", "y1": None},
    ),
    "a code that only another table translates": (
        named("998_S_9004_v21_T1.nii")
        | {"a.csv": "PTID,VISCODE,DX\n998_S_9004,bl,CN\n998_S_9004,m24,MCI\n"}
        | {"b.csv": "PTID,VISCODE,VISCODE2\n998_S_9004,v21,m24\n"},
        {"v21": "MCI"},
    ),
    "a later code and a table of the baseline alone": (
        named("a_y2_T1.nii", "b_init_T1.nii", "c_T1.nii") | {"t.csv": "id,visit,dx\na,bl,CN\nb,bl,CN\nc,bl,CN\n"},
        {"a_": None, "b_": None, "c_": "NC"},
    ),
    "no visit named, and a diagnosis that changes or may have": (
        named("a_T1.nii", "b_T1.nii", "c_T1.nii")
        | {"t.csv": "id,visit,dx\na,bl,CN\na,m24,AD\nb,bl,CN\nb,m24,\nc,bl,CN\nc,m24,CN\n"},
        {"a_": None, "b_": None, "c_": "NC"},
    ),
    "dated scans and undated visits": (
        dated("998_S_9004", "2099-03-15", "2103-03-15") | {"t.csv": DXSUM},
        {"2099": None, "2103": None},
    ),
    "a scan long after the only visit, which another table dates": (
        dated("998_S_9004", "2103-03-15")
        | {"a.csv": "RID,VISCODE,DXCURREN\n9004,bl,1\n", "b.csv": "RID,VISCODE,EXAMDATE\n9004,bl,2099-01-01\n"},
        {"2103": None},
    ),
    "a group that differs between sessions": (
        sessions("a", "ses-1\tCN\nses-2\tAD\n") | sessions("b", "ses-1\tMCI\nses-2\tMCI\n"),
        {"a_ses-1": "NC", "a_ses-2": "AD", "b_ses-1": "MCI", "b_ses-2": "MCI"},
    ),
    "a group that is given once": (
        sessions("a", "") | {"participants.tsv": "participant_id\tgroup\nsub-a\tMCI\n"},
        {"a_ses-1": "MCI", "a_ses-2": None},
    ),
    "a diagnosis that is given once": (
        sessions("a", "") | {"participants.tsv": "participant_id\tdiagnosis\nsub-a\tMCI\n"},
        {"a_ses-1": "MCI", "a_ses-2": "MCI"},
    ),
    "XNAT's labels name the sessions": (
        named("P1_MR1/T1.nii", "P1_MR2/T1.nii") | {"t.csv": "Label,Subject,Group\nP1_MR1,P1,control\nP1_MR2,P1,AD\n"},
        {"MR1": "NC", "MR2": "AD"},
    ),
    "OASIS-3's newer tables": (
        named("OAS39001_MR_d0757/anat/T1w.nii", "OAS39001_MR_d3000/anat/T1w.nii")
        | {"t.csv": "OASISID,days_to_visit,CDRTOT\nOAS39001,0,0\nOAS39001,722,0.5\n"},
        {"d0757": "MCI", "d3000": None},
    ),
    "NACC's dates, and its impaired who have no MCI": (
        named("NACC01_20160320_T1.nii", "NACC01_20180320_T1.nii", "NACC01_20200320_T1.nii")
        | {
            "t.csv": "NACCID,VISITMO,VISITDAY,VISITYR,NACCUDSD\nNACC01,3,1,2016,1\nNACC01,3,1,2018,2\nNACC01,3,1,2020,4"
        },
        {"2016": "NC", "2018": None, "2020": "AD"},
    ),
    "DXCHANGE in words": (
        named("9004_T1.nii") | {"t.csv": "RID,DXCHANGE\n9004,Conversion: MCI to Dementia\n"},
        {"9004": "AD"},
    ),
    **{
        f"a collection's group at {later}": (collection(first, later), {"2090": "MCI", "2092": None})
        for first, later in (("sc", "v06"), ("v01", "v11"), ("bl", "init"), ("4_sc", "4_m12"), ("ADNI Screening", "y1"))
    },
    **{
        f"a collection that holds only {later}": (collection(later), {"2090": None})
        for later in ("v04", "v51", "4_init", "ADNI2 Year 1 Visit", "ADNI3 Initial Visit-Cont Pt", "nv")
    },
}


@pytest.mark.parametrize("case", CASES)
def test_a_scan_has_the_label_of_its_own_visit_or_none_with_a_reason(tmp_path, case):
    files, wanted = CASES[case]
    found = cohort(tmp_path, files)
    cells = {scan.name: found.cell(scan, "diagnosis", at_visit=True) for scan in found.scans}
    assert {part: [cell.value for name, cell in cells.items() if part in name] for part in wanted} == {
        part: [label] for part, label in wanted.items()
    }
    assert all(cell.value or cell.why for cell in cells.values())


def test_naccs_codes_for_sex_and_for_unknown_are_read(tmp_path):
    table = "NACCID,SEX,EDUC,NACCNE4S,NACCADC,NACCUDSD\nNACC01,1,99,9,43,1\nNACC02,2,12,1,43,3\n"
    found = cohort(tmp_path, named("NACC01_T1.nii", "NACC02_T1.nii") | {"t.csv": table})
    assert [found.values(name) for name in ("sex", "education", "apoe4", "site")] == [
        ["male", "female"],
        [None, 12],
        [None, 1],
        ["43", "43"],
    ]


@pytest.mark.parametrize(("born", "age"), [("04/2029", 70), ("2029-04-01", 70), ("/2029", 69.8), ("Apr-29", 70)])
def test_age_comes_from_the_date_of_birth_which_is_never_offered(tmp_path, born, age):
    table = f"RID,PTDOB,PTDOBYY,DX\n9004,{born},2029,CN\n"
    found = cohort(tmp_path, dated("998_S_9004", "2099-04-15") | {"t.csv": table})
    assert found.values("age") == [pytest.approx(age, abs=0.06)] and "age" in found.usable()
    assert not [name for name in found.usable() if "DOB" in name]


@pytest.mark.parametrize(
    ("scan", "others"),
    [
        ("t1.nii", "mt1.nii c1t1.nii rc2t1.nii mwp1t1.nii p0t1.nii y_t1.nii c1_t1.nii"),
        ("P01_T1w.nii", "c1P01_T1w.nii mP01_T1w.nii"),
        ("sub-P01_UNIT1.nii", "sub-P01_inv-1_MP2RAGE.nii sub-P01_inv-2_MP2RAGE.nii sub-P01_T1map.nii"),
        ("Sag_Accel_IR-FSPGR_Phase_R-L.nii", "HS_IR-FSPGR.nii CS_MPRAGE.nii MPRAGE_phase.nii"),
        ("MPRAGE_Repeat.nii", "MPRAGE_N3_skullstripped.nii T1_masked.nii"),
    ],
)
def test_the_scan_is_chosen_over_what_was_made_from_it(tmp_path, scan, others):
    found = cohort(tmp_path, named(*(f"P01/{name}" for name in (scan, *others.split()))) | {"t.csv": "id,dx\nP01,AD"})
    assert [own.name for own in found.scans] == [f"P01/{scan}"]


def test_a_tissue_map_or_an_inversion_is_no_scan_even_alone(tmp_path):
    assert not cohort(tmp_path, named("a/c1t1_mprage.nii", "b/t1_INV2.nii") | {"t.csv": "id,dx\na,AD\nb,CN"}).scans


def test_scanners_are_read_from_sidecars_tables_and_dicom_headers(tmp_path, shared):
    import pydicom

    files = named("a/t1.nii", "b/t1.nii", "c/t1.nii")
    files["a/t1.json"] = json.dumps({"Manufacturer": "Siemens Healthineers", "MagneticFieldStrength": 2.89})
    files["t.csv"] = (
        "id,dx,site,FLDSTRENG,Imaging Protocol\na,CN,north,1.5,\nb,AD,north,1.5 Tesla MRI,\nd,CN,south,,\n"
        "c,AD,south,,Field Strength=3.0;Manufacturer=SIEMENS;Mfg Model=Prisma\n"
    )
    (tmp_path / "set/d").mkdir(parents=True)
    for path in (shared / "inputs/folders/dicom-no-preamble/series").iterdir():
        file = pydicom.dcmread(path, force=True)
        file.Manufacturer, file.ManufacturerModelName, file.MagneticFieldStrength = "GE MEDICAL SYSTEMS", "SIGNA", 15000
        file.save_as(tmp_path / "set/d" / path.name)
    assert cohort(tmp_path, files).scanners == [
        {"site": "north", "maker": "Siemens", "field strength": "3 T"},
        {"site": "north", "field strength": "1.5 T"},
        {"site": "south", "maker": "Siemens", "model": "Prisma", "field strength": "3 T"},
        {"site": "south", "maker": "GE", "model": "SIGNA", "field strength": "1.5 T"},
    ]


FIELD = """aibl-visit-without-date collection-group-at-v21 oasis3-days-from-entry adni-phase-visit-codes
dxsum-three-phases ptdob-age nacc-codes xnat-label-column spm-prefixes mp2rage-inversions adni4-compressed-sensing
adni-phase-direction adni-masked-copy qform-sform-in-cohort""".split()


@pytest.mark.parametrize("name", FIELD)
def test_a_cohort_from_the_field(name, shared, lacim_command):
    right = json.loads((shared / "inputs/field/expected.json").read_text("utf-8"))[name]["right"]
    scans = {s["file"]: s for s in lacim_command("inspect", shared / "inputs/field" / name, "--json")[0]["scans"]}
    assert list(scans) == right.get("scans", list(scans))
    for file, label in right.get("diagnosis", {}).items():
        assert scans[file]["label"] in (label if isinstance(label, list) else [label])
        assert label or "no diagnosis at their visit: " in scans[file]["left_out"]
    for file, (low, high) in right.get("age", {}).items():
        assert low <= scans[file]["age"] <= high
    for file, reason in right.get("set_aside", {}).items():
        assert re.search(reason, scans[file]["left_out"])


def test_many_scans_of_one_name_each_find_their_row(tmp_path):
    rows = "".join(f"P{n},t1.nii,{('CN', 'AD')[n % 2]}\n" for n in range(40))
    found = cohort(tmp_path, named(*(f"P{n}/t1.nii" for n in range(40))) | {"t.csv": f"id,path,dx\n{rows}"})
    labels = dict(zip((scan.name for scan in found.scans), found.values("diagnosis", True), strict=True))
    assert labels == {f"P{n}/t1.nii": ("NC", "AD")[n % 2] for n in range(40)}
