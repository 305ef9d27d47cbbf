import io
from dataclasses import replace

import cv2
import highdicom
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.sr.coding import Code

from tests.support.datasets import FULL_SIZE, header_of, photograph, reference_to, retina, save, with_raw
from tests.support.findings import ellipse, findings, ungradable
from tests.support.reports import ZONE, entries, review
from tests.support.validators import dcentvfy_errors, dciodvfy_errors, dsrdump
from vcdr_dicom import __version__
from vcdr_dicom.analysis.findings import NOTICE, Camera, Defect, EyeSource
from vcdr_dicom.analysis.geometry.raster import fill_outline
from vcdr_dicom.clinical.review import apply_reviews
from vcdr_dicom.dicom.read.classify import ObjectType, classify
from vcdr_dicom.dicom.read.header import read_header
from vcdr_dicom.dicom.write.keys import result_key
from vcdr_dicom.dicom.write.objects import encode, item
from vcdr_dicom.dicom.write.results import build_results
from vcdr_dicom.dicom.write.seg import build_seg
from vcdr_dicom.dicom.write.sr import build_sr
from vcdr_dicom.dicom.write.wording import ONE_PHOTOGRAPH

YES = "373066001"
SECTORS = [f"CDR-{hour:02}" for hour in range(1, 13)]
HEADER = header_of(photograph(retina(FULL_SIZE), PixelSpacing=[0.01, 0.01]))
DISPUTED = replace(
    findings(None), eye_source=EyeSource.DISPUTED, stated_eye="R", unvalidated_cameras=(Camera.WIDE_FIELD,)
)


def read_back(dataset):
    return pydicom.dcmread(io.BytesIO(encode(dataset)))


def made(found, header=HEADER):
    return {kind: read_back(dataset) for kind, dataset in build_results(header, apply_reviews(found), "key").items()}


def assert_valid(folder, *datasets):
    paths = [folder / f"{number}.dcm" for number in range(len(datasets))]
    for dataset, path in zip(datasets, paths, strict=True):
        path.write_bytes(encode(dataset))
        assert dciodvfy_errors(path) == []
        assert dataset.Modality != "SR" or "Imaging Measurement Report" in dsrdump(path)
    return paths


@pytest.mark.parametrize("found", [findings(), findings(None), DISPUTED, ungradable(), ungradable(eye=None)])
def test_objects_are_valid_and_agree_with_their_source(found, tmp_path):
    qualifiers = [item(UniversalEntityID="1.2.3", UniversalEntityIDType="ISO")]
    source = photograph(
        retina(FULL_SIZE),
        IssuerOfPatientID="SITE",
        IssuerOfPatientIDQualifiersSequence=qualifiers,
        AccessionNumber="A1",
        PatientOrientation=["L", "F"],
        PixelSpacing=[0.01, 0.01],
    )
    results = build_results(header_of(source), apply_reviews(found), "key")
    assert list(results) == (["seg", "sr"] if found.measurement else ["sr"])
    paths = assert_valid(tmp_path, *results.values())
    assert dcentvfy_errors(save(source, tmp_path / "source.dcm"), *paths) == []
    for keyword in ("PatientName", "PatientID", "IssuerOfPatientID", "StudyInstanceUID", "AccessionNumber"):
        assert {str(pydicom.dcmread(path)[keyword].value) for path in paths} == {str(source[keyword].value)}


def test_the_validators_can_fail(tmp_path):
    seg = made(findings())["seg"]
    del seg.SegmentSequence
    seg.PatientID = "OTHER"
    seg.save_as(tmp_path / "seg.dcm")
    made(findings())["sr"].save_as(tmp_path / "sr.dcm")
    assert dciodvfy_errors(tmp_path / "seg.dcm")
    assert dcentvfy_errors(tmp_path / "seg.dcm", tmp_path / "sr.dcm")


