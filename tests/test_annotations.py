"""Every export, read back by something other than what wrote it."""

import html
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import parselmouth
import pysubs2
import pytest
from parselmouth.praat import call

import demur
from demur.learning.datasets import load_dataset
from demur.outputs.annotations import annotation_files
from demur.outputs.report import write_report
from demur.records import Analysis, Moment, Word
from web_support import MARKUP, TORN, invented


def written(analysis: Analysis, folder: Path, suffix: str) -> Path:
    return write_report(analysis, folder).with_suffix(suffix)


def read_elan(path: Path) -> dict[str, list[tuple]]:
    root = ElementTree.parse(path).getroot()
    times = {s.get("TIME_SLOT_ID"): int(s.get("TIME_VALUE")) / 1000 for s in root.iter("TIME_SLOT")}
    return {
        tier.get("TIER_ID"): [
            (times[one.get("TIME_SLOT_REF1")], times[one.get("TIME_SLOT_REF2")], one[0].text)
            for one in tier.iter("ALIGNABLE_ANNOTATION")
        ]
        for tier in root.iter("TIER")
    }


def read_with_praat(path: Path) -> dict[str, list[tuple]]:
    grid = parselmouth.read(str(path))
    asked = ("Get start time of interval", "Get end time of interval", "Get label of interval")
    return {
        call(grid, "Get tier name", tier): [
            interval
            for at in range(1, call(grid, "Get number of intervals", tier) + 1)
            if (interval := tuple(call(grid, command, tier, at) for command in asked))[2]
        ]
        for tier in range(1, call(grid, "Get number of tiers") + 1)
    }


tiered = pytest.mark.parametrize(
    ("suffix", "read"), [(".eaf", read_elan), (".TextGrid", read_with_praat)]
)


@tiered
def test_tiers_hold_moments_words_and_cues(tmp_path, suffix, read):
    analysis = invented()
    tiers = read(written(analysis, tmp_path, suffix))
    assert [one[:2] for one in tiers["A/H"]] == [(m.start, m.end) for m in analysis.moments]
    assert tiers["words"] == [(word.start, word.end, word.text) for word in analysis.words]
    assert tiers["cues: language"][0] == (0.4, 0.75, "hedge: maybe")
    # These two overlap, and both keep their times.
    assert tiers["cues: face"][0] == (0.5, 2, "gaze_away")
    assert tiers["cues: face 2"][0] == (1.5, 3, "lip_press")
    assert tiers["cues: unusable"] == [(3, 4.4, "face: no face was found")]


@tiered
def test_awkward_words_and_times_survive(tmp_path, suffix, read):
    words = (Word(MARKUP, 0, 1), Word("café\x00\n語", 0.5, 0.8), Word("-->", 2, 2))
    analysis = Analysis("a", "abstained", duration=2, words=words)
    assert read(written(analysis, tmp_path, suffix)) == {
        "A/H": [],
        "words": [(0, 1, MARKUP), (1, 1.001, "café  語"), (2, 2.001, "-->")],
    }


def test_elan_links_to_a_recording_that_moves_with_it(tmp_path):
    path = written(invented(media=str(demur.SAMPLE)), tmp_path, ".eaf")
    link = ElementTree.parse(path).find("HEADER/MEDIA_DESCRIPTOR")
    beside = path.parent / link.get("RELATIVE_MEDIA_URL")
    assert beside.read_bytes() == demur.SAMPLE.read_bytes()
    assert link.get("MEDIA_URL") == beside.resolve().as_uri()


def test_webvtt_has_captions_and_moments(tmp_path):
    analysis = invented(61)
    captions = pysubs2.load(str(written(analysis, tmp_path, ".vtt")))
    assert " ".join(caption.text for caption in captions) == analysis.transcript
    assert (captions[-1].start, captions[-1].end) == (3_656_000, 3_659_150)
    moments = pysubs2.load(str(written(analysis, tmp_path, ".moments.vtt")))
    assert [one.start / 1000 for one in moments] == [one.start for one in analysis.moments]


def test_webvtt_keeps_markup_as_text(tmp_path):
    text = "<b>a</b> & b --> c"
    analysis = Analysis("a", "abstained", duration=2, words=(Word(text, 0, 1),))
    (caption,) = pysubs2.load(str(written(analysis, tmp_path, ".vtt")))
    assert "<" not in caption.text
    assert html.unescape(caption.text) == text


def test_audacity_labels(tmp_path):
    analysis = invented()
    lines = written(analysis, tmp_path, ".labels.txt").read_text().splitlines()
    labels = [(float(a), float(b), text) for a, b, text in (line.split("\t") for line in lines)]
    assert (0, 3.15, "A/H (model: 0.90)") in labels
    assert len(labels) == len(analysis.moments + analysis.cues + analysis.unusable)


def test_untimed_text_gets_no_files():
    assert annotation_files(demur.analyze(text=TORN)) == {}


def segments_of(coding: Path) -> tuple:
    manifest = coding.with_name("study.csv")
    manifest.write_text(f"id,text,segments\na,Some words,{coding.name}\n")
    (answer,) = load_dataset(manifest)
    return answer.label, answer.segments


def test_corrections_in_praat_come_back_as_labels(tmp_path):
    path = written(invented(moments=(Moment(1, 3, 0.9, ""),)), tmp_path, ".TextGrid")
    grid = parselmouth.read(str(path))
    call(grid, "Set interval text", 1, 2, "rejected")
    grid.save(str(path))
    assert segments_of(path) == (0, ())
    for time in (5, 7.5):
        call(grid, "Insert boundary", 1, time)
    call(grid, "Set interval text", 1, 4, "A/H")
    grid.save(str(path))
    assert segments_of(path) == (1, ((5, 7.5),))


def test_corrections_in_elan_come_back_and_outlive_later_runs(tmp_path):
    analysis = invented(moments=(Moment(1, 3, 0.9, ""),))
    path = written(analysis, tmp_path, ".eaf")
    document = ElementTree.parse(path)
    slot = document.find("TIER[@TIER_ID='A/H']//ALIGNABLE_ANNOTATION").get("TIME_SLOT_REF2")
    document.find(f".//TIME_SLOT[@TIME_SLOT_ID='{slot}']").set("TIME_VALUE", "4250")
    document.write(path, "UTF-8", xml_declaration=True)
    for _ in range(2):
        write_report(replace(analysis, moments=()), tmp_path)
    assert segments_of(path) == (1, ((1, 4.25),))
    assert read_with_praat(path.with_suffix(".TextGrid"))["A/H"] == []
