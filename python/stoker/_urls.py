"""Keeps the secrets of URLs out of what Python prints."""

import re

# The second form has a "/" or a "?" in its password, so that what would be the port is no number.
_USER = r"""[^/?'"]*@|[^/?'":[]*:(?!\d+[/?])[^'"@]*@"""
_URL = re.compile(rf"""(https?://)(?:{_USER})?([^?'"]*)[^'"]*""")
_BUCKET_KEYS = re.compile(rf"(s3://|gs://)(?:{_USER})")


def without_secrets(text: str) -> str:
    """A `repr`, less the user, the password and the query of each URL in it."""
    return _BUCKET_KEYS.sub(r"\1", _URL.sub(r"\1\2", text))