@pytest.mark.parametrize("sop_class", [uid.VLPhotographicImageStorage, uid.SecondaryCaptureImageStorage])
def test_a_malformed_header_still_gives_valid_objects(sop_class, tmp_path):
    name = "Test^Patient=試験^患者"
    data = with_raw(
        photograph(retina(FULL_SIZE), SOPClassUID=sop_class, StudyDate=None, PatientID=None),
        SpecificCharacterSet=b"\\ISO 2022 IR 87",
        PatientName=name.encode("iso2022_jp"),
        PatientSex=b"U",
        PatientBirthDate=b"1960-01-01",
        StudyTime=b"10:15",
        SeriesInstanceUID=b"no/uid",
        PatientOrientation=b"sideways",
        PixelSpacing=b"0.0123456789012345678\\0.0123456789012345678",
    )
    results = made(findings(), read_header(io.BytesIO(data)))
    assert_valid(tmp_path, *results.values())
    assert {str(dataset.PatientName) for dataset in results.values()} == {name}
    assert results["seg"].ReferencedSeriesSequence[0].ReferencedInstanceSequence[0].ReferencedSOPClassUID == sop_class


@pytest.mark.parametrize(("rows", "columns"), [(1411, 1411), (803, 333), (803, 331), (700, 300)])
def test_the_segmentation_read_back_fills_the_outlines(rows, columns):
    found = findings()
    seg = highdicom.seg.segread(io.BytesIO(encode(made(found, replace(HEADER, rows=rows, columns=columns))["seg"])))
    masks = seg.get_pixels_by_source_instance([HEADER.sop_instance_uid])[0]
    assert [seg.get_segment_description(n).segment_label for n in (1, 2)] == ["Optic disc", "Optic cup"]
    for index, outline in enumerate((found.measurement.disc_outline, found.measurement.cup_outline)):
        contour = np.array(outline, np.float32)
        y, x = np.nonzero(masks[..., index])
        centres = np.column_stack([x, y])[::7] + 0.5
        assert min(cv2.pointPolygonTest(contour, centre, True) for centre in centres.tolist()) > -0.01
        if rows > 800:
            assert len(x) == pytest.approx(cv2.contourArea(contour), rel=0.01)


@pytest.mark.parametrize(
    ("rows", "columns", "kind"),
    [(2848, 4288, "BINARY"), (803, 333, "BINARY"), (1634, 1634, "FRACTIONAL"), (6001, 6001, "BINARY")],
)
def test_the_segmentation_is_binary_unless_its_bits_would_need_padding(rows, columns, kind):
    assert (
        build_seg(replace(HEADER, rows=rows, columns=columns), apply_reviews(findings()), "key").SegmentationType
        == kind
    )


@pytest.mark.parametrize(
    ("stated", "spacing"),
    [
        ({}, [1, 1]),
        ({"PixelSpacing": [0.015, 0.01]}, [0.015, 0.01]),
        ({"PixelAspectRatio": [3, 2]}, [3, 2]),
        ({"PixelAspectRatio": [1, 1], "NominalScannedPixelSpacing": [0.1, 0.1]}, [0.1, 0.1]),
    ],
)
def test_the_segmentation_lies_on_the_grid_that_viewers_give_its_source(stated, spacing):
    seg = made(findings(), header_of(photograph(**stated)))["seg"]
    assert seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].PixelSpacing == spacing
    assert "FrameOfReferenceUID" not in seg


def attributes(dataset, path=""):
    """Every value, under its path of keywords and item numbers."""
    found = {}
    for element in dataset:
        if element.VR == "SQ":
            for number, child in enumerate(element.value):
                found |= attributes(child, f"{path}{element.keyword}.{number}.")
        else:
            found[path + element.keyword] = element.value
    return found


