"""Telling whether a value has changed, without keeping it."""

import hashlib

import msgspec


def fingerprint(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:32]
