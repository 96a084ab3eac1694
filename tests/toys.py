"""Small classifiers whose smoothed behaviour is known exactly, and a small data set."""

import json
import random
from itertools import product

TRIGGER = "viagra"
GOOD, BAD = ["good", "great", "superb", "lovely"], ["bad", "awful", "boring", "dreadful"]
FILLER = ["film", "plot", "actor", "scene", "music", "story", "camera", "ending", "cast", "the", "was"]


def trigger_classifier(texts):
    """Spam whenever the trigger survives."""
    return [[0.0, 1.0] if TRIGGER in text.split() else [1.0, 0.0] for text in texts]


def counting_classifier(texts):
    return [[sum(w in BAD for w in t.split()) + 0.1, sum(w in GOOD for w in t.split())] for t in texts]


def exact_shares(classify, units, rate, classes=2):
    """The smoothed probabilities, by going through every subset of the units."""
    shares = [0.0] * classes
    for keep in product((False, True), repeat=len(units)):
        kept = tuple(unit for unit, stays in zip(units, keep, strict=True) if stays)
        shares[classify(kept)] += (1 - rate) ** len(kept) * rate ** (len(units) - len(kept))
    return shares


def reviews(count, seed=0, lengths=(20, 80)):
    rng, rows = random.Random(seed), []
    for number in range(count):
        own, other = (GOOD, BAD) if number % 2 else (BAD, GOOD)
        pools = rng.choices([own, other, FILLER], [0.4, 0.06, 0.54], k=rng.randint(*lengths))
        rows.append((" ".join(map(rng.choice, pools)), ["negative", "positive"][number % 2]))
    return rows


def write_reviews(folder, train=300, test=40):
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in (("train", reviews(train, 1)), ("test", reviews(test, 2))):
        lines = [json.dumps({"text": text, "label": label}) + "\n" for text, label in rows]
        (folder / f"{name}.jsonl").write_text("".join(lines))
    return folder