@pytest.mark.parametrize(("size", "kind"), [(1000, "BINARY"), (1002, "FRACTIONAL")])
def test_the_segmentation_matches_highdicoms_attribute_by_attribute(size, kind):
    # highdicom cannot take an Ophthalmic Photography source.
    source = photograph(
        retina(size),
        SOPClassUID=uid.VLPhotographicImageStorage,
        NumberOfFrames=None,
        PixelSpacing=[0.01, 0.01],
        LossyImageCompressionRatio=["2.5", "12.25"],
        LossyImageCompressionMethod=["ISO_15444_1", "ISO_10918_1"],
    )
    found = findings()
    ours = made(found, header_of(source))["seg"]
    outlines = found.measurement.disc_outline, found.measurement.cup_outline
    masks = np.stack([fill_outline(outline, size, size) for outline in outlines], axis=-1)[None]
    version = f"{__version__}, models test-1"
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "vcdr-dicom", Code("123110", "DCM", "Artificial Intelligence"), version
    )
    structures = {
        "Optic disc": Code("81016008", "SCT", "Optic nerve head"),
        "Optic cup": Code("CUP", "99VCDR", "Optic cup"),
    }
    segments = [
        highdicom.seg.SegmentDescription(
            number,
            label,
            Code("91723000", "SCT", "Anatomical Structure"),
            structure,
            "AUTOMATIC",
            algorithm,
            tracking_id=structure.meaning,
            tracking_uid=ours.SegmentSequence[number - 1].TrackingUID,
            anatomic_regions=[Code("81745001", "SCT", "Eye")],
        )
        for number, (label, structure) in enumerate(structures.items(), 1)
    ]
    theirs = highdicom.seg.Segmentation(
        [source],
        masks,
        kind,
        segments,
        series_instance_uid=ours.SeriesInstanceUID,
        series_number=9001,
        sop_instance_uid=ours.SOPInstanceUID,
        instance_number=1,
        manufacturer="vcdr-dicom",
        manufacturer_model_name="vcdr-dicom",
        software_versions=f"vcdr-dicom {__version__}",
        device_serial_number="software",
        fractional_type="OCCUPANCY",
        max_fractional_value=1,
        content_label="DISC_AND_CUP",
        content_description=ours.SeriesDescription,
    )
    ours, theirs = attributes(ours), attributes(read_back(theirs))
    differing = {path for path, value in theirs.items() if path not in ours or ours[path] != value}
    by_the_clock = {"ContentDate", "ContentTime", "InstanceCreationDate", "InstanceCreationTime"}
    assert {path.rpartition(".")[2] for path in differing if "ContributingEquipment" not in path} - by_the_clock == {
        "DimensionOrganizationUID",  # Random in highdicom's.
        "DimensionDescriptionLabel",  # Optional.
        "DimensionIndexValues",  # Ours have the position as a second dimension, for dwv.
    }
    assert ours["LossyImageCompressionRatio"] == [2.5, 12.25]
    assert "PixelData" in theirs


def test_an_outline_at_the_picture_edge_stays_in_its_own_frame():
    found = findings(disc_outline=ellipse(20, 31, 10, 10), cup_outline=ellipse(20, 5, 5, 5))
    disc, cup = made(found, replace(HEADER, rows=41, columns=37))["seg"].pixel_array
    assert (disc[:20].any(), disc[-1].any(), cup[0].any(), cup[11:].any()) == (False, True, True, False)


def test_the_report_holds_every_measurement():
    found = findings(vcdr=0.72, hcdr=0.61, risk=0.33)
    report, measured = made(found)["sr"], found.measurement
    expected = {
        "131257": 0.72,
        "131258": 0.61,
        "131256": 0.5184,
        "RISK": 0.33,
        "RISK-THRESHOLD": 0.65,
        "111029": 90,
        "131262": 3.16,
        "131261": 1.64,
        "VCDR-ERROR": 0.03,
        "VCDR-THRESHOLD": 0.7,
        "OUTCOME": "MEASURED",
        "REFER": YES,
        "111001": "vcdr-dicom",
        "NOTICE": f"{ONE_PHOTOGRAPH} {NOTICE}",
        **dict(zip(SECTORS, measured.sector_cdr, strict=True)),
    }
    assert {code: entries(report, code) for code in expected} == {code: [value] for code, value in expected.items()}
    assert set(entries(report, "272741003")) == {"7771000"}
    disc, cup = (np.reshape(data, (-1, 2)) for data in entries(report, "111030"))
    assert disc[:-1] == pytest.approx(np.array(measured.disc_outline), abs=0.001)
    assert (cup[0] == cup[-1]).all()


def test_highdicom_reads_the_report_as_tid_1500_and_joins_it_to_the_segments():
    results = made(findings())
    content = highdicom.sr.srread(io.BytesIO(encode(results["sr"]))).content
    regions = content.get_planar_roi_measurement_groups()
    assert [group.tracking_uid for group in regions] == [s.TrackingUID for s in results["seg"].SegmentSequence]
    assert [group.finding_type.value for group in regions] == ["81016008", "CUP"]
    assert {(site.value.value, site.laterality.value) for group in regions for site in group.finding_sites} == {
        ("81745001", "7771000")
    }
    (eye,) = content.get_image_measurement_groups()
    assert eye.finding_sites[0].laterality.meaning == "Left"
    assert (eye.get_measurements()[0].name.value, eye.get_measurements()[0].value) == ("131257", 0.4)


