"""Tencent's signed and encrypted callbacks. wechatpy does the framing and nothing else."""

import base64
import hashlib
import hmac
import re
import struct
from collections.abc import Mapping
from typing import Annotated
from xml.etree import ElementTree

from aiohttp import web
from pydantic import AfterValidator, SecretStr
from wechatpy.crypto import PrpCrypto
from wechatpy.exceptions import InvalidAppIdException

MAX_CALLBACK_BYTES = 2**20  # far past a message's limit, so that its sender can be told of that
# People paste control characters, which the platforms pass on and XML or PostgreSQL forbids.
CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Nothing before the root element, so no DOCTYPE and no entities.
ROOT_FIRST = re.compile(r"\s*(?:<\?xml[^<>]*>\s*)?<xml[\s>]")


def clean(text: str) -> str:
    return CONTROLS.sub(" ", text).strip()


def _is_aes_key(key: SecretStr) -> SecretStr:
    if not re.fullmatch("[A-Za-z0-9]{43}", key.get_secret_value()):
        raise ValueError("must be 43 letters and digits")
    return key


AesKey = Annotated[SecretStr, AfterValidator(_is_aes_key)]


class Envelope:
    """Each method raises the 4xx response that a bad request deserves."""

    def __init__(self, token: SecretStr, aes_key: SecretStr, receive_id: str) -> None:
        self._token = token.get_secret_value()
        self._crypto = PrpCrypto(base64.b64decode(aes_key.get_secret_value() + "="))
        self._receive_id = receive_id

    def verify(self, query: Mapping[str, str], parameter: str, *signed: str) -> None:
        values = sorted([self._token, query.get("timestamp", ""), query.get("nonce", ""), *signed])
        expected = hashlib.sha1("".join(values).encode(errors="replace")).hexdigest()
        if not hmac.compare_digest(expected.encode(), query.get(parameter, "").encode(errors="replace")):
            raise web.HTTPForbidden(text="bad signature")

    def open(self, query: Mapping[str, str], ciphertext: str) -> str:
        self.verify(query, "msg_signature", ciphertext)
        try:
            return str(self._crypto.decrypt(ciphertext, self._receive_id))
        except (InvalidAppIdException, ValueError, IndexError, struct.error) as error:
            raise web.HTTPBadRequest(text="cannot decrypt") from error

    async def read(self, request: web.Request) -> ElementTree.Element:
        """The decrypted XML of a callback."""
        body = b""
        async for chunk in request.content.iter_any():
            body += chunk
            if len(body) > MAX_CALLBACK_BYTES:
                raise web.HTTPRequestEntityTooLarge(MAX_CALLBACK_BYTES, len(body))
        ciphertext = _parse(body.decode(errors="replace")).findtext("Encrypt", "")
        return _parse(self.open(request.query, ciphertext))


def _parse(xml: str) -> ElementTree.Element:
    if not ROOT_FIRST.match(xml):
        raise web.HTTPBadRequest(text="broken XML")
    try:
        return ElementTree.fromstring(CONTROLS.sub(" ", xml))
    except ElementTree.ParseError as error:
        raise web.HTTPBadRequest(text="broken XML") from error
