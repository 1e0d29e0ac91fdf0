"""Stands in for a decoder with a bug. Worker processes import it."""

import logging
import os
import time

from demur.compute.hardware import cores
from demur.inputs.media import open_media


def decode_or_die(answer):
    with open_media(answer.media):
        if answer.id == "crash":
            os._exit(139)
        if answer.id == "hang":
            time.sleep(600)
    return answer.id


def lost(answer):
    return f"lost {answer.id}"


def log_and_describe(message):
    logging.getLogger("demur.faulty").warning("%s", message)
    return os.getpid(), os.getcwd(), cores()
