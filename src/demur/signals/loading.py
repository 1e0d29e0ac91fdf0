"""Load an answer's files into a clip for each chosen speaker. Audio libraries load on first use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cache as kept
from functools import partial
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from demur.compute.runtime import Chore, runtime
from demur.errors import InputError, NoAudioTrackError, SpeakerError
from demur.inputs.files import check_file
from demur.inputs.rttm import read_rttm
from demur.inputs.runs import seconds_in
from demur.inputs.stamps import on_the_clock
from demur.inputs.transcripts import given_turns
from demur.inputs.turns import Turn, split_words
from demur.inputs.voices import Voices, voice_numbers
from demur.records import Answer, Span, Word
from demur.signals import cache
from demur.signals.asr.alignment import borrow_times, words_of_turns
from demur.signals.choosing import choose
from demur.signals.clip import Clip, Sight, Sound
from demur.signals.conversation import Conversation
from demur.signals.language.identification import language_code
from demur.signals.pretrained.hub import identity

if TYPE_CHECKING:
    from demur.signals.face.speaking import Looking

LEAST_AGREEMENT = 0.4
OVERRUN_SECONDS = 1.0
# With less of a transcript's words than this, a voice is not in it, and the times were just loose.
FEWEST_WORDS, LEAST_SHARE = 25, 0.15
SUBJECT_BYTES = 2**18


def load(
    answer: Answer, transcriber: str, vision_encoder: str | None = None, *chores: Chore
) -> list[Clip]:
    """With cores to spare, a video's face is read while Whisper listens, and `chores` are done."""
    opened, turns = _opened(answer)
    listen = partial(clips_of, opened, answer, transcriber, turns, chores=chores)
    if not _can_be_seen(answer, opened):
        return listen()
    look = _looking(opened, answer, vision_encoder)
    timed = turns and all(turn.start is not None and not turn.rough for turn in turns)
    steps: list[Callable[[], Any]] = [listen, partial(look, 0)]
    clips, _ = runtime().spread(1 if timed else 2).map(lambda step: step(), steps)
    return [_with_own_face(clip, look) for clip in clips]


def load_words(answer: Answer, transcriber: str, key: str) -> Clip:
    """One speaker, without the face, and with what Whisper hears cached under `key`."""
    opened, turns = _opened(answer)
    clip, *more = clips_of(opened, answer, transcriber, turns, key)
    if more:
        raise InputError(
            "a row of a data set is one speaker's answer, so its speaker cannot be all"
        )
    return clip


def with_face(clip: Clip, answer: Answer, vision_encoder: str | None) -> Clip:
    if not _can_be_seen(answer, clip):
        return clip
    return _with_own_face(clip, _looking(clip, answer, vision_encoder))


def content_key(answer: Answer, transcriber: str) -> str:
    """Changes when what was said changes; not when a file is moved or relabelled."""
    files = [path and cache.file_digest(path) for path in (answer.media, answer.rttm)]
    crops = answer.crops and sorted((p.name, p.stat().st_size) for p in answer.crops.iterdir())
    choices = (
        answer.audio_track,
        answer.audio_channel,
        answer.language,
        answer.speaker,
        answer.speakers,
    )
    return cache.digest(files, crops, choices, given_turns(answer), identity(transcriber))


def subject_of(answer: Answer) -> str:
    """Names a recording, or else the words, whatever their layout and whoever is chosen."""
    if answer.media is None:
        turns = given_turns(answer) or ()
        return subject_of_words([word for turn in turns for word in split_words(turn.text)])
    check_file(answer.media)
    with answer.media.open("rb") as file:
        return cache.digest(answer.media.stat().st_size, file.read(SUBJECT_BYTES))


def subject_of_words(words: Sequence[str]) -> str:
    return cache.digest(" ".join(words))


