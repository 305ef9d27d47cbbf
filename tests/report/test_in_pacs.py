import json

from pydicom.uid import EncapsulatedPDFStorage, SecondaryCaptureImageStorage

from tests.support.datasets import photograph, save
from tests.support.reports import text_of
from tests.support.service import Serve
from tests.support.waiting import wait_until


def test_the_pacs_gets_the_page_in_both_forms_under_the_right_patient_and_study(tmp_path, orthanc):
    source = photograph(PatientName="Test^Patient=試験^患者")
    settings = {
        "VCDR_STUDY_QUIET_SECONDS": "0",
        "VCDR_DESTINATIONS": json.dumps([{"address": orthanc.address, "objects": ["pdf", "sc"]}]),
    }
    with Serve(tmp_path / "serve", "--workers", 1, env=settings) as service:
        service.send(save(source, tmp_path / "photograph.dcm"))
        wait_until(lambda: orthanc.count() == 2, what="the report in the PACS")
    stored = {instance.SOPClassUID: instance for instance in orthanc.instances()}
    assert "Test, Patient (試験, 患者)" in text_of(stored[EncapsulatedPDFStorage].EncapsulatedDocument)
    assert stored[SecondaryCaptureImageStorage].pixel_array.shape == (1684, 1191, 3)
    for instance in stored.values():
        assert (instance.PatientID, instance.StudyInstanceUID) == (source.PatientID, source.StudyInstanceUID)
