"""`liac learn`: finds detector settings from a clip and an object count."""

from typing import Annotated

import typer

from pipeline.errors import UserError
lazy from pipeline.config.loader import load_config
lazy from pipeline.learning import learn_config

MAX_OBJECT_COUNT = 10_000


def run_command(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A file, directory, URL or device.")],
    object_count: Annotated[float, typer.Option(metavar="N", help="Mean number of moving objects in a frame.")],
    min_area: Annotated[
        int | None, typer.Option(metavar="A", help="Smallest silhouette in pixels. Default: 0.05% of the frame.")
    ] = None,
    max_area: Annotated[int | None, typer.Option(metavar="A", help="Largest silhouette in pixels.")] = None,
    frame_count: Annotated[
        int, typer.Option(metavar="N", min=3, max=10_000, help="Learn from at most the first N frames.")
    ] = 1000,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Fix a key, such as detector.model.")
    ] = None,
) -> None:
    """Learn the detector's parameters from a clip, and print them as a config."""
    if not 0 < object_count <= MAX_OBJECT_COUNT:
        raise UserError(f"--object-count must be above 0 and at most {MAX_OBJECT_COUNT}; got {object_count:g}")
    areas = {"min_area": min_area, "max_area": max_area}
    area_overrides = [f"detector.{key}={value}" for key, value in areas.items() if value is not None]
    cameras = load_config(None, sources=[source], overrides=[*(overrides or ()), *area_overrides]).cameras
    print(learn_config(cameras[0], object_count, frame_count), end="")
