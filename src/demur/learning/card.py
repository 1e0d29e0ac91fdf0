"""The model card that `demur train` writes beside a model."""

from demur import __version__
from demur.models.base import ModelConfig


def write_card(config: ModelConfig, data_name: str) -> str:
    recipe, seen = config.recipe, config.training
    facts = {
        "recipe": recipe.name,
        "data": f"{data_name} ({', '.join(seen.splits)})",
        "started from": seen.started_from or "nothing",
        "training answers": seen.answers,
        "validation answers": len(seen.tuned_on),
        "channels": ", ".join(config.channels),
        "languages": ", ".join(config.languages),
        "threshold": f"{config.threshold:.2f}",
        "reasoner": f"{recipe.reasoner}, weight {config.fusion.weight}"
        if config.fusion
        else "none",
        "transcriber": recipe.transcriber,
        "own features": ", ".join(config.own_features) or "none",
        "own code": ", ".join(recipe.imports) or "none",
    } | recipe.encoders
    rows = "\n".join(f"| {name} | `{value}` |" for name, value in facts.items())
    return f"""# {config.name}

A model of ambivalence and hesitancy in recorded answers, trained with Demur {__version__}.
`config.json` holds the whole recipe.

| | |
|---|---|
{rows}

It has not been scored yet: run `demur evaluate DATA --model FOLDER` on participants that it has
not seen, and compare it with the shortcut baselines in that report.

The terms of the training data carry over to the model. One trained on BAH is for research use
only. One started from the bundled model is too, and is non-commercial and share-alike
(CC BY-NC-SA 3.0), as that model's card explains.
It supports research and conversation. It is not a lie detector, a diagnosis or a tool for
screening people.
"""
