"""What a STOW-RS answer says of the one object that was sent (PS3.18 section 10.5.3 and annex I)."""

import codecs
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError

import requests
from defusedxml.ElementTree import fromstring

from vcdr_dicom.network.receipt import LONGEST_RETRY_AFTER_SECONDS, PROCESSING_FAILURE, Disposition, Receipt

_STORED, _FAILED, _OTHER_FAILURES = "00081199", "00081198", "0008119A"
_INSTANCE, _WARNING_REASON, _FAILURE_REASON = "00081155", "00081196", "00081197"
_SOP_INSTANCE = "00080018"
_UNREADABLE = (ValueError, TypeError, AttributeError, ParseError, RecursionError)
NO_SEARCH = (HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)
"""What a service that only stores answers to a search."""
_TAKEN = (HTTPStatus.OK, HTTPStatus.ACCEPTED)
_ABOUT_THIS_OBJECT = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.CONFLICT,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
# The standard's reason for a duplicate, and that of Azure's DICOM service.
_ALREADY_THERE = (0x0111, 0xB00E)


class _Body(NamedTuple):
    failures: list[int]
    stored: dict[str, int]
    """The warning, or 0, by UID. An item that names no instance is under the empty one."""


def receipt_for(response: requests.Response, instance_uid: str, search: Callable[[], requests.Response]) -> Receipt:
    """`search` asks the service for the instance, where its answer leaves open whether that was stored."""
    receipt = _verdict(response, instance_uid) or _searched(search(), instance_uid)
    if receipt.disposition in (Disposition.TRY_LATER, Disposition.REFUSED) and (seconds := retry_after(response)):
        return replace(receipt, disposition=Disposition.TRY_LATER, unreachable=True, retry_after=seconds)
    return receipt


def _verdict(response: requests.Response, instance_uid: str) -> Receipt | None:
    code, body = response.status_code, _read(response.content)
    said = f"HTTP {code} {response.reason}"
    if code not in (*_TAKEN, *_ABOUT_THIS_OBJECT):
        # One kind of object may be what trips the server, or what its filter forbids.
        unreachable = code not in (HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.FORBIDDEN)
        return Receipt(Disposition.TRY_LATER, said, unreachable=unreachable)
    if body and body.failures:
        return _failure(body.failures[0], said)
    if code in _ABOUT_THIS_OBJECT:
        return Receipt(Disposition.REFUSED, said)
    if body is None:
        return Receipt.away(f"{said}, with a page that is not DICOMweb")
    if warning := body.stored.get(instance_uid, body.stored.get("")):
        return replace(Receipt.of_status(warning, said), disposition=Disposition.WARNING)
    if body.stored and not body.stored.keys() & {instance_uid, ""}:
        # Sending it again might leave one more copy each time.
        return Receipt(Disposition.REFUSED, f"{said}, but it confirms another instance than the one sent")
    if code == HTTPStatus.OK:
        # Annex I requires the instance to be listed. A proxy that swallowed the request would list nothing.
        return Receipt(Disposition.DELIVERED, said) if body.stored else None
    if body.stored:
        return Receipt(Disposition.WARNING, said)
    return Receipt(Disposition.TRY_LATER, f"{said}, but it does not confirm the instance")


def _searched(response: requests.Response, instance_uid: str) -> Receipt:
    said, code = "HTTP 200 that confirms nothing", response.status_code
    if code in NO_SEARCH:
        # A login proxy would have answered this request too.
        return Receipt(Disposition.DELIVERED, f"{said}, from a service that offers no search")
    if code not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT):
        return Receipt(Disposition.TRY_LATER, f"{said}, and a search for the instance gets HTTP {code}")
    with suppress(*_UNREADABLE):
        if any(_uid(match, _SOP_INSTANCE) == instance_uid for match in response.json()):
            return Receipt(Disposition.DELIVERED, f"{said}, but a search finds the instance")
    return Receipt(Disposition.TRY_LATER, f"{said}, and a search does not find the instance")


def _failure(reason: int, said: str) -> Receipt:
    receipt = Receipt.of_status(reason, said)
    if reason in _ALREADY_THERE:
        return Receipt(Disposition.WARNING, f"0x{reason:04X} Already stored: {said}", reason)
    if receipt.disposition is Disposition.WARNING:
        # A number that is a warning in a C-STORE is a failure here, such as Azure's 0xB00F for "being stored".
        return Receipt(Disposition.TRY_LATER, f"0x{reason:04X} Not stored: {said}", reason)
    return receipt


def _read(content: bytes) -> _Body | None:
    """None for what is no DICOM answer. The content tells its form, since servers mislabel it."""
    content = content.removeprefix(codecs.BOM_UTF8).strip()
    try:
        parsed = _from_xml(content) if content.startswith(b"<") else json.loads(content or "{}")
        datasets = parsed if isinstance(parsed, list) else [parsed]
        if not all(re.fullmatch(r"[0-9A-Fa-f]{8}", tag) for dataset in datasets for tag in dataset):
            return None
        failed = [item for each in datasets for tag in (_FAILED, _OTHER_FAILURES) for item in _values(each, tag)]
        stored = [item for each in datasets for item in _values(each, _STORED)]
        return _Body(
            [_reason(item, _FAILURE_REASON) or PROCESSING_FAILURE for item in failed],
            {_uid(item, _INSTANCE): _reason(item, _WARNING_REASON) for item in stored},
        )
    except _UNREADABLE:
        return None


def _values(dataset: Any, tag: str) -> list[Any]:
    return list(dataset.get(tag, dataset.get(tag.lower(), {})).get("Value") or ())


def _uid(dataset: Any, tag: str) -> str:
    return "".join(_values(dataset, tag)).strip("\0 ")


def _reason(item: Any, tag: str) -> int:
    """0 where it is missing, or no status."""
    text = "".join(map(str, _values(item, tag)[:1])).strip()
    return int(text) if text.isdecimal() and int(text) <= 0xFFFF else 0


def _from_xml(content: bytes) -> dict[str, Any]:
    root = fromstring(content)
    if _name(root) != "NativeDicomModel":
        raise ValueError("not the Native DICOM Model")
    return _as_json(root)


def _as_json(dataset: Element) -> dict[str, Any]:
    return {
        attribute.get("tag", ""): {
            "Value": [_as_json(each) if _name(each) == "Item" else (each.text or "").strip() for each in attribute]
        }
        for attribute in dataset
    }


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def retry_after(response: requests.Response) -> float:
    """Seconds, or a date (RFC 9110 section 10.2.3), which is read by the server's own clock. 0 for anything else."""
    asked, seconds = response.headers.get("Retry-After", "").strip(), 0.0
    with suppress(ValueError, OverflowError):
        if asked.isdecimal():
            seconds = float(asked)
        else:
            there = _moment(response.headers["Date"]) if "Date" in response.headers else datetime.now(UTC)
            seconds = (_moment(asked) - there).total_seconds()
    return min(max(seconds, 0), LONGEST_RETRY_AFTER_SECONDS)


def _moment(text: str) -> datetime:
    moment = parsedate_to_datetime(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
