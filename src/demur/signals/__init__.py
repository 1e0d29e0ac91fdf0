"""Measure an answer once, on one clock: speech, voice, language and encoders."""
