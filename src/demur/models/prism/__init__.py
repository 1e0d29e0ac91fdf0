"""PRISM-AH's streaming conflict network (Chary et al., arXiv 2607.25961)."""
