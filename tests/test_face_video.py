"""The face channel on real clips, and on copies changed in known ways."""

import math
import os
import shutil
import subprocess
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

from demur.errors import InputError, ModelError
from demur.inputs.video import Pace, open_video
from demur.signals.face import face_cues, face_models, measure_face
from demur.signals.face.detection import networks
from demur.signals.face.following import Follower
from demur.signals.face.models import DETECTOR, IRIS, MESH
from demur.signals.face.runtime import Network

READER, OTHER = "video/wh_weekly_dim.mp4", "video/hdtf_hill.mp4"
ANIMATED, STILL = "video/hdtf_markey.mp4", "edge/webcam_face_no_speech.mp4"
FAST = ("-c:v", "libx264", "-preset", "ultrafast", "-crf", "16", "-pix_fmt", "yuv420p")
measured = cache(measure_face)


@pytest.fixture(scope="module")
def models():
    try:
        face_models()
    except ModelError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def data(models):
    folder = os.environ.get("DEMUR_TEST_DATA")
    if not folder or not (Path(folder) / READER).is_file():
        pytest.skip("DEMUR_TEST_DATA does not name a folder with the real clips")
    return Path(folder)


@pytest.fixture
def ffmpeg(tmp_path):
    if not shutil.which("ffmpeg"):
        pytest.skip("ffmpeg is not installed")

    def run(*arguments, name="made.mkv"):
        command = ["ffmpeg", "-v", "error", "-y", *map(str, arguments), str(tmp_path / name)]
        subprocess.run(command, check=True)
        return tmp_path / name

    return run


@pytest.fixture
def filtered(data, ffmpeg):
    """The face in the reader's clip after a filter graph, in which [1:v] is someone else."""

    def run(graph, **options):
        inputs = ("-i", data / READER, "-i", data / OTHER, "-filter_complex", graph)
        made = ffmpeg(*inputs, "-an", "-t", 4.4, "-fps_mode", "vfr", *FAST)
        return measure_face(made, **options)

    return run


def difference(face, reference, track, sign=1):
    expected = np.interp(face.times, reference.times, reference.tracks[track])
    return np.nanmedian(np.abs(face.tracks[track] - sign * expected))


def found(face):
    return [(cue.kind, cue.start, cue.end) for cue in face_cues(face)]


def about(kind, start, end, within=0.25):
    return kind, pytest.approx(start, abs=within), pytest.approx(end, abs=within)


def same_tracks(face, other):
    return np.array_equal(face.times, other.times) and np.array_equal(
        list(face.tracks.values()), list(other.tracks.values()), equal_nan=True
    )


@pytest.mark.parametrize(
    "clip",
    [
        *(READER, OTHER, STILL, "video/wh_weekly_mp3audio.mp4"),
        *("video/grid_lwbsza.mpg", "video/grid_swiz3n.mpg", "edge/iphone_selfie_rotated.mov"),
    ],
)
def test_a_talking_head_is_followed_upright_and_gives_no_cues(data, clip):
    face = measured(data / clip)
    assert (face.coverage, face.lost, found(face)) == (1, [], [])
    assert abs(np.median(face.roll)) < 10


@pytest.mark.parametrize(("name", "size"), [(DETECTOR, 128), (MESH, 192), (IRIS, 64)])
def test_translated_networks_agree_with_opencvs_reader(models, name, size):
    image = np.random.default_rng(0).integers(0, 256, (size, size, 3), np.uint8)
    reference = cv2.dnn.readNetFromTFLite(str(face_models() / name))
    reference.setInput(cv2.dnn.blobFromImage(image, 1 / 255))
    expected = reference.forward(reference.getUnconnectedOutLayersNames())
    for ours, theirs in zip(Network(face_models() / name)(image), expected, strict=True):
        np.testing.assert_allclose(ours.ravel(), theirs.ravel(), atol=2e-3, rtol=1e-4)


def test_real_raised_brows_and_a_real_smile(data):
    assert found(measured(data / ANIMATED)) == [about("brow_raise", 0.6, 2)]
    behind_a_sign = measured(data / "edge/webcam_dark_silent.mov")
    assert behind_a_sign.lost == [pytest.approx((1.7, 5.3), abs=0.2)]
    assert found(behind_a_sign) == [about("smile", 5.7, 7.3)]