def clips_of(
    opened: Clip,
    answer: Answer,
    transcriber: str,
    turns: Sequence[Turn] | None = None,
    key: str | None = None,
    chores: Sequence[Chore] = (),
) -> list[Clip]:
    """From a clip that has only its sound: find the words, whose they are, and who is wanted."""
    voices = kept(partial(_voices, opened.sound, answer))
    if turns is None:
        with runtime().meanwhile(voices, *chores):  # much of which cannot use a second core
            whole = transcribed(opened, transcriber, key)
    else:
        whole = _with_transcript(opened, turns, transcriber, key)
    conversation, notes = _attributed(whole, answer, voices)
    names, said = choose(conversation, answer.speaker)
    speakers = conversation.speakers if len(conversation.speakers) > 1 else ()
    warnings = [*whole.warnings, *notes, *said]
    return [replace(conversation.clip_of(n), speakers=speakers, warnings=warnings) for n in names]


def transcribed(clip: Clip, transcriber: str, key: str | None = None) -> Clip:
    """With the words that Whisper hears."""
    sound = clip.sound
    if sound is None or not sound.voice.has_speech:
        return replace(clip, words=(), turns=None)
    from demur.signals.asr.transcription import transcribe

    def listen() -> cache.Arrays:
        speech = transcribe(sound.recording, sound.voice, transcriber, clip.language)
        return cache.pack(asdict(speech))

    heard = cache.unpack(cache.remember(key, listen) if key else listen())
    # Whisper takes much accented speech for English, so that is left for the words to confirm.
    language = clip.language or (None if heard["language"] == "en" else heard["language"])
    words, unclear = [Word(**word) for word in heard["words"]], list(map(tuple, heard["unclear"]))
    return replace(clip, words=words, turns=None, language=language, unclear=unclear)


def _opened(answer: Answer) -> tuple[Clip, list[Turn] | None]:
    """The clip as yet without words, and the transcript that came with it."""
    if answer.problem:
        raise InputError(answer.problem)
    language = language_code(answer.language) if answer.language else None
    turns, warnings = given_turns(answer), []
    try:
        sound = _first_track_with_speech(answer, by_channel=not (turns or answer.speaker))
    except NoAudioTrackError as error:
        sound = None
        if turns is not None:
            warnings.append(f"{error}, so the voice was not analysed")
    if sound is None:
        return Clip(language=language, warnings=warnings), turns
    recording = sound.recording
    clip = Clip(
        sound=sound, language=language, others=recording.others, warnings=recording.warnings
    )
    return clip, turns and on_the_clock(turns, recording.duration)


def _first_track_with_speech(answer: Answer, *, by_channel: bool) -> Sound | None:
    if answer.media is None:
        return None
    from demur.inputs.audio import audio_tracks
    from demur.signals.voice.tracks import measure_voice

    first = None
    for recording in audio_tracks(answer.media, answer.audio_track, answer.audio_channel):
        if by_channel and recording.takes_turns and answer.audio_channel is None:
            raise SpeakerError(
                "the channels hold different speakers; pick the participant's with --channel or a "
                "manifest's channel column, or choose a voice with --speaker"
            )
        sound = Sound(recording, measure_voice(recording))
        if sound.voice.has_speech:
            return sound
        first = first or sound
    return first


def _with_transcript(clip: Clip, turns: Sequence[Turn], transcriber: str, key: str | None) -> Clip:
    """With its words, at the best times to be had."""
    sound, warnings = clip.sound, list(clip.warnings)
    texts = [split_words(turn.text) for turn in turns]
    words = [Word(text) for its in texts for text in its]
    timed = bool(turns) and all(turn.start is not None for turn in turns)
    exact = timed and not any(turn.rough for turn in turns)
    if timed:
        duration = sound.recording.duration if sound else None
        overrun = max(turn.end or 0 for turn in turns) - (duration or 0)
        if sound and exact and overrun > OVERRUN_SECONDS:
            warnings.append(f"the transcript runs {overrun:.1f} s past the end of the recording")
        words = words_of_turns(turns, sound.voice.speaking if sound else None, duration)
    if sound and words and not exact:
        heard = transcribed(clip, transcriber, key).words
        borrowed, agreement = borrow_times([w.text for w in words], heard, sound.voice.speaking)
        words = borrowed if agreement >= LEAST_AGREEMENT or not timed else words
        if agreement < LEAST_AGREEMENT:
            warnings.append(
                f"only {agreement:.0%} of the transcript's words were heard in the recording, "
                "so their times are rough; check that the two belong together"
            )
    if any(turn.speaker for turn in turns):
        words = _spoken_by(
            words, [t.speaker for t, its in zip(turns, texts, strict=True) for _ in its]
        )
        if unnamed := sum(not turn.speaker for turn in turns):
            warnings.append(f"left out {unnamed} turn(s) that name no speaker")
    ranges = [(a, b) for a, b in pairwise([0, *accumulate(map(len, texts))]) if b > a]
    return replace(clip, words=words, turns=ranges, turns_are_timed=exact, warnings=warnings)


