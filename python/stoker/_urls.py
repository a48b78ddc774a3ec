"""Keeps the secrets of URLs out of what Python prints."""

import re

_URL = re.compile(r"""(https?://)(?:[^/?'"]*@)?([^?'"]*)[^'"]*""")


def without_secrets(text: str) -> str:
    """A `repr`, less the user, the password and the query of each URL in it."""
    return _URL.sub(r"\1\2", text)
