"""A picture of a calibrated schedule."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from adaptdel_bench.defenses.calibration.search import Calibration


def plot_schedule(calibration: Calibration, path: Path) -> None:
    report = calibration.report
    lengths = np.unique(np.geomspace(5, max(report["longest"], 10), 1500).astype(np.int64))
    rates = calibration.schedule.rates_at(lengths)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = [("deletion rate ψ", rates), ("expected kept length", (1 - rates) * lengths)]
    for axes, (title, values) in zip(figure.subplots(1, 2), panels, strict=True):
        axes.plot(lengths, values, color="#1f4e79")
        for bin_ in report["bins"][1:]:
            axes.axvline(bin_["from"], color="0.7", linestyle=":", linewidth=1)
        axes.set(xscale="log", xlabel=f"text length ({report['unit']}s; dotted: bin edges)", ylabel=title)
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=150)
