"""Analyse files and folders in order, and write what was asked for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from vcdr_dicom.analysis.analyser import Analyser
from vcdr_dicom.analysis.drawing import overlay
from vcdr_dicom.analysis.findings import Status
from vcdr_dicom.clinical.review import apply_reviews
from vcdr_dicom.dicom.write.objects import encode
from vcdr_dicom.dicom.write.picture import overlay_picture
from vcdr_dicom.dicom.write.results import build_results
from vcdr_dicom.service.batch.files import OVERLAY_SUFFIX, FileOutcome, analyse_file, describe_failure
from vcdr_dicom.service.batch.inputs import Input
from vcdr_dicom.service.batch.keeping import keep_for_report
from vcdr_dicom.service.batch.threads import in_order, threads_for


@dataclass(frozen=True)
class Batch:
    """One run of `vcdr analyze`."""

    analyser: Analyser
    objects_dir: Path | None = None
    overlay_dir: Path | None = None

    def run(self, inputs: list[Input]) -> Iterator[FileOutcome]:
        """The outcomes come in the order of the inputs, without their pictures."""
        threads = max(threads_for(len(inputs)), self.analyser.concurrency)
        yield from in_order(self._process, inputs, threads, ahead=4 * threads)

    def _process(self, source: Input) -> FileOutcome:
        outcome = analyse_file(source.path, self.analyser, may_be_stray=not source.is_named)
        try:
            outcome = keep_for_report(outcome) if self.objects_dir else outcome
            self._write(source.stem, outcome)
        except Exception as cause:  # One file must not stop the rest.
            reason = f"its output could not be written: {describe_failure(cause)}"
            return replace(outcome, status=Status.ERROR, reason=reason, picture=None)
        return replace(outcome, picture=None)

    def _write(self, stem: str, outcome: FileOutcome) -> None:
        header, findings, picture = outcome.header, outcome.findings, outcome.picture
        if findings is None or picture is None:
            return
        if self.objects_dir and header and outcome.kept:
            key = outcome.kept.key
            objects = build_results(header, apply_reviews(findings), key, with_picture=True, picture=picture)
            for kind, dataset in objects.items():
                # Named for the result, so that it can replace nothing but an earlier copy of itself.
                (self.objects_dir / f"{stem}.{key[-8:]}.{kind}.dcm").write_bytes(encode(dataset))
        if self.overlay_dir:
            sheet = overlay.encode(overlay_picture(picture, findings), ".jpg")
            (self.overlay_dir / f"{stem}{OVERLAY_SUFFIX}").write_bytes(sheet)