@pytest.mark.parametrize("clip", ["mediarecorder_chrome57.webm", "nasa_multistream.mp4"])
def test_video_without_a_face(data, clip):
    crops = []
    face = measure_face(data / "edge" / clip, lambda *crop: crops.append(crop))
    assert (face.coverage, face.lost, found(face), crops) == (0, [(0, face.duration)], [], [])
    assert face.duration > 7
    assert np.isnan(list(face.tracks.values())).all()


def test_sound_alone_and_cover_art_are_not_video(ffmpeg):
    sound = ("-f", "lavfi", "-i", "sine=d=1")
    cover = ("-i", ffmpeg("-f", "lavfi", "-i", "testsrc", "-frames:v", 1, name="cover.png"))
    attach = ("-map", "0", "-map", "1", "-c:v", "copy", "-disposition:v", "attached_pic")
    assert measure_face(ffmpeg(*sound, name="plain.wav")) is None
    assert measure_face(ffmpeg(*sound, *cover, *attach, name="album.flac")) is None


def test_a_file_that_is_not_media(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"%PDF-1.7")
    with pytest.raises(InputError, match="not a readable"):
        measure_face(tmp_path / "a.mp4")


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_pictures_are_turned_as_ffmpeg_turns_them(ffmpeg, tmp_path, degrees, mirrored):
    path = tmp_path / "flagged.mp4"
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", 25, width=96, height=64)
        stream.set_display_rotation(degrees, hflip=mirrored)
        image = np.zeros((64, 96, 3), np.uint8)
        image[:32, :48] = 255
        container.mux(stream.encode(av.VideoFrame.from_ndarray(image)) + stream.encode())
    expected = cv2.imread(str(ffmpeg("-i", path, name="shown.png")))
    with open_video(path) as pictures:
        assert cv2.absdiff(next(pictures).rgb(), expected).mean() < 3


@pytest.mark.parametrize("threads", [1, 2])
def test_sparing_the_decoder_changes_no_picture_that_is_taken(ffmpeg, threads):
    path = ffmpeg("-f", "lavfi", "-i", "testsrc=d=3:r=30", "-c:v", "libx264", "-bf", 3)

    def taken(paces):
        pace = Pace(10)
        with open_video(path, paces, threads) as pictures:
            decoded = list(pictures)
            return len(decoded), [(p.time, p.rgb().tobytes()) for p in decoded if pace.take(p.time)]

    (every, plain), (fewer, spared) = taken([]), taken([Pace(10)])
    assert fewer < every == 90
    assert spared == plain


def test_a_mirror_reverses_yaw_and_roll_only(data, filtered):
    face, plain = filtered("[0:v]hflip"), measured(data / READER)
    for track, sign in (("yaw", -1), ("roll", -1), ("pitch", 1)):
        assert difference(face, plain, track, sign) < 3
    assert difference(face, plain, "gaze_x", -1) < 0.02
    assert found(face) == []


def test_squeezed_pixels_are_made_square(data, filtered):
    assert difference(filtered("[0:v]scale=640:720,setsar=2"), measured(data / READER), "size") < 4


def test_a_planted_roll_is_a_tilt_of_that_size(data, filtered):
    face = filtered("[0:v]rotate='between(t,2,3.2)*20*PI/180'")
    added = face.roll - measured(data / READER).roll[: len(face.roll)]
    assert added[(face.times > 2.1) & (face.times < 3.1)] == pytest.approx(20, abs=2)
    assert found(face) == [about("head_tilt", 2, 3.2)]


def test_a_shaking_camera_is_not_a_shaking_head(data, filtered):
    face = filtered("[0:v]crop=1120:680:'80+60*sin(4*PI*t)':'20+20*sin(5*PI*t)'")
    moved = measured(data / READER).x[: len(face.x)] - face.x
    assert moved == pytest.approx(80 + 60 * np.sin(4 * np.pi * face.times), abs=6)
    assert (face.coverage, found(face)) == (1, [])


