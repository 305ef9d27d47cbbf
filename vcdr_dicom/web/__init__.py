"""The review page and the read-only JSON API."""
