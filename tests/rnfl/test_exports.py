"""Tables as other scans, devices and clinics lay them out."""

import csv
from datetime import date

import openpyxl
import pytest

from tests.support import datasets, oct
from tests.support.core import ingest, open_core, rows
from tests.support.needs import need_shared
from vcdr_dicom.clinical.oct.exam import DISC_AREA, INFERIOR, MEAN, NASAL, SIGNAL, SUPERIOR, TEMPORAL, Differing
from vcdr_dicom.service.oct.tables import import_entries, withdraw_table
from vcdr_dicom.service.oct.unmatched import pairing_notes
from vcdr_dicom.store.records.notices import HOLDS, notices_of_kinds
from vcdr_dicom.store.records.oct import exams_by_patient, listed_exams
from vcdr_dicom.store.schema.core import patients
from vcdr_dicom.tabular.cells import DateOrder
from vcdr_dicom.tabular.oct_exams import read_spreadsheet
from vcdr_dicom.tabular.tables import TableError

WHO, ROW = "Patient ID,Eye,Exam Date", "1,OD,2024-03-25"
BORN = "Patient ID,DOB,Eye,Exam Date,Mean RNFL"


@pytest.fixture
def context(tmp_path):
    with open_core(tmp_path) as context:
        yield context


@pytest.fixture
def read(tmp_path):
    def read(*lines, name="exams.csv", saved_as="utf-8", **options):
        (tmp_path / name).write_text("\n".join(lines), saved_as)
        return read_spreadsheet(tmp_path / name, **options)

    return read


def store(context, table, differing=None):
    import_entries(context, table.entries, clock=None, differing=differing, actor="tester")
    with context.db.read() as conn:
        return "\n".join(pairing_notes(conn, table.entries))


def values(table):
    return [(entry.exam.eye, entry.exam.values) for entry in table.entries]


def held(context):
    return [row.id for row in rows(context, patients) if row.held]


def test_each_clinics_table_gets_its_expected_outcome(tmp_path):
    stored = {
        "windows-1252.csv": [("Hôpital Général", "R", {MEAN: 93})] * 3,
        "six-sectors.csv": [("", "R", {MEAN: 95})],
        "column-per-eye.csv": [("", "L", {MEAN: 70}), ("", "R", {MEAN: 95})],
        "two-birth-dates.csv": [("", "R", {MEAN: 101}), ("", "R", {MEAN: 55})],
    }
    folder = need_shared("tables")
    for name, outcome in list(csv.reader((folder / "expected.csv").read_text("utf-8").splitlines()))[1:]:
        if outcome.startswith("refused: "):
            with pytest.raises(TableError, match=outcome.removeprefix("refused: ")):
                read_spreadsheet(folder / name)
            continue
        with open_core(tmp_path / name) as context:
            store(context, read_spreadsheet(folder / name))
            with context.db.read() as conn:
                assert [(issuer, e.eye, e.values) for _, issuer, e in listed_exams(conn, None)] == stored.pop(name)
                assert bool(list(exams_by_patient(conn))) != outcome.startswith("never one person's trend")
    assert not stored


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ((f"{WHO},Central Subfield Thickness,Average Thickness", f"{ROW},150,190"), "a macular scan"),
        ((f"{WHO},Fovea,Superior,Nasal,Inferior,Temporal", f"{ROW},250,300,310,290,280"), "a macular scan"),
        ((f"{WHO},Average Thickness", f"{ROW},281"), "as thick as a macula"),
        ((f"{WHO},Average,Minimum", f"{ROW},82,79"), "a ganglion cell scan"),
        ((f"{WHO},Average", f"{ROW},82"), "nothing says which layer.*If Average is the RNFL.*put RNFL in"),
        ((f"{WHO},Mean Thickness (µm),SS,Discharged", f"{ROW},82,8,no"), "nothing says which layer"),
        (("Patient ID,Exam Date,Avg OD,Avg OS", "1,2024-03-25,82,80"), "nothing says which layer"),
        ((f"{WHO},Average,Superior,Inferior", f"{ROW},95,94,96"), "a ganglion cell scan"),
        ((f"{WHO},Average,ST,S,SN,IN,I,IT", f"{ROW},82,80,83,84,82,80,81"), "a ganglion cell scan"),
        ((f"{WHO},Layer,Mean", f"{ROW},GCL+IPL,82"), "a ganglion cell scan"),
        ((f"{WHO},Remarks,Average", f"{ROW},GCC,82"), "a ganglion cell scan"),
        ((f"{WHO},Scan Type,Average RNFL", f"{ROW},Macular Cube 200x200,34"), "a macular scan"),
        ((f"{WHO},Analysis,Average", f"{ROW},Macular RNFL,34"), "a macular scan"),
        ((f"{WHO},GC_AVERAGE,RNFL_AVERAGE,RNFL_MINIMUM", f"{ROW},82,34,15"), "a ganglion cell scan"),
        ((f"{WHO},Superior,Nasal,Inferior,Temporal", f"{ROW},300,310,290,280"), "as thick as a macula"),
        ((f"{WHO},GC_AVERAGE,RNFL_AVERAGE", f"{ROW},82,34"), "a ganglion cell scan.*as thin as"),
        ((f"{WHO},Central Subfield,RNFL", f"{ROW},251,34", f"{ROW},260,x"), "a macular scan.*as thin as"),
        ((f"{WHO},Scan,Average RNFL", f"{ROW},Macular Cube 512x128 RNFL,54"), "a macular scan"),
        (("Ganglion Cell OU Analysis", f"{WHO},Average", f"{ROW},82"), "a ganglion cell scan"),
        ((f"{WHO},BMO Area,G,T,TS,TI,N,NS,NI", f"{ROW},1.9,180,140,170,190,200,190,199"), "a rim width analysis"),
    ],
)
def test_another_layer_is_refused(read, lines, cause):
    with pytest.raises(TableError, match=cause):
        read(*lines)


