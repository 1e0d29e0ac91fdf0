"""Files in, `Answer` out: media, transcripts, manifests and the BAH layout."""
