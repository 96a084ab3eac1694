import pytest

from adaptdel_bench.leaderboard import build_leaderboard
from adaptdel_bench.results.rows import load_rows
from adaptdel_bench.smoothing.edits import Edit

from .factory import ABSTAIN, ERROR, HOSTILE, MISSING, WRONG, Attack, Spec, write_run


@pytest.fixture(scope="session")
def awkward_run(tmp_path_factory):
    """Every kind of row, with hostile text wherever a user or a stranger can put it."""
    edit = Edit(
        "sub", 2, "bad", "bаd" + HOSTILE, "<b>very</b> \x1b[31m", "</script><script>hacked=1</script>"
    )
    hostile = {"outcome": "broken", "distance": 1, "edits": (edit,), "adversarial_text": "0", "queries": 7}
    failed = {"outcome": "error", "error": HOSTILE}
    attacks = [
        Attack("typos", [9, 4, "out_of_budget", 0, 6, 14], title="Typos"),
        Attack("free", [7, 3, 5, 0, 2, 30], keeps_meaning=False, title="Free"),
    ]
    specs = [
        Spec(
            HOSTILE, [0, 1, ERROR, MISSING, 0, 0], [Attack(HOSTILE, [hostile, failed, MISSING])], base=HOSTILE
        ),
        Spec("steady", [3, 2, 2, WRONG, 1, 2], attacks),
        Spec("peaked", [6, 1, 0, WRONG, ABSTAIN, 12], attacks, "adaptdel:k=13"),
        Spec("inflated", [5] * 6, [Attack("typos", [2], title="Typos")], "fixed:p=0.95"),
        Spec("gaussian", [(3900, 100)] * 3 + [(100, 3900)] * 3, attacks[:1], "gaussian:sigma=0.1"),
        Spec("only attacked", attacks=attacks[1:]),
        Spec("only certified", [1, 2], unit="char"),
    ]
    lengths = [60, 80, 100, 120, 140, 400]
    folder = tmp_path_factory.mktemp("awkward")
    return write_run(folder, specs, lengths, data=HOSTILE, labels=(HOSTILE, "fine"), rechecks=True)


@pytest.fixture(scope="session")
def awkward_board(awkward_run):
    return build_leaderboard(load_rows([awkward_run]))
