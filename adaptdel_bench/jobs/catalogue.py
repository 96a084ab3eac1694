"""Finding attacks by name, without importing them or TextAttack."""

import ast
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.metadata import entry_points, version
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.hashing import content_hash
from adaptdel_bench.results.records import Stored

ENTRY_POINT_GROUP = "adaptdel_bench.attacks"
_OUR_ATTACKS = "adaptdel_attacks"
TRANSFER = "transfer"
STOCK_PREFIX = "textattack:"
STOCK_RECIPES = (
    *("a2t", "alzantot", "bad-characters", "bae", "bert-attack", "checklist", "clare", "deepwordbug"),
    *("faster-alzantot", "hotflip", "iga", "input-reduction", "kuleshov", "leap", "morpheus", "pruthi"),
    *("pso", "pwws", "seq2sick", "textbugger", "textfooler"),
)


class AttackRef(Stored):
    name: str
    kind: Literal["module", "file", "stock", "transfer"]
    # An entry point, a path, a stock recipe's name, or the row whose adversarial texts are replayed.
    target: str

    def source_hash(self) -> str:
        """Changes with the attack's code, so that a changed attack never reuses old results."""
        if self.kind == "file":
            found: dict[str, str] = {}
            for name in _imports(Path(self.target), package=""):
                if name.partition(".")[0] == _OUR_ATTACKS:
                    _sources(name, found)
            return content_hash(_syntax(Path(self.target)), sorted(found.items()))
        if self.kind == "module":
            return content_hash(self.target, sorted(_sources(self.target.partition(":")[0], {}).items()))
        return content_hash(self.target, version("textattack"))


def find_attack(spelling: str, folder: Path = Path()) -> AttackRef:
    """An installed attack, a stock recipe, `transfer`, or a file, whose path is relative to `folder`."""
    if spelling.endswith(".py"):
        path = folder / spelling
        if not path.is_file():
            raise InputError(f"There is no attack file {path}. Check the path.")
        return AttackRef(name=path.stem, kind="file", target=str(path.resolve()))
    if spelling.partition(":")[0] == TRANSFER:
        return AttackRef(name=spelling, kind="transfer", target=spelling.partition(":")[2] or "none")
    installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    name = spelling if spelling in installed else spelling.lower()
    if name in installed:
        return AttackRef(name=name, kind="module", target=installed[name])
    if name.removeprefix(STOCK_PREFIX) in STOCK_RECIPES:
        return AttackRef(name=name, kind="stock", target=name.removeprefix(STOCK_PREFIX))
    stock = [STOCK_PREFIX + recipe if recipe in installed else recipe for recipe in STOCK_RECIPES]
    raise unknown("attack", spelling, [*sorted(installed), TRANSFER, "FILE.py", *stock])


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), str(path))
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}.") from error


def _syntax(path: Path) -> str:
    """The code without its layout and comments."""
    return ast.unparse(_parse(path))


def _sources(module: str, found: dict[str, str]) -> dict[str, str]:
    """The code of `module` and of all that it imports from its own package."""
    path = _locate(module)
    if path is None or module in found:
        return found
    found[module] = _syntax(path)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    for name in _imports(path, package):
        if name.partition(".")[0] == module.partition(".")[0]:
            _sources(name, found)
    return found


def _imports(path: Path, package: str) -> Iterator[str]:
    """The full name of everything that the file imports, whether it is a module or not."""
    for node in ast.walk(_parse(path)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            anchor = package.rsplit(".", node.level - 1)[0] if node.level else ""
            parent = ".".join(filter(None, [anchor, node.module]))
            yield from (parent, *(f"{parent}.{alias.name}" for alias in node.names))


def _locate(module: str) -> Path | None:
    # `find_spec` on a dotted name would import the parent package.
    top, *rest = module.split(".")
    spec = find_spec(top)
    for part in rest:
        places = spec.submodule_search_locations if spec else None
        spec = PathFinder.find_spec(part, list(places)) if places else None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None