def test_a_files_name_casts_doubt_only_on_columns_that_do_not_say_rnfl(read):
    with pytest.raises(TableError, match=r"ganglion cell scan.*put RNFL in each heading"):
        read(f"{WHO},Average", f"{ROW},82", name="GCIPL_2024.csv")
    assert values(read(f"{WHO},Average RNFL", f"{ROW},82", name="macula clinic.csv")) == [("R", {MEAN: 82})]


def test_a_lone_average_is_read_by_the_files_name_or_as_the_manual_spells_it(read):
    assert values(read(f"{WHO},Average", f"{ROW},82", name="RNFL 2024.csv")) == [("R", {MEAN: 82})]
    assert "Average Thickness is read as the RNFL" in read(f"{WHO},Average Thickness", f"{ROW},82").notes[0]


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("AVERAGETHICKNESS,Diagnosis", "90,macular degeneration", {MEAN: 90}),
        ("AVERAGETHICKNESS,QUADRANT_S,QUADRANT_I", "90,110,115", {MEAN: 90, SUPERIOR: 110, INFERIOR: 115}),
        ("Average,Nasal", "90,70", {MEAN: 90, NASAL: 70}),
        ("Average,DISCAREA", "90,2", {MEAN: 90, DISC_AREA: 2}),
        ("Scan,Average", "Optic Disc Cube 200x200,90", {MEAN: 90}),
        ("Average RNFL", "250", {MEAN: 250}),
        ("Mean RNFL,Superior", "90,110", {MEAN: 90, SUPERIOR: 110}),
        ("Average RNFL,Average GCL+IPL,Superior", "90,82,83", {MEAN: 90}),
        ("Scan,Average RNFL,Superior", "ONH + GCC,90,83", {MEAN: 90}),
        ("G,T,S,N", "95,70,120,72", {MEAN: 95, TEMPORAL: 70, SUPERIOR: 120, NASAL: 72}),
        ("RNFLT,RNFLT S,RNFL T", "95,120,70", {MEAN: 95, SUPERIOR: 120, TEMPORAL: 70}),
        ("RNFLS,RNFLT", "120,70", {SUPERIOR: 120, TEMPORAL: 70}),
        ("G,Mean RNFL", "F,95", {MEAN: 95}),
        ("RNFL G (µm),RNFL T,RNFL TS,RNFL NI,RNFL N", "95,70,130,105,72", {MEAN: 95}),
        ("Global,Temporal,Superotemporal,Inferior nasal,Nasal", "95,70,130,105,72", {MEAN: 95}),
        ("Mean RNFL,S,SN,N,IN,I,IT,T,ST", "95,1,2,3,4,5,6,7,8", {MEAN: 95}),
        ("Mean RNFL,Quadrant T,TS,TI", "95,70,130,140", {MEAN: 95, TEMPORAL: 70}),
        ("Average RNFL", "38", {MEAN: 38}),
        ("Average RNFL,Superior RNFL,Inferior RNFL", "88,90,85", {MEAN: 88}),
        ("Average RNFL,Superior RNFL,Inferior RNFL", "88,110,115", {MEAN: 88, SUPERIOR: 110, INFERIOR: 115}),
        ("Average RNFL,Quadrant S,Quadrant I", "55,56,54", {MEAN: 55, SUPERIOR: 56, INFERIOR: 54}),
        ("Mean RNFL,RNFL OS", "95,70", {MEAN: 95}),
    ],
)
def test_only_the_rnfl_and_true_quadrants_are_read(read, headings, cells, expected):
    assert values(read(f"{WHO},{headings}", f"{ROW},{cells}")) == [("R", expected)]


