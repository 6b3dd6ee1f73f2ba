"""Fetching a file, or saying how to get it by hand."""

import zipfile
from pathlib import Path


def download(url: str, path: Path, sha256: str | None = None) -> Path:
    """Save `url` as `path`, with a progress bar. `path` appears only when it is whole."""
    import pooch

    def fetch(url: str, partial: str, _: object, check_only: bool = False) -> None:
        pooch.HTTPDownloader(progressbar=True, timeout=(5, 60))(url, partial, None)
        if path.suffix == ".zip" and not zipfile.is_zipfile(partial):
            raise ValueError("the server's answer is not a zip archive")

    try:
        pooch.retrieve(url, sha256, path.name, path.parent, downloader=fetch)
    except (OSError, ValueError) as error:
        raise FileNotFoundError(
            f"Could not download {path.name}. Get it from {url} and save it as {path}, or pass its path as `source`. "
            f"The cause: {error}"
        ) from None
    return path