@pytest.mark.parametrize("changes", [{"pixel_spacing_mm": None}, {"field_of_view_deg": 130}])
def test_areas_need_a_spacing_that_holds(changes):
    assert entries(made(findings(), replace(HEADER, **changes))["sr"], "131262") == []


@pytest.mark.parametrize(("x", "y"), [(100, 110), (1300, 110), (100, 1300), (1300, 1300), (700, 700)])
def test_the_label_has_room_inside_the_picture_and_off_the_disc(x, y):
    (line,) = entries(made(findings(disc_outline=ellipse(x, y, 95, 106)))["sr"], "LABEL")
    left, top = line[:2]
    assert 0 <= left < 0.5 * FULL_SIZE
    assert 0 <= top < 0.85 * FULL_SIZE
    assert top > y + 106 or top + 0.15 * FULL_SIZE < y - 106


def test_only_a_report_with_outlines_has_the_usual_title():
    titles = [made(found)["sr"].ConceptNameCodeSequence[0].CodeValue for found in (findings(), ungradable())]
    assert titles == ["126000", "TEXT-REPORT"]


def test_an_ungradable_report_says_why_and_holds_no_number():
    report = made(ungradable(Defect.OUT_OF_FOCUS))["sr"]
    assert entries(report, "114006") == ["out of focus: refocus on the optic disc and retake"]
    assert not [element for element in report.iterall() if element.keyword in ("NumericValue", "GraphicData")]


def test_warnings_reach_both_objects_and_a_disputed_eye_is_withheld():
    seg, report = made(DISPUTED).values()
    assert len(DISPUTED.warnings) == 2
    assert entries(report, "WARNING") == list(DISPUTED.warnings)
    assert all(warning in seg.ImageComments for warning in (*DISPUTED.warnings, NOTICE))
    assert seg.SeriesDescription == "Eye disputed: photo below thresholds, unvalidated camera"
    assert not seg.get("ImageLaterality")
    assert entries(report, "272741003") == entries(report, "CDR-01") == []


def test_own_objects_are_recognised_even_after_an_archive_renames_their_maker():
    for dataset in made(findings()).values():
        dataset.Manufacturer = "Archive"
        assert classify(read_header(io.BytesIO(encode(dataset)))).kind is ObjectType.OWN


def test_a_result_key_changes_with_all_that_shapes_the_result_and_with_nothing_else():
    provenance = findings().provenance
    key = result_key(HEADER, b"picture", provenance)
    assert result_key(replace(HEADER, transfer_syntax_uid="1.2", lossy=False), b"picture", provenance) == key
    changes = {"patient_id": "X", "issuer": "X", "eye": "R", "sop_instance_uid": "1.2", "study_uid": "1.2"}
    others = [
        *(result_key(replace(HEADER, **{name: value}), b"picture", provenance) for name, value in changes.items()),
        result_key(HEADER, b"another", provenance),
        result_key(HEADER, b"picture", replace(provenance, model_hash="c")),
        result_key(HEADER, b"picture", replace(provenance, settings_hash="c")),
        result_key(HEADER, b"picture", provenance, revision=key),
    ]
    assert len({key, *others}) == len(others) + 1
    first, again, other = (build_results(HEADER, apply_reviews(findings()), each) for each in (key, key, others[0]))
    assert [reference_to(d) for d in first.values()] == [reference_to(d) for d in again.values()]
    assert len({d.SOPInstanceUID for d in (*first.values(), *other.values())}) == 4


def reviewed(tmp_path, found=None, **opinion):
    earlier = reference_to(made(findings())["sr"])
    report = build_sr(HEADER, apply_reviews(found or findings(), [review(**opinion)]), "review", [earlier])
    assert_valid(tmp_path, report)
    report = read_back(report)
    named = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert named.ReferencedSOPInstanceUID == earlier.sop_instance_uid != report.SOPInstanceUID
    assert report.VerifyingObserverSequence[0].VerifyingObserverName.family_name == "test-reviewer"
    return report


def test_a_rejection_withdraws_every_number(tmp_path):
    report = reviewed(tmp_path, verdict="rejected", comment="Glare\0 試験")
    assert entries(report, "OUTCOME") == ["REJECTED"]
    assert entries(report, "121106") == ["Glare  試験"]
    assert not [element for element in report.iterall() if element.keyword in ("NumericValue", "GraphicData")]


