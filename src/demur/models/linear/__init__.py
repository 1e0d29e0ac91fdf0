"""The default model: small linear layers over word vectors, which need only NumPy."""