def test_a_black_out_is_masked_to_the_frame(filtered):
    times = []
    face = filtered(
        "[0:v]scale=640:-2,drawbox=c=black:t=fill:enable='between(t,1.02,3)'",
        on_crop=lambda time, _: times.append(time),
        crop_rate=math.inf,
    )
    assert face.lost == [pytest.approx((1, 3), abs=0.11)]
    assert face.coverage == pytest.approx(2.4 / 4.4, abs=0.04)
    assert not [time for time in times if 1.02 < time < 3]
    assert len(times) == pytest.approx(2.4 * 30, abs=3)
    assert found(face) == []


def test_a_larger_second_face_is_not_taken_even_while_the_first_is_hidden(filtered):
    face = filtered(
        "[0:v]scale=640:-2,drawbox=c=black:t=fill:enable='between(t,2,3)',pad=1000:360[first];"
        "[1:v]scale=360:360[second];[first][second]overlay=640:enable='gt(t,1)'"
    )
    assert np.nanmax(face.x) < 640
    assert face.lost == [pytest.approx((2, 3), abs=0.15)]


def test_of_two_faces_the_larger_is_followed(filtered):
    face = filtered("[0:v]scale=640:-2,pad=1152:512[first];[first][1:v]overlay=640")
    assert face.coverage == 1
    assert face.x.min() > 640


def test_a_face_that_comes_back_elsewhere_is_recognised(filtered):
    face = filtered(
        "[0:v]scale=640:-2,pad=1200:360:300,crop=900:360:'300*lt(t,2)':0,"
        "drawbox=c=black:t=fill:enable='between(t,1.8,2.2)'"
    )
    assert face.coverage > 0.8
    assert face.x[-1] - face.x[0] == pytest.approx(300, abs=30)


@pytest.mark.parametrize("graph", ["scale=-2:144", "scale=-2:180,pad=1280:720:900:100"])
def test_a_tiny_face_is_followed_without_false_cues(filtered, graph):
    face = filtered(f"[0:v]{graph}")
    assert (face.coverage, found(face)) == (1, [])


def test_variable_frame_rate_keeps_real_times(data, filtered):
    face = filtered("[0:v]select='lt(t,2)+not(mod(n,5))'")
    assert np.diff(face.times[face.times > 2.1]) == pytest.approx(5 / 29.97, abs=0.002)
    assert difference(face, measured(data / READER), "pitch") < 1.5
    assert (face.coverage, found(face)) == (1, [])


def test_a_dropout_in_the_video_is_lost(filtered):
    assert filtered("[0:v]select='not(between(t,1,3))'").lost == [pytest.approx((1, 3), abs=0.1)]


@pytest.mark.parametrize("name", ["late.mkv", "late.ts"])
def test_late_video_is_on_the_containers_clock(data, ffmpeg, name):
    inputs = ("-i", data / READER, "-itsoffset", 1.5, "-i", data / READER)
    face = measure_face(ffmpeg(*inputs, "-map", "0:a", "-map", "1:v", "-c", "copy", name=name))
    assert face.lost == [pytest.approx((0, 1.5), abs=0.1)]
    assert face.duration == pytest.approx(1.5 + measured(data / READER).duration, abs=0.1)


def test_an_interrupted_upload_is_measured_as_far_as_it_goes(data, ffmpeg):
    path = ffmpeg("-i", data / READER, "-c", "copy", "-movflags", "+faststart", name="half.mp4")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    face = measure_face(path)
    assert 1 < face.duration < 3
    assert face.coverage > 0.9


@pytest.mark.parametrize(("rate", "count"), [(2, 9), (3, 14), (math.inf, 134)])
def test_crops_come_at_the_rate_and_leave_the_tracks_alone(data, rate, count):
    crops = []
    face = measure_face(data / READER, lambda time, crop: crops.append(crop), rate)
    assert same_tracks(face, measured(data / READER))
    assert (np.shape(crops), crops[0].dtype) == ((count, 256, 256, 3), np.uint8)
    red, _, blue = crops[-1][96:160, 96:160].mean(axis=(0, 1))
    assert red > blue
    left_eye, right_eye = Follower(networks()).follow(crops[-1], 0)[[33, 263], :2]
    assert left_eye[1] == pytest.approx(right_eye[1], abs=4)
    assert left_eye[0] + right_eye[0] == pytest.approx(256, abs=25)


def test_answers_on_threads_get_the_same_tracks(data):
    paths = [data / READER, data / "video/grid_swiz3n.mpg"] * 2
    with ThreadPoolExecutor(4) as pool:
        faces = list(pool.map(lambda path: measure_face(path, threads=2), paths))
    assert all(map(same_tracks, faces, map(measured, paths), strict=True))


