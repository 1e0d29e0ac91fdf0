"""Audio-text cross-attention with psycholinguistic support features (LIA-PUCPR, 2026)."""
