"""The packaged settings files. They name no data: the user gives that."""

from pathlib import Path

from ...core.errors import InputError

RECIPE_FOLDER = Path(__file__).parent


def recipe_names() -> list[str]:
    return sorted(path.stem for path in RECIPE_FOLDER.glob("*.json"))


def find_settings(name: str) -> Path:
    """A user's own file comes first. A folder, such as a run named after its recipe, does not count."""
    if Path(name).exists() and not Path(name).is_dir():
        return Path(name)
    if name.lower() in recipe_names():
        return RECIPE_FOLDER / f"{name.lower()}.json"
    raise InputError(f"{name} is neither a file of settings nor a recipe. The recipes are {', '.join(recipe_names())}.")
