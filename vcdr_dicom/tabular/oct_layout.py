"""Which of a sheet's rows and columns hold the RNFL, and of which eye.

Other layers' exports have columns called Average or Superior too. Such a column is "unnamed", since it does not say
RNFL, and is read only where something speaks of the disc, and nothing of another layer.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from statistics import median

from vcdr_dicom.analysis.findings import Eye
from vcdr_dicom.clinical.oct.checks import are_halves
from vcdr_dicom.clinical.oct.exam import INFERIOR, MEAN, NASAL, QUADRANTS, SIGNAL, SUPERIOR, TEMPORAL
from vcdr_dicom.tabular import oct_scans as scans
from vcdr_dicom.tabular.cells import CellError, fold, is_missing, parse_number, parse_signal
from vcdr_dicom.tabular.oct_headings import EYE, is_sectored, quantity_of
from vcdr_dicom.tabular.tables import Row, Sheet, TableError

# The whole retina is about 280 µm thick at the macula.
_THICKEST_UNNAMED_UM = 200
# The RNFL is about 35 µm thick at the macula. Around the disc, only the worst eyes come near that.
_THINNEST_USUAL_MEAN_UM = 50
_ROWS_SAMPLED = 200
_RENAME = "If it is the RNFL around the disc, put RNFL in its heading"


class NoRnfl(TableError):
    pass


class Layout:
    """Raises NoRnfl for a sheet that has none."""

    def __init__(self, sheet: Sheet, file_name: str) -> None:
        self._sheet, self.notes = sheet, list[str]()
        self._names = {column: name for column in sheet.columns if (name := quantity_of(column)[0])}
        self._unknown = [column for column in sheet.columns if column.startswith("?")]
        self._scan_columns = [column for column in self._unknown if self._names_scans(column)]
        self._refuse_other_analysis()
        self.rows, self.other_scans = self._rnfl_rows()
        self._choose_eye_columns()
        self._unnamed = [
            column
            for column, name in self._names.items()
            if name in (MEAN, *QUADRANTS) and not scans.names_rnfl(sheet.headings[column])
        ]
        self._leave_out_other_layers(file_name)
        self._leave_out_other_sectors()
        if not set(self._names.values()) - {SIGNAL}:
            raise NoRnfl(f"{sheet.place} has no column of RNFL or disc values, such as Average RNFL Thickness")
        sample = self._sample()
        self._refuse_macular_rnfl(sample, file_name)
        if sum(map(are_halves, sample)) > sum(SUPERIOR in each for each in sample) / 2:
            self._leave_out_sides("Since they average to the mean, as halves do")
        self._parsers: dict[Eye | None, dict[str, Callable[[str], float | None]]] = {}
        for column, name in self._names.items():
            self._parsers.setdefault(quantity_of(column)[1], {})[column] = _signal if name == SIGNAL else _number
        self._unnamed_thin = [each for each in self._unnamed if self._names.get(each) in (MEAN, NASAL, TEMPORAL)]

    @property
    def unused(self) -> list[str]:
        used = {*self._names, *self._scan_columns}
        others = (each for each in self._sheet.columns if each in self._unknown or quantity_of(each)[0])
        return [self._sheet.headings[column] for column in others if column not in used]

    def has_any(self, names: Collection[str]) -> bool:
        columns = [column for column, name in self._names.items() if name in names]
        return any(not is_missing(row.text(column)) for row in self.rows for column in columns)

    def values(self, row: Row) -> Iterator[tuple[Eye | None, dict[str, float]]]:
        """With the eye that their columns name, if they name one."""
        for eye, parsers in self._parsers.items():
            values = row.parse_filled(parsers)
            for column in self._unnamed_thin:
                if values.get(column, 0) > _THICKEST_UNNAMED_UM:
                    heading = self._sheet.headings[column]
                    raise row.error(f"{heading} is {values[column]:g} µm, as thick as a macula. {_RENAME}")
            yield eye, {self._names[column]: value for column, value in values.items()} if eye else values

    def _names_scans(self, column: str) -> bool:
        """By its heading or, whatever that is, by having a scan's name in every row."""
        if scans.is_scan_heading(column):
            return True
        rows = self._sheet.rows
        is_named = (scans.names_other_scan(text := row.text(column)) or scans.names_rnfl(text) for row in rows)
        return all(is_named) and any(scans.names_other_scan(row.text(column)) for row in rows)

    def _sample(self) -> list[dict[str, float]]:
        """Some exams' thicknesses, by which to judge whole columns. Bad cells are named later."""
        exams: dict[object, dict[str, float]] = {}
        columns = {column: name for column, name in self._names.items() if name in (MEAN, *QUADRANTS)}
        for row in self.rows[:: len(self.rows) // _ROWS_SAMPLED + 1]:
            for column, name in columns.items():
                with suppress(CellError):
                    if (value := _number(row.text(column))) is not None:
                        exams.setdefault((row.place, quantity_of(column)[1]), {})[name] = value
        return list(exams.values())

    def _refuse_macular_rnfl(self, sample: list[dict[str, float]], file_name: str) -> None:
        means = [each[MEAN] for each in sample if MEAN in each]
        if means and median(means) < _THINNEST_USUAL_MEAN_UM and (doubt := self._other_layer(file_name)):
            scan, sign = doubt
            raise NoRnfl(
                f"{self._sheet.place}: {scan} holds no RNFL ({sign}, and its RNFL is as thin as the macula's). "
                "If it is the RNFL around the disc, save those columns alone, in a file named RNFL"
            )

    def _refusal(self, scan: str, sign: str) -> NoRnfl:
        return NoRnfl(f"{self._sheet.place}: {scan} holds no RNFL (it says {sign!r})")

    def _refuse_other_analysis(self) -> None:
        """Where even a column that says RNFL holds the macula's."""
        titles, headings = self._sheet.titles, self._sheet.headings
        if not any(map(scans.names_rnfl, titles)):
            for title in titles:
                if (scans.names_other_scan(title) or scans.is_macular_rnfl(title)) and (
                    scan := scans.other_scan(title)
                ):
                    raise self._refusal(scan, title)
        if any(map(scans.other_scan_of_heading, self._unknown)) and not self._scan_columns:
            for column in self._unknown:
                if scans.is_macular_rnfl(column) and "min" in fold(column):
                    raise self._refusal("a ganglion cell scan", headings[column])

    def _rnfl_rows(self) -> tuple[list[Row], Counter[str]]:
        if not self._scan_columns:
            return self._sheet.rows, Counter()
        rows, others, sign = [], Counter[str](), ""
        for row in self._sheet.rows:
            texts = map(row.text, self._scan_columns)
            if other := next((text for text in texts if scans.other_scan(text) and not scans.names_rnfl(text)), None):
                others[str(scans.other_scan(other))] += 1
                sign = sign or other
            else:
                rows.append(row)
        if others and not rows:
            raise self._refusal(next(iter(others)), sign)
        return rows, others

    def _choose_eye_columns(self) -> None:
        general = {column: name for column, name in self._names.items() if not quantity_of(column)[1]}
        if EYE in self._sheet.columns and (general == self._names or set(general.values()) - {SIGNAL}):
            self._names = general
        elif general:
            heading = self._sheet.headings[next(iter(general))]
            raise TableError(f"{self._sheet.place}: the column {heading} names no eye, as others do: add OD or OS")
        self.has_column_per_eye = self._names != general

    def _leave_out_other_layers(self, file_name: str) -> None:
        if not self._unnamed:
            return
        headings = ", ".join(self._sheet.headings[column] for column in self._unnamed)
        if doubt := self._other_layer(file_name):
            scan, sign = doubt
            refusal, note = f"{scan} holds no RNFL ({sign})", f"Some columns may be of {scan} ({sign})"
        elif self._speaks_of_the_disc(file_name):
            return
        elif all(scans.is_of_rnfl_export(self._sheet.headings[column]) for column in self._unnamed):
            self.notes.append(f"{headings} is read as the RNFL. If it is another layer, withdraw this import.")
            return
        else:
            refusal = "nothing says which layer was measured, and a ganglion cell scan has such values too"
            note = refusal.capitalize()
        self._names = {column: name for column, name in self._names.items() if column not in self._unnamed}
        advice = f"If {headings} is the RNFL around the disc, put RNFL in each heading"
        if not set(self._names.values()) - {SIGNAL}:
            raise NoRnfl(f"{self._sheet.place}: {refusal}. {advice}")
        self.notes.append(f"{note}. {advice}.")

    def _speaks_of_the_disc(self, file_name: str) -> bool:
        """By a word, or by a value that no scan of the ganglion cells gives."""
        has_value = set(self._names.values()) - {MEAN, SUPERIOR, INFERIOR, SIGNAL}
        return bool(has_value) or any(map(scans.names_rnfl, (file_name, *self._words())))

    def _words(self) -> list[str]:
        """All that the sheet says of what it holds."""
        stated = {row.text(column) for column in self._scan_columns for row in self.rows}
        return [*self._sheet.titles, *self._sheet.headings.values(), *stated]

    def _other_layer(self, file_name: str) -> tuple[str, str] | None:
        """The scan that the unnamed columns may be of, and the sign of it."""
        sheet = self._sheet
        stated = {tuple(map(row.text, self._scan_columns)) for row in self.rows}
        for text in sorted({text for texts in stated for text in texts}):
            if scan := scans.other_scan(text):
                return scan, f"it says {text!r}"
        # An export of several kinds of scan has columns for each, and the rows that are left are the disc's.
        if self.other_scans and all(any(map(scans.names_rnfl, texts)) for texts in stated):
            return None
        for column in self._unknown:
            if scan := scans.other_scan_of_heading(column):
                return scan, f"it has the column {sheet.headings[column]!r}"
        cells = dict.fromkeys(row.text(column) for column in self._unknown for row in self.rows)
        for text in (*sheet.titles, file_name, *filter(scans.names_other_scan, cells)):
            if scan := scans.other_scan(text):
                return scan, f"it says {text!r}"
        halves = [sheet.headings[column] for column, name in self._names.items() if name in (SUPERIOR, INFERIOR)]
        may_be_halves = not all(map(scans.is_of_rnfl_export, halves)) and not {NASAL, TEMPORAL} & {
            *self._names.values()
        }
        if may_be_halves and not any(map(scans.names_rnfl, self._words())):
            return "a ganglion cell scan", "it has no nasal or temporal value, and does not say RNFL"
        return None

    def _leave_out_other_sectors(self) -> None:
        if is_sectored(self._sheet.headings[column] for column in self._unknown):
            self._leave_out_sides("Beside finer sectors")

    def _leave_out_sides(self, reason: str) -> None:
        headings = self._sheet.headings
        sides = [c for c, name in self._names.items() if name in QUADRANTS and "quad" not in fold(headings[c])]
        self._names = {column: name for column, name in self._names.items() if column not in sides}
        if sides:
            named = ", ".join(headings[column] for column in sides)
            self.notes.append(f"{reason}, {named} are not read as quadrants unless their headings say so.")


# A table's cells repeat a few hundred numbers.
@lru_cache(maxsize=4096)
def _number(text: str) -> float | None:
    return parse_number(text, under_1000=True)


@lru_cache(maxsize=64)
def _signal(text: str) -> float | None:
    return parse_signal(text)
