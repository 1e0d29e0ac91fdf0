"""A reasoner behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama.

OpenAI's own client is not used: it sends the keys, headers and account ids that it finds in the
environment to whichever host is named. urllib3 reads none of them, and no proxy.
"""

import os
import textwrap
from http import HTTPStatus
from typing import Any

import urllib3

from demur.errors import ModelError
from demur.models.reasoner.prompt import Messages, NoReplyError, Verdict

RETRY = urllib3.Retry(
    total=2,
    allowed_methods=["POST"],
    status_forcelist=[408, 429, 500, 502, 503, 504],
    backoff_factor=0.25,
    retry_after_max=60,
    raise_on_status=False,
)
WRONG_SETTINGS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
LONGEST_COMPLAINT = 300
_SCHEMA = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "strict": True, "schema": Verdict.model_json_schema()},
}


def ask_server(url: str, name: str, messages: Messages, timeout: float) -> str:
    """Wrong settings raise a ModelError, since every other answer would fail too."""
    if not url.startswith(("http://", "https://")):
        raise ModelError(f'the reasoner\'s address "{url}" should be like http://localhost:8000/v1')
    # No limit on tokens: a reasoning model would spend it on thinking. The time-out bounds a reply.
    request = {"model": name, "messages": messages, "response_format": _SCHEMA}
    response = _post(url, request | {"temperature": 0}, timeout)
    if response.status == HTTPStatus.BAD_REQUEST and b"temperature" in response.data:
        response = _post(url, request, timeout)  # some reasoning models take only their default
    if response.status in WRONG_SETTINGS or response.get_redirect_location():
        raise ModelError(
            f'the server at {url} refused the reasoner "{name}" ({_complaint(response)}); check '
            "the address (it usually ends in /v1), the name and DEMUR_REASONER_KEY"
        )
    try:
        choice = response.json()["choices"][0]
        content = choice["message"]["content"]
    except (ValueError, LookupError, TypeError) as error:
        raise NoReplyError(f"the server said {_complaint(response)}") from error
    if choice.get("finish_reason") == "length":
        raise NoReplyError("it was cut off at the server's limit on tokens")
    return str(content or "")


def _key() -> str:
    key = os.environ.get("DEMUR_REASONER_KEY", "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ModelError("DEMUR_REASONER_KEY holds a character that no key has; copy it again")
    return key


def _post(url: str, request: dict[str, Any], timeout: float) -> urllib3.BaseHTTPResponse:
    try:
        with urllib3.PoolManager() as connections:
            return connections.request(
                "POST",
                f"{url.rstrip('/')}/chat/completions",
                json=request,
                headers={"Authorization": f"Bearer {_key()}"} if _key() else {},
                timeout=timeout,
                retries=RETRY,
                redirect=False,  # transcripts go to the named address and nowhere else
            )
    except urllib3.exceptions.HTTPError as error:
        raise NoReplyError(str(getattr(error, "reason", error))) from error


def _complaint(response: urllib3.BaseHTTPResponse) -> str:
    """The server's own words. They reach results files, and may repeat the key."""
    said = response.data.decode(errors="replace") or str(response.reason)
    if _key():
        said = said.replace(_key(), "***")
    return f"{response.status}: {textwrap.shorten(said, LONGEST_COMPLAINT)}"
