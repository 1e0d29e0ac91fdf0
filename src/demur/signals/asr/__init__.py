"""Speech recognition: words from sound, and their times."""
