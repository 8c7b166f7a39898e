"""A table from an http(s) URL."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from testonce.base.errors import UserError
from testonce.base.progress import Progress

TIMEOUT = 20.0  # seconds without a byte
PAUSES = (0.5, 2.0)  # seconds before the second and the third try


@contextmanager
def local_copy(url: str, beside: Path) -> Iterator[Path]:
    """A temporary copy under the URL's file name, which tells its format. A path is itself."""
    if not url.lower().startswith(("http://", "https://")):
        yield Path(url)
        return
    from tempfile import TemporaryDirectory

    import requests

    beside.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=beside, suffix=".partial") as folder:
        path = Path(folder, PurePosixPath(urlsplit(url).path).name.strip(".") or "table.csv")
        for pause in (*PAUSES, None):
            try:
                _download(url, path)
                break
            except requests.RequestException as error:
                status = None if error.response is None else error.response.status_code
                if pause is None or (status and status < 500 and status != 429):
                    cause = f"the server answered {status}" if status else type(error).__name__
                    raise UserError(
                        f"{url} could not be downloaded: {cause}.",
                        "check the address and the connection, or point data.source at a file.",
                    ) from error
                time.sleep(pause)
        yield path


def _download(url: str, path: Path) -> None:
    import requests

    progress = Progress("fetch")
    with requests.get(url, stream=True, timeout=TIMEOUT) as response, path.open("wb") as file:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise UserError(f"{url} is a web page, not a table.", "use the link to the raw file.")
        for chunk in response.iter_content(1 << 20):
            file.write(chunk)
            progress.show(f"{file.tell() / 1e6:,.0f} MB downloaded")
