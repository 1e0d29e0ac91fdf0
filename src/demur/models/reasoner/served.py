"""A reasoner behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama."""

import logging
import os
from typing import Any

import openai

from demur.compute.threads import load_once
from demur.errors import ModelError
from demur.models.reasoner.prompt import Messages, Verdict

log = logging.getLogger(__name__)

RETRIES = 2
MOST_TOKENS = 200
_SCHEMA: Any = {
    "type": "json_schema",
    "json_schema": {"name": "verdict", "strict": True, "schema": Verdict.model_json_schema()},
}


@load_once
def _client(url: str, key: str) -> openai.OpenAI:
    # Transcripts go to the named address and nowhere else: no proxy, no redirect. The key is
    # Demur's own, so that one meant for OpenAI is never sent to another server.
    direct = openai.DefaultHttpxClient(trust_env=False, follow_redirects=False)
    return openai.OpenAI(base_url=url, api_key=key, max_retries=RETRIES, http_client=direct)


def ask_server(url: str, name: str, messages: Messages, timeout: float) -> str | None:
    """None if no reply came. Wrong settings raise, since no retry would mend them."""
    if not url.startswith(("http://", "https://")):
        raise ModelError(f'the reasoner\'s address "{url}" should be like http://localhost:8000/v1')
    client = _client(url, os.environ.get("DEMUR_REASONER_KEY") or "none")
    try:
        completion = client.chat.completions.create(
            model=name,
            messages=messages,  # type: ignore[arg-type]
            response_format=_SCHEMA,
            temperature=0,
            max_tokens=MOST_TOKENS,
            timeout=timeout,
        )
        return completion.choices[0].message.content or ""
    except (
        openai.AuthenticationError,
        openai.PermissionDeniedError,
        openai.NotFoundError,
    ) as error:
        raise ModelError(
            f'the server at {url} refused the reasoner "{name}" ({error.status_code}); check the '
            "address (it usually ends in /v1), the name and DEMUR_REASONER_KEY"
        ) from error
    except (openai.OpenAIError, ValueError, TypeError, LookupError, AttributeError) as error:
        log.debug("no reply from the reasoner: %s", type(error).__name__)
        return None
