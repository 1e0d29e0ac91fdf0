"""The language channel: tokens, sentences, embeddings and the cues that can be read."""