def test_no_picture_is_kept(data, ffmpeg):
    def peak(seconds):
        clip = data / "video/grid_swiz3n.mpg"
        path = ffmpeg("-stream_loop", -1, "-i", clip, "-an", "-t", seconds, *FAST)
        tracemalloc.start()
        try:
            measure_face(path, lambda *_: None)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    networks()
    assert peak(20) - peak(2) < 200_000


@cache
def pictures_of(path):
    with open_video(path) as pictures:
        return [cv2.resize(one.rgb(), None, fx=0.5, fy=0.5) for one in pictures]


@pytest.fixture
def planted(tmp_path):
    """The cues in a still video that shows `event`, ten pictures a second, from 3 s on."""

    def run(still, event):
        height, width = still.shape[:2]
        with av.open(str(tmp_path / "planted.nut"), "w") as container:
            stream = container.add_stream("rawvideo", 10, width=width, height=height)
            for image in [still] * 30 + event + [still] * 10:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        return found(measure_face(tmp_path / "planted.nut"))

    return run


@pytest.mark.parametrize(
    ("kind", "clip", "order"),
    [
        ("head_shake", ANIMATED, [62, 65, 62, 58] * 3),
        ("head_nod", READER, [27, 31, 27, 23] * 3),
    ],
)
def test_a_real_turn_played_to_and_fro(data, planted, kind, clip, order):
    pictures = pictures_of(data / clip)
    cues = planted(pictures[order[-1]], [pictures[index] for index in order])
    assert cues == [about(kind, 3, 4.1)]


def test_a_real_blink_is_a_cue_only_when_held(data, planted):
    open_eyes, shut = (pictures_of(data / READER)[index] for index in (86, 80))
    assert planted(open_eyes, [shut] * 10) == [about("eye_closure", 3, 4)]
    assert planted(open_eyes, [shut, shut, open_eyes, open_eyes] * 3) == []


def pulled(image, mesh, pulls, reach):
    """The picture with mesh points moved by (x, y), all in distances between the eyes' corners."""
    size = math.dist(mesh[33], mesh[263])
    grid = np.indices(image.shape[:2])[::-1].transpose(1, 2, 0)
    moves = size * np.array(list(pulls.values()))
    targets = np.array([mesh[list(points)].mean(axis=0) for points in pulls]) + moves

    def nearness(places):
        return np.exp(-np.square((places[..., None, :] - targets) / (reach * size)).sum(axis=-1))

    shift = nearness(grid) @ np.linalg.solve(nearness(targets), moves)
    return cv2.remap(image, (grid - shift).astype(np.float32), None, cv2.INTER_LINEAR)


FIXED_CORNERS = {(point,): (0, 0) for point in (33, 133, 362, 263)}
UPPER_LIP, LOWER_LIP = (39, 37, 267, 269), (181, 84, 314, 405)
EXPRESSIONS = {
    "gaze_away": ({(159, 145): (0.07, 0), (386, 374): (0.07, 0), **FIXED_CORNERS}, 0.13),
    "brow_raise": ({(point,): (0, -0.08) for point in (70, 105, 107, 336, 334, 300)}, 0.14),
    "frown": (
        {(107,): (0.04, 0.05), (336,): (-0.04, 0.05), (105,): (0, 0.03), (334,): (0, 0.03)},
        0.14,
    ),
    "smile": ({(61,): (-0.08, -0.05), (291,): (0.08, -0.05)}, 0.18),
    "lip_press": (
        {(point,): (0, 0.04) for point in UPPER_LIP}
        | {(point,): (0, -0.06) for point in LOWER_LIP},
        0.12,
    ),
}


@pytest.mark.parametrize("kind", EXPRESSIONS)
def test_an_expression_drawn_on_a_real_face(data, planted, kind):
    with open_video(data / STILL) as pictures:
        still = cv2.resize(next(pictures).rgb(), (960, 540), interpolation=cv2.INTER_AREA)
    mesh = Follower(networks()).follow(still, 0)[:, :2]
    assert planted(still, [pulled(still, mesh, *EXPRESSIONS[kind])] * 10) == [about(kind, 3, 4)]
