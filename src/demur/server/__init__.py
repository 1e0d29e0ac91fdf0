"""`demur serve`: the HTTP API, live analysis, review, and the app that uses them."""
