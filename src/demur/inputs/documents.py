"""The lines of a text, Word, RTF, PDF or CHAT file, without the furniture of its pages."""

import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

from demur.errors import InputError, LimitError
from demur.inputs.files import check_characters, read_text

MAX_UNPACKED_MEGABYTES = 30
MAX_PDF_PAGES = 1000
MAX_PDF_CONTENT_MEGABYTES = 10
MAX_PDF_OPERATIONS = 1_000_000
MARGIN_LINES = 3  # at the top and at the foot of a page

_FURNITURE = re.compile(
    r"[\W_]*+(?:page \d+(?: ?(?:of|/) ?\d+)?|(?:end|start) of (?:the )?(?:transcript|interview"
    r"|recording|audio|file)\w*|(?:interview|recording|transcript) (?:ends|starts|begins))[\W_]*+"
    r"|(?:transcribed|transcript(?:ion)? (?:generated|provided|created)) (?:by|with) .{1,60}"
    r"|this (?:editable )?transcript was .{0,30}(?:generated|exported).{0,150}"
    r"|.{1,60} (?:started|stopped) transcription|(?:meeting|transcription) ended after .{1,20}"
    r"|[-_=*]{3,}|- ?\d+ ?-",
    re.IGNORECASE,
)
_LINE_NUMBER = re.compile(r"\s*+[(\[]?(\d{1,5})[.:)\]]?(?:\s++|$)")
# Word's deleted and moved text, its paragraph settings and its second copy of a text box.
_NOT_SHOWN = frozenset({"del", "moveFrom", "pPr", "Fallback"})
_LIGATURES = dict(enumerate(("ff", "fi", "fl", "ffi", "ffl"), 0xFB00))
_CHARACTERS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}


def document_lines(path: Path) -> list[str]:
    """A table's row is one line, with tabs between its cells."""
    read = {".docx": _word_text, ".rtf": _rtf_text, ".pdf": _pdf_text}
    text = read.get(path.suffix.lower(), read_text)(path)
    if re.search(r"^@Begin\s*$", text[:1000], re.MULTILINE):
        text = _chat_text(text)
    check_characters(len(text))
    return _without_furniture(text.splitlines())


def _without_furniture(lines: Iterable[str]) -> list[str]:
    return [line for line in lines if line.strip() and not _FURNITURE.fullmatch(line.strip())]


def check_unpacked_size(path: Path, prefix: str = "") -> None:
    """Of the parts of a Word or Excel file. Unpacking stops at the size that the file states."""
    with zipfile.ZipFile(path) as archive:
        size = sum(
            part.file_size for part in archive.infolist() if part.filename.startswith(prefix)
        )
    if size > MAX_UNPACKED_MEGABYTES * 10**6:
        raise LimitError(f"{path.name} unpacks to over the limit of {MAX_UNPACKED_MEGABYTES} MB")


def without_numbers(lines: list[str]) -> list[str]:
    """Numbers that count the lines or the turns."""
    found = [_LINE_NUMBER.match(line) for line in lines]
    numbers = [int(number[1]) for number in found if number]
    steps = [0 < after - before <= 2 for before, after in pairwise(numbers)]
    if sum(steps) < max(2, 0.7 * len(steps), len(lines) / 10):
        return lines
    counts = (before or after for before, after in pairwise([False, *steps, False]))
    bare = (
        line[number.end() :] if number and next(counts) else line
        for line, number in zip(lines, found, strict=True)
    )
    return _without_furniture(bare)


def _word_text(path: Path) -> str:
    check_unpacked_size(path, "word/document")
    with zipfile.ZipFile(path) as archive:
        body = (name for name in archive.namelist() if re.fullmatch(r"word/document\d*\.xml", name))
        return _shown(ElementTree.fromstring(archive.read(next(body, "word/document.xml"))))


def _shown(element: ElementTree.Element) -> str:
    kind = element.tag.rpartition("}")[2]
    if kind == "t":
        return element.text or ""
    if kind in _NOT_SHOWN:
        return ""
    parts = [_shown(child) for child in element]
    if kind == "tr":
        cells = [
            part for part, child in zip(parts, element, strict=True) if child.tag.endswith("}tc")
        ]
        if len(cells) > 1:
            return "\t".join(" ".join(cell.split()) for cell in cells) + "\n"
    return "".join(parts) + ("\n" if kind == "p" else _CHARACTERS.get(kind, ""))


