"""Results for a person at a terminal. Users' text is never read as markup or control codes."""

from collections import defaultdict

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from demur.cue_kinds import cue_kind
from demur.outputs.phrases import coverage, is_long, printable, silences_before, verdict
from demur.records import Analysis, Cue

WORDS_SHOWN, MOMENTS_SHOWN, CUES_SHOWN = 200, 8, 4
# Cues short enough to bracket in the transcript.
MARKED = {
    "filler": "cyan",
    "hedge": "yellow",
    "contrast": "magenta",
    "repetition": "blue",
    "self_correction": "blue",
}


def _verdict(analysis: Analysis) -> Text:
    if analysis.probability is None:
        style = "bold red" if analysis.status == "error" else "bold yellow"
        return Text.assemble((f"{verdict(analysis)}: ", style), printable(analysis.reason or ""))
    if is_long(analysis):
        chance = f"; the probability of any is {analysis.probability:.2f}"
        return Text.assemble((coverage(analysis), "bold"), chance)
    return Text.assemble((verdict(analysis), "bold"), f", probability {analysis.probability:.2f}")


def show_line(console: Console, analysis: Analysis) -> None:
    """One answer of a batch."""
    line = Text.assemble(printable(analysis.id), "  ", _verdict(analysis))
    if analysis.status == "ok" and not is_long(analysis):
        line.append(f"  moments: {len(analysis.moments)}, cues: {len(analysis.cues)}", "dim")
    console.print(line, soft_wrap=True)
    _show_warnings(console, analysis, "  ")


def show(console: Console, analysis: Analysis) -> None:
    facts = [
        analysis.speakers and printable(analysis.speaker or ""),
        analysis.duration and f"{analysis.duration:.1f} s",
        analysis.language,
    ]
    if analysis.face_coverage is not None:
        facts.append(f"face found in {analysis.face_coverage:.0%}")
    details = "".join(f"  {fact}" for fact in facts if fact)
    console.print(Text.assemble((printable(analysis.id), "bold"), (details, "dim")))
    headline = _verdict(analysis)
    if analysis.status == "ok":
        used = " and ".join(analysis.used)
        headline.append(f" (threshold {analysis.threshold:.2f}; judged on {used})", "dim")
    console.print(headline)
    if analysis.rationale:
        console.print(Text.assemble(("Reasoner: ", "bold"), printable(analysis.rationale)))
    _show_warnings(console, analysis, "")
    if is_long(analysis):
        _show_moments(console, analysis)
    if analysis.words:
        console.print()
        console.print(_transcript(analysis))
    if not is_long(analysis):
        _show_moments(console, analysis)

    kinds: dict[tuple[str, str], list[Cue]] = defaultdict(list)
    for cue in analysis.cues:
        kinds[cue.channel, cue_kind(cue.kind).name].append(cue)
    _show_rows(console, "Cues", [(*key, _examples(cues)) for key, cues in sorted(kinds.items())])


def _show_moments(console: Console, analysis: Analysis) -> None:
    """The strongest: first to last, or for a long input strongest first."""
    best = sorted(analysis.moments, key=lambda moment: -moment.probability)[:MOMENTS_SHOWN]
    title = "Strongest moments" if is_long(analysis) else "Moments"
    rest = len(analysis.moments) - len(best)
    rows = [
        (_when(moment.start, moment.end), f"{moment.probability:.2f}", moment.text)
        for moment in (best if is_long(analysis) else sorted(best, key=analysis.moments.index))
    ]
    _show_rows(console, f"{title} (and {rest} weaker)" if rest else title, rows)


def _show_warnings(console: Console, analysis: Analysis, indent: str) -> None:
    for warning in analysis.warnings:
        console.print(Text.assemble(indent, ("Note: ", "yellow"), printable(warning)))


def _show_rows(console: Console, title: str, rows: list[tuple[str, str, str]]) -> None:
    if not rows:
        return
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row if cell))
    console.print(f"\n{title}", style="bold", highlight=False)
    console.print(Padding(table, (0, 0, 0, 2), expand=False))


def _when(start: float | None, end: float | None) -> str:
    return "" if start is None or end is None else f"{start:.1f}-{end:.1f} s"


def _examples(cues: list[Cue]) -> str:
    shown = [
        _when(cue.start, cue.end)
        if not cue.text
        else f'"{cue.text}"' + ("" if cue.start is None else f" {cue.start:.1f} s")
        for cue in cues[:CUES_SHOWN]
    ]
    rest = len(cues) - len(shown)
    return ", ".join(shown) + (f" and {rest} more" if rest else "")


def _transcript(analysis: Analysis) -> Text:
    """The words, with [cues] in brackets and (silences) in seconds."""
    words = analysis.words[:WORDS_SHOWN]
    marks: dict[int, Cue] = {}
    for cue in analysis.cues:
        if cue.kind in MARKED and cue.first_word is not None and cue.last_word is not None:
            covered = range(cue.first_word, cue.last_word + 1)
            if not any(index in marks for index in covered):
                marks |= dict.fromkeys(covered, cue)
    silences, pieces = silences_before(analysis), []
    for index, word in enumerate(words):
        if index in silences:
            pieces.append(Text(f"({silences[index]:.1f}s)", "dim"))
        text, mark = printable(word.text), marks.get(index)
        if mark and index == mark.last_word:
            bare = text.rstrip(",.;:!?")
            text = f"{bare}]{text[len(bare) :]}"
        if mark and index == mark.first_word:
            text = f"[{text}"
        pieces.append(Text(text, MARKED[mark.kind] if mark else ""))
    if rest := len(analysis.words) - len(words):
        pieces.append(Text(f"... and {rest:,} more words", "dim"))
    return Text(" ").join(pieces)
