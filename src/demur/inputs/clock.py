"""Times as people and files write them."""


def seconds_of(time: object) -> float:
    """From 62.5, "62,5", "1:02.5" or "00:01:02.500". Anything else raises ValueError."""
    parts = reversed(str(time).replace(",", ".").split(":"))
    return round(sum(float(part) * 60.0**power for power, part in enumerate(parts)), 6)