@pytest.mark.parametrize("heading", ["Scan Pattern", "Untersuchung"])
def test_an_export_of_several_scans_gives_those_of_the_disc(read, heading):
    scans = f"{ROW},Optic Disc Cube 200x200,,93", f"{ROW},Macular Cube 512x128,251,281", f"{ROW},GCA,,82"
    table = read(f"{WHO},{heading},Central Subfield,Average Thickness", *scans)
    assert values(table) == [("R", {MEAN: 93})]
    assert "Rows passed over, since a macular scan holds no RNFL: 1." in table.notes


def test_a_workbook_gives_only_its_rnfl_sheet(tmp_path):
    book = openpyxl.Workbook()
    for title, mean in (("Macula", 190), ("RNFL", 93), ("GCL", 82)):
        sheet = book.create_sheet(title)
        sheet.append([*WHO.split(","), "Average"])
        sheet.append([*ROW.split(","), mean])
    book.save(tmp_path / "exams.xlsx")
    table = read_spreadsheet(tmp_path / "exams.xlsx")
    assert values(table) == [("R", {MEAN: 93})]
    assert ["sheet Macula" in table.notes[0], "sheet GCL" in table.notes[1]] == [True, True]


@pytest.mark.parametrize(
    "headings",
    [
        "RNFL OS,RNFL OD",
        "Average RNFL (OS),Average RNFL (OD)",
        "Left eye mean RNFL (µm),Right eye mean RNFL (µm)",
        "L_RNFL,R_RNFL",
        "RNFL (um) LE,RNFL (um) RE",
        "AvgRNFLOS,AvgRNFLOD",
    ],
)
def test_a_column_for_each_eye(read, headings):
    table = read(f"Patient ID,Exam Date,{headings}", "1,2024-03-25,70,95", "2,2024-03-25,NA,80")
    assert values(table) == [("L", {MEAN: 70}), ("R", {MEAN: 95}), ("R", {MEAN: 80})]


def test_each_eye_keeps_its_own_columns(read):
    table = read(f"{WHO},RNFL OD,SS OD,Disc Area OS,RNFL OS,SS OS", "1,OU,2024-03-25,95,8,1.9,70,4")
    assert values(table) == [("R", {MEAN: 95, SIGNAL: 8}), ("L", {DISC_AREA: 1.9, MEAN: 70, SIGNAL: 4})]
    with pytest.raises(TableError, match="Signal names no eye"):
        read("Patient ID,Exam Date,RNFL OD,RNFL OS,Signal", "1,2024-03-25,95,70,4")
    with pytest.raises(TableError, match="other eye's columns"):
        read(f"{WHO},RNFL OD,RNFL OS", f"{ROW},,70")


@pytest.mark.parametrize(
    ("issuer", "saved_as", "encoding"),
    [
        *((name, "cp1252", None) for name in ("Århus Øjenklinik", "Clínica São João", "Köln")),
        *(("Łódź", each, None) for each in ("utf-8", "utf-8-sig", "utf-16")),
        ("Łódź", "utf-16-le", "utf-16le"),
        ("Łódź", "utf-8-sig", "UTF-8-SIG"),
        ("Łódź", "cp1250", "windows-1250"),
        ("Больница", "cp1251", "cp1251"),
        ("東京病院", "shift_jis", "Shift-JIS"),
        ("Hôpital", "mac_roman", "macroman"),
        ("Hôpital", "latin-1", "latin1"),
    ],
)
def test_an_issuer_keeps_its_letters(read, issuer, saved_as, encoding):
    table = read(f"{WHO},RNFL,Issuer", *[f"{ROW},93,{issuer}"] * 3, saved_as=saved_as, encoding=encoding)
    assert {entry.issuer for entry in table.entries} == {issuer}


def test_a_no_break_space_makes_no_other_patient(read):
    [entry] = read(f"{WHO},RNFL,Issuer", "A\xa01,OD,2024-03-25,93,St\xa0Mary").entries
    assert (entry.patient_id, entry.issuer) == ("A 1", "St Mary")


@pytest.mark.parametrize(("encoding", "cause"), [(None, "--encoding"), ("utf-8", "nor text in"), ("x", "no known")])
def test_text_that_cannot_be_decoded_is_refused(read, encoding, cause):
    with pytest.raises(TableError, match=cause):
        read(f"{WHO},RNFL,Issuer", *[f"{ROW},93,Больница"] * 9, saved_as="cp1251", encoding=encoding)


