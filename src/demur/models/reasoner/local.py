"""A reasoner run in this process by transformers."""

import json
import math
from threading import Lock

import jinja2
import torch
import transformers

from demur.compute.runtime import load_once, runtime
from demur.errors import ModelError
from demur.models.reasoner.prompt import Messages, NoReplyError
from demur.signals.pretrained.encoders import load_network, load_pretrained

RATIONALE_TOKENS = 60
# The reply's fixed text and, between, the characters that the model chooses from.
FORM = ('{"ah": ', list("01"), ', "confidence": 0.', list("56789"), ', "rationale": "')


class LocalReasoner:
    """Structured output by filling in a form: the model only chooses what is its to choose."""

    def __init__(self, name: str) -> None:
        self._network = load_network(transformers.AutoModelForCausalLM, name, "reasoner")
        self._tokenizer = load_pretrained(transformers.AutoTokenizer, name, "reasoner")
        if not self._tokenizer.chat_template:
            raise ModelError(f'the reasoner "{name}" is not an instruction-tuned chat model')
        # A model that also sees, such as Gemma 3, nests its language model's settings.
        self._config = self._network.config.get_text_config(decoder=True)
        self._name, self._busy = name, Lock()

    def _ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)  # type: ignore[no-any-return]

    def _prompt(self, messages: Messages) -> list[int]:
        try:
            # The form leaves no room for the thoughts that some templates open by default.
            prompt = self._tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True, enable_thinking=False
            )
        except jinja2.TemplateError as error:
            raise ModelError(f'the reasoner "{self._name}" cannot be used: {error}') from error
        ids = self._ids(prompt)
        room = getattr(self._config, "max_position_embeddings", math.inf)
        if len(ids) + 2 * RATIONALE_TOKENS > room:
            raise NoReplyError(f"the prompt is too long for its {room} tokens")
        return ids

    def ask(self, messages: Messages) -> str:
        with self._busy, torch.inference_mode():
            torch.set_num_threads(runtime().threads)
            pending = self._prompt(messages)
            cache = transformers.DynamicCache(config=self._config)

            def next_logits(ids: list[int]) -> torch.Tensor:
                inputs = torch.tensor([ids], device=self._network.device)
                return self._network(inputs, cache=cache, logits_to_keep=1).logits[0, -1]  # type: ignore[no-any-return]

            reply = ""
            for step in FORM:
                if isinstance(step, str):
                    pending, reply = pending + self._ids(step), reply + step
                else:
                    options = [self._ids(option)[-1] for option in step]
                    best = int(next_logits(pending)[options].argmax())
                    pending, reply = [options[best]], reply + step[best]

            written: list[int] = []
            rationale = ""
            for _ in range(RATIONALE_TOKENS):
                pending = [int(next_logits(pending).argmax())]
                written += pending
                text = self._tokenizer.decode(written, skip_special_tokens=True).replace('\\"', "'")
                rationale, closed, _rest = text.partition('"')
                if closed or pending[0] == self._tokenizer.eos_token_id:
                    break
        return f"{reply[:-1]}{json.dumps(rationale.strip())}}}"


@load_once
def load_reasoner(name: str) -> LocalReasoner:
    return LocalReasoner(name)
