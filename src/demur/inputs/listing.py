"""The answers that some inputs hold, and whatever among them was passed over."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from demur.records import Answer, Skipped

log = logging.getLogger(__name__)

NAMES_SHOWN = 10


class Listing(list[Answer]):
    def __init__(self, answers: Iterable[Answer] = (), skipped: Iterable[Skipped] = ()) -> None:
        super().__init__(answers)
        self.skipped = list(skipped)

    def warn_of_skipped(self) -> None:
        by_reason = defaultdict(list)
        for one in self.skipped:
            by_reason[one.reason].append(one.name)
        for reason, names in by_reason.items():
            shown = ", ".join(n if n.isprintable() else ascii(n) for n in names[:NAMES_SHOWN])
            rest = f" and {len(names) - NAMES_SHOWN} more" * (len(names) > NAMES_SHOWN)
            log.warning("Skipped %s%s: %s.", shown, rest, reason)
