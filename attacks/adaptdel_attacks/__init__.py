"""The attack catalogue. Each module is a TextAttack recipe, `attack(model_wrapper)`; `parts` serves them."""

import adaptdel_bench.bridge  # noqa: F401 (imports TextAttack without letting it download)
