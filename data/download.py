"""Downloads of the official files: checked against their SHA-256, and kept in the user's cache folder."""

import sys
from pathlib import Path

from data.errors import InputError

TIMEOUT = 30.0  # seconds of silence from the server


def cache_folder() -> Path:
    import pooch  # here, because most commands download nothing

    return pooch.os_cache("attention-by-hand")


def fetch(url: str, sha256: str, usage: str, megabytes: int | None = None, name: str | None = None) -> Path:
    """The cached copy of `url`. `usage`, such as "--sst ZIP", tells the user how to pass a copy of their own.

    A large file has its size in `megabytes`, which is printed before the download starts.
    """
    import pooch

    cache, name = cache_folder(), name or url.rpartition("/")[2]
    if megabytes and not (cache / name).exists():
        print(f"{name} is a download of {megabytes:,} MB. If you have a copy, stop and use {usage}.", file=sys.stderr)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT, progressbar=sys.stderr.isatty())
    try:
        # pooch writes under a temporary name, and renames the file only once its sum is right.
        return Path(pooch.retrieve(url, f"sha256:{sha256}", fname=name, path=cache, downloader=downloader))
    except OSError as error:  # the network's errors are OSErrors too, with no strerror and a page of detail
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the server answered {status}" if status else "the connection failed, broke off or stalled"
        if error.strerror or type(error) is PermissionError:
            cause = f"cannot write to {cache}: {error.strerror or 'Permission denied'}"
    except ValueError:
        cause = "what arrived has the wrong checksum"
    raise InputError(f"could not download {name} ({cause}); fetch {url} by hand and pass it with {usage}")
