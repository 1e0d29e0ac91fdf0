"""The voice channel: level, pitch, spectra and the cues that can be heard."""
