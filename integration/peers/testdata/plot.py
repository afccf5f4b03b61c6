"""Draw plots of bars into a folder: plot.py FOLDER JSON. A file's extension chooses its format."""

import json
import sys
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.patches import Patch

# The background is transparent, and these all stand out from both white and near black.
INK = "#7a828c"
COLOURS = {
    "Lakeward": "#1f7fe0",
    "Lakeward, table paused": "#6fb4f2",
    "DuckDB": "#2fa37a",
    "Kafka + Spark": "#e07020",
    "Kafka + Spark, asynchronous progress": "#b06fc4",
    "Kafka, syncing": "#e07020",
    "Kafka, not syncing": "#b06fc4",
}
GROUP_GAP = 0.7

matplotlib.rcParams.update(
    {
        "font.size": 11,
        "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
        "text.color": INK,
        "ytick.color": INK,
        "axes.edgecolor": INK,
        "svg.fonttype": "none",
        # The same results give the same file.
        "svg.hashsalt": "lakeward",
    }
)


def draw_panel(axes, panel):
    place, ticks = 0, []
    for group in panel["Groups"]:
        ticks.append(place + (len(group["Bars"]) - 1) / 2)
        for bar in group["Bars"]:
            axes.barh(place, bar["Median"], height=0.85, color=COLOURS[bar["Contender"]])
            axes.plot([bar["Low"], bar["High"]], [place, place], color=INK, linewidth=1.2)
            axes.annotate(bar["Label"], (bar["High"], place), xytext=(5, 0), textcoords="offset points", va="center")
            place += 1
        place += GROUP_GAP
    axes.set_yticks(ticks, [group["Label"] for group in panel["Groups"]])
    axes.set_title(panel["Title"], loc="left", fontsize=11, fontweight="bold")
    axes.set_xlim(0, 1.2 * max(bar["High"] for group in panel["Groups"] for bar in group["Bars"]))
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.invert_yaxis()


def draw(folder, plot):
    panels = plot["Panels"]
    bars = [[bar for group in panel["Groups"] for bar in group["Bars"]] for panel in panels]
    figure = Figure(figsize=(9, 1.4 + 0.3 * max(map(len, bars))), layout="constrained")
    for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        draw_panel(axes, panel)
    figure.suptitle(plot["Title"], fontsize=13, fontweight="bold")
    contenders = dict.fromkeys(bar["Contender"] for panel in bars for bar in panel)
    keys = [Patch(color=COLOURS[name], label=name) for name in contenders]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.savefig(Path(folder, plot["File"]), transparent=True, metadata={"Date": None, "Creator": None})


for each in json.loads(sys.argv[2]):
    draw(sys.argv[1], each)