def _rtf_text(path: Path) -> str:
    from striprtf.striprtf import rtf_to_text

    source = read_text(path)
    if not source.lstrip().startswith("{\\rtf"):
        raise ValueError("it does not start as one")
    source = re.sub(r"\\cell(?![a-z])", r"\\tab", source)
    # The library takes quadratic time over fonts and links, and would add addresses as words.
    source = re.sub(r"\\(?:fonttbl|fldinst)", r"\\*\\unread", source, flags=re.IGNORECASE)
    text: str = rtf_to_text(source, errors="replace")
    # RTF writes an emoji as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _pdf_text(path: Path) -> str:
    import pypdf

    try:
        pages = [[line for line in page.splitlines() if line.strip()] for page in _pdf_pages(path)]
    except pypdf.errors.LimitReachedError as error:
        raise _too_much_in(path) from error
    except (pypdf.errors.FileNotDecryptedError, pypdf.errors.DependencyError) as error:
        raise InputError(f"{path.name} is encrypted; save a copy without a password") from error
    if not any(pages):
        raise InputError(f"{path.name} has no text, as with a scan; run text recognition on it")
    text = "\n".join(_without_margins(pages))
    return re.sub(r"(?<=[a-z]-) ?\n(?=[a-z])", "", text).translate(_LIGATURES)


def _too_much_in(path: Path) -> LimitError:
    return LimitError(
        f"{path.name} is over the limit of {MAX_PDF_PAGES:,} pages, or of "
        f"{MAX_PDF_CONTENT_MEGABYTES} MB of text and drawing; save it as plain text"
    )


def _pdf_pages(path: Path) -> list[str]:
    import pypdf

    room, operations = MAX_PDF_CONTENT_MEGABYTES * 10**6, 0

    def count(*_: object) -> None:
        nonlocal operations
        operations += 1
        if operations > MAX_PDF_OPERATIONS:
            raise _too_much_in(path)

    with pypdf.apply_configuration(
        zlib_maximum_output_length=room,
        lzw_maximum_output_length=room,
        run_length_maximum_output_length=room,
        brotli_maximum_output_length=room,
        array_based_stream_maximum_output_length=room,
    ):
        pages = pypdf.PdfReader(path).pages
        for page in pages:
            content = page.get_contents()
            room -= 0 if content is None else len(content.get_data())
            if room < 0 or len(pages) > MAX_PDF_PAGES:
                raise _too_much_in(path)
        return [page.extract_text(visitor_operand_before=count) for page in pages]


def _without_margins(pages: list[list[str]]) -> Iterator[str]:
    """Running heads and feet are the same on most pages, but for their numbers."""

    def margins(page: list[str]) -> dict[int, tuple[int, str]]:
        places = (*range(MARGIN_LINES), *range(-MARGIN_LINES, 0))
        return {
            at % len(page): (at, re.sub(r"\d+", "0", page[at].strip()))
            for at in places
            if -len(page) <= at < len(page)
        }

    uses = Counter(line for page in pages for line in margins(page).values())
    # A speaker's label or "Yes." can open two pages by chance, but is also found within them.
    within = {
        re.sub(r"\d+", "0", line.strip())
        for page in pages
        for line in page[MARGIN_LINES:-MARGIN_LINES]
    }
    for page in pages:
        running = {
            at
            for at, line in margins(page).items()
            if (line[1] == "0" and line[0] in {0, -1})
            or (uses[line] >= max(2, len(pages) / 2) and line[1] not in within)
        }
        yield from (line for at, line in enumerate(page) if at not in running)


def _chat_text(text: str) -> str:
    """TalkBank's main lines, with fillers as words and without its other codes."""
    lines = (line for line in text.replace("\n\t", " ").split("\n") if line.startswith("*"))
    codes = r"&[=*]\S+|&[-+~]?|(?<!\S)\+[^\s.?!]*|@\w\S*|\b(?:xxx|yyy|www)\b|[<>]|\(\.+\)|[()]"
    return re.sub(codes, "", "\n".join(lines))
