"""Write the bundled sample: invented words in Piper's en_US-ljspeech-medium voice."""

from pathlib import Path

import numpy as np

from voices import silence, speak, write_sound

# Each phrase, and the silence before it.
SCRIPT = [
    (1.2, "I walk to work on most days."),
    (0.9, "Um, I know I should give up the late snacks,"),
    (0.8, "but I keep putting it off."),
    (0.3, "Maybe next month, I guess."),
]

if __name__ == "__main__":
    parts = [part for wait, text in SCRIPT for part in (silence(wait), speak(text))]
    target = Path(__file__).parents[1] / "src/demur/data/synthetic-sample.flac"
    write_sound(target, np.concatenate([*parts, silence(0.4)]), "flac")
