"""The rated corpus that the bundled model learns from. corpus/README.md describes its files."""