def _spoken_by(words: Sequence[Word], names: Sequence[str | None]) -> list[Word]:
    return [Word(w.text, w.start, w.end, name) for w, name in zip(words, names, strict=True)]


def _attributed(
    whole: Clip, answer: Answer, find: Callable[[], Voices]
) -> tuple[Conversation, list[str]]:
    """A transcript's names stand. Where it has none, or one, the sound tells who else is there."""
    named, sound = {word.speaker for word in whole.words} - {None}, whole.sound
    timed = bool(whole.words) and whole.words[0].start is not None
    if len(named) > 1 or not timed or not (sound or answer.rttm):
        return Conversation(whole), []
    voices = find()
    if len(voices.everyone) < 2:
        return Conversation(whole), []
    numbers = voice_numbers(whole.words, voices)
    counts = Counter(numbers)
    main = max(voices.speakers, key=lambda voice: counts[voice.number]).number
    least = 1 if whole.transcribed else min(FEWEST_WORDS, LEAST_SHARE * len(numbers))
    names: dict[int, str | None] = {
        voice.number: voice.name or f"Speaker {voice.number}"
        for voice in voices.speakers
        if counts[voice.number] >= least
    }
    if named or not names or (len(names) == 1 and not whole.transcribed):
        names = {main: next(iter(named), None) or names.get(main) or f"Speaker {main}"}
        words = whole.words if named else _spoken_by(whole.words, [names[main]] * len(numbers))
    else:
        words = _spoken_by(whole.words, [names.get(number) for number in numbers])
    talk: dict[str | None, list[Span]] = {None: []}
    for voice in voices.everyone:
        talk.setdefault(names.get(voice.number), []).extend(voice.spans)
    notes = []
    if unnamed := sorted(talk[None]):
        notes.append(
            f"{seconds_in(unnamed):.1f} s of someone else's voice was left out, "
            f"first at {unnamed[0][0]:.1f} s"
        )
    return Conversation(replace(whole, words=words), talk), notes


def _voices(sound: Sound | None, answer: Answer) -> Voices:
    if answer.rttm:
        return read_rttm(answer.rttm, answer.media, answer.speakers)
    if sound is None or not sound.voice.has_speech:
        return Voices()
    from demur.signals.speakers import find_voices

    return find_voices(sound.recording, sound.voice.detected, answer.speakers, runtime().threads)


def _can_be_seen(answer: Answer, clip: Clip) -> bool:
    return bool(answer.crops or (clip.sound.recording.beside_video if clip.sound else answer.media))


def _looking(clip: Clip, answer: Answer, vision_encoder: str | None) -> Looking:
    """Gives the first face in the picture, the second and so on, each followed only once."""
    from demur.signals.face.embeddings import look

    duration = clip.sound.recording.duration if clip.sound else None
    video = answer.media if not clip.sound or clip.sound.recording.beside_video else None

    @kept
    def nth(index: int) -> Sight:
        passed = [nth(earlier).face for earlier in range(index)]
        return look(video, answer.crops, vision_encoder, duration, [f for f in passed if f])

    return nth


def _with_own_face(clip: Clip, look: Looking) -> Clip:
    from demur.signals.face.speaking import face_that_speaks

    sight = face_that_speaks(clip, look)
    if sight is not None:
        return replace(clip, sight=sight)
    note = "which face is this speaker's cannot be told, so face cues are left out"
    return replace(clip, warnings=[*clip.warnings, note])
