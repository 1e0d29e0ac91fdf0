"""Stands in for a decoder with a bug. Worker processes import it."""

import os
import time

from demur.inputs.media import open_media


def decode_or_die(answer, workers):
    with open_media(answer.media):
        if answer.id == "crash":
            os._exit(139)
        if answer.id == "hang":
            time.sleep(600)
    return answer.id
