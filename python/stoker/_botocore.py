"""Lets workers use botocore's chain of credentials, which knows roles, single sign-on and EC2.

Run as a program, this prints credentials as AWS's `credential_process` does. A worker runs it only
for an s3:// URL, and only if the variables and the profile give no keys.
"""

from __future__ import annotations

import importlib.util
import json
import os
import shlex
import sys
from typing import Any

_VARIABLE = "STOKER_AWS_BOTOCORE"


def _command() -> str | None:
    if not sys.executable:
        return None
    if "botocore" not in sys.modules and importlib.util.find_spec("botocore") is None:
        return None
    return shlex.join([sys.executable, os.path.abspath(__file__)])


def offer_in_this_process() -> None:
    """For code that reads without workers."""
    if command := _command():
        os.environ[_VARIABLE] = command


def with_credential_process(options: dict[str, Any]) -> dict[str, Any]:
    """A loader's options, with the variable that names this program if botocore is installed."""
    if options.get("workers") == 0:
        offer_in_this_process()
    if "daemon" in options or not (command := _command()):
        return options
    given = options.get("worker_environment") or ()
    return options | {"worker_environment": [f"{_VARIABLE}={command}", *given]}


def _print_credentials() -> None:
    session = importlib.import_module("botocore.session").get_session()
    printed: dict[str, object] = {"Version": 1}
    if (credentials := session.get_credentials()) is not None:
        frozen = credentials.get_frozen_credentials()
        printed |= {"AccessKeyId": frozen.access_key, "SecretAccessKey": frozen.secret_key}
        printed["SessionToken"] = frozen.token
        # Without it they are renewed once a server refuses them.
        if expiry := getattr(credentials, "_expiry_time", None):
            printed["Expiration"] = expiry.isoformat()
    print(json.dumps(printed))


if __name__ == "__main__":
    _print_credentials()