@pytest.mark.parametrize(
    "born",
    [("04/03/50", "05/11/72"), ("04-Mar-50", "05-Nov-72"), ("04/03/1950", "1972-11-05"), ("4.3.1950", "25.3.1950")],
)
def test_two_birth_dates_under_one_id_are_held(context, read, born):
    notes = store(context, read(BORN, f"1,{born[0]},OD,2024-01-15,101", f"1,{born[1]},OD,2025-01-21,55"))
    assert len(held(context)) == 2
    assert "several people's: 2" in notes


@pytest.mark.parametrize("born", [("04/03/1950", "03/04/1950"), ("04/03/12", "05/11/09")])
def test_birth_dates_that_would_pass_for_one_need_their_order(read, born):
    lines = BORN, f"1,{born[0]},OD,2024-01-15,101", f"1,{born[1]},OD,2025-01-21,55"
    with pytest.raises(TableError, match=r"Birth Date: .*--date-order"):
        read(*lines)
    assert len({entry.birth_date for entry in read(*lines, date_order=DateOrder.DMY).entries}) == 2


def test_rows_that_match_nobody_are_counted_by_their_likely_cause(tmp_path, database_url, read):
    with open_core(tmp_path, database_url=database_url) as context:
        ingest(context, datasets.oct_volume(), datasets.photograph(PatientID="AB007", IssuerOfPatientID="A"))
        ids = "AB007,A", "AB007,", "AB7,A", "ab007,A", "AB-007,A", "ab07,B", "X,A"
        table = read("Patient ID,Issuer,Exam Date,RNFL OD,RNFL OS", *(f"{each},2024-03-25,95,90" for each in ids))
        notes = store(context, table)
        assert store(context, table) == notes
    assert notes.splitlines()[:5] == [
        "Rows that match no known patient: 6 of 7.",
        "  For 1, the ID is known under the issuer 'A', not '' (see --issuer), as in exams.csv, row 3.",
        "  For 1, the ID is known with other leading zeros, as in exams.csv, row 4.",
        "  For 1, the ID is known in another case, as in exams.csv, row 5.",
        "  For 1, the ID is known with other punctuation, as in exams.csv, row 6.",
    ]
    assert "zeros and in another case and under the issuer 'A', not 'B'" in notes
    assert "For 1, no similar ID" in notes


@pytest.mark.parametrize("undo", ["withdraw", "replace"])
def test_the_hold_that_an_import_caused_goes_with_its_rows(context, read, undo):
    ingest(context, datasets.photograph(PatientID="1", PatientBirthDate="19600101"))
    store(context, read(BORN, "1,1970-01-01,OS,2024-01-15,55"))
    assert len(held(context)) == 2
    if undo == "withdraw":
        withdraw_table(context, "exams.csv", "tester")
    else:
        store(context, read(BORN, "1,1960-01-01,OS,2024-01-15,95"), Differing.REPLACE)
    assert held(context) == []


@pytest.mark.parametrize(("in_header", "expected"), [("", date(1950, 3, 4)), ("19500403", date(1950, 4, 3))])
def test_a_birth_date_that_only_a_withdrawn_table_gave_is_forgotten(tmp_path, database_url, read, in_header, expected):
    lines = BORN, "1,04/03/1950,OS,2024-01-15,95"
    with open_core(tmp_path, database_url=database_url) as context:
        ingest(context, datasets.photograph(PatientID="1", PatientBirthDate=in_header))
        store(context, read(*lines, date_order=DateOrder.MDY))
        withdraw_table(context, "exams.csv", "tester")
        store(context, read(*lines, date_order=DateOrder.DMY))
        assert (rows(context, patients)[0].birth_date, bool(held(context))) == (expected, bool(in_header))


@pytest.mark.parametrize(("name", "people"), [("Test^Patient", 1), ("Other^Person", 2)])
def test_objects_that_only_a_tables_birth_date_kept_apart_are_one_patients_again(context, read, name, people):
    def report(mean, **header):
        return oct.structured_report(oct.groups({"R": {MEAN: mean}}), PatientID="1", **header)

    ingest(context, report(90, PatientBirthDate=""))
    store(context, read(BORN, "1,1970-01-01,OS,2024-01-15,55"))
    ingest(context, report(85, PatientName=name, StudyDate="20250101"))
    assert len(held(context)) == 2
    withdraw_table(context, "exams.csv", "tester")
    with context.db.read() as conn:
        trends = [[exam.values[MEAN] for exam in exams] for _, exams in exams_by_patient(conn)]
        messages = [notice.message for notice in notices_of_kinds(conn, HOLDS)]
    assert (trends, len(messages)) == (([[90, 85]], 0) if people == 1 else ([], 1))
    assert "1970" not in "".join(messages)