def test_a_corrected_ratio_replaces_all_that_was_measured_on_the_outlines(tmp_path):
    report = reviewed(tmp_path, vcdr=0.8)
    assert (entries(report, "131257"), entries(report, "REFER")) == ([0.8], [YES])
    assert entries(report, "RISK") == [0.4]
    assert not any(entries(report, code) for code in ("131256", "111030", *SECTORS))


def test_a_corrected_eye_withholds_the_sectors_and_keeps_the_ratios(tmp_path):
    report = reviewed(tmp_path, eye="R", refer=True)
    assert set(entries(report, "272741003")) == {"24028007"}
    assert (entries(report, "131257"), entries(report, "REFER")) == ([0.4], [YES])
    assert entries(report, "CDR-01") == []


def test_an_ungradable_photograph_keeps_its_reason_when_its_eye_is_corrected(tmp_path):
    assert entries(reviewed(tmp_path, ungradable(), eye="R"), "114006") == [
        "no disc: retake with the optic disc in view"
    ]


def said_by(dataset):
    return " ".join(str(element.value) for element in dataset.iterall() if element.VR in ("LO", "LT", "ST", "UT"))


def test_a_restored_result_is_measured_and_no_object_calls_it_corrected_or_unverified(tmp_path):
    restored = apply_reviews(findings(), [review("rejected", "first"), review("accepted", "second", comment="Fine")])
    results = build_results(HEADER, restored, "key", with_picture=True)
    assert list(results) == ["seg", "sr", "picture"]
    assert_valid(tmp_path, *results.values())
    assert (entries(results["sr"], "OUTCOME"), results["sr"].VerificationFlag) == (["MEASURED"], "VERIFIED")
    for text in map(said_by, results.values()):
        assert all(
            words in text for words in (f"Accepted on 2024-02-03 12:00 {ZONE} by second", "Fine", "not to every number")
        )
        assert not any(word in text.lower() for word in ("corrected", "rejected", "unverified", "first"))


def test_every_review_in_force_is_named_with_its_comment(tmp_path):
    reviews = [review(reviewer="first", refer=True, comment="Notch"), review(reviewer="second", eye="R", comment="OD")]
    results = build_results(HEADER, apply_reviews(findings(), reviews), "key", with_picture=True)
    assert_valid(tmp_path, *results.values())
    verifiers = results["sr"].VerifyingObserverSequence
    assert [each.VerifyingObserverName.family_name for each in verifiers] == ["first", "second"]
    assert (entries(results["sr"], "121106")[:2], entries(results["sr"], "REFER")) == (["Notch", "OD"], [YES])
    for dataset in results.values():
        assert dataset.SeriesDescription.startswith("Right eye: REFER, corrected")
        for words in (
            f"Corrected (referral) on 2024-02-03 12:00 {ZONE} by first",
            "Notch",
            f"(eye) on 2024-02-03 12:00 {ZONE} by second",
        ):
            assert words in said_by(dataset)


def test_objects_are_encoded_to_the_bytes_that_pydicom_alone_gives():
    reviewed = apply_reviews(findings(), [review(eye="R", reviewer="Zoë", comment="試験")])
    header = replace(HEADER, accession_issuer=("Clínica", "1.2.3", "ISO"))
    built = build_results(header, reviewed, "key", [reference_to(photograph())], with_picture=True)
    assert list(built) == ["seg", "sr", "picture"]
    for dataset in built.values():
        quick = encode(dataset)
        pydicom.dcmwrite(plain := io.BytesIO(), dataset, enforce_file_format=True)
        assert quick == plain.getvalue()


def test_long_names_and_comments_still_give_valid_objects(tmp_path):
    reviews = [review(reviewer="試験" * 30, eye="R", comment="試験\0" * 600)] * 4
    assert_valid(
        tmp_path, *build_results(HEADER, apply_reviews(findings(), reviews), "key", with_picture=True).values()
    )


@pytest.mark.parametrize("opinion", [{"verdict": "rejected"}, {"vcdr": 0.8}])
def test_outlines_that_a_reviewer_has_overruled_get_no_segmentation(opinion):
    assert list(build_results(HEADER, apply_reviews(findings(), [review(**opinion)]), "key")) == ["sr"]
