"""Links from a site to the pages that are published beside it."""

from dataclasses import dataclass
from urllib.parse import quote

from adaptdel_bench.errors import InputError


@dataclass(frozen=True)
class Link:
    title: str
    # Relative to the site's folder, so that it holds on disk and on any host.
    path: str

    def __post_init__(self) -> None:
        if not self.title or not self.path or self.path.startswith("/") or "://" in self.path:
            raise InputError(
                f"Cannot link {self.title!r} to {self.path!r}. Give a title and a path relative to the site, "
                "as in Sweep=sweep/index.html."
            )

    @property
    def address(self) -> str:
        """Quoted, so that no path can name a scheme or a host."""
        return quote(self.path, errors="surrogateescape")


def parse_link(spelling: str) -> Link:
    """A title may hold `=`, as in `p=0.9`."""
    title, _, path = spelling.rpartition("=")
    return Link(title.strip(), path.strip())
