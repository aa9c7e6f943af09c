"""Coordinate search over the band count, the two steps and the three thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from operator import attrgetter

from stages.detector_settings import DetectorSettings
from stages.frame import FrameGeometry
from stages.learning.clip import Clip, ClipFrame, find_changed_regions
from stages.learning.evaluation import Evaluation, evaluate_frames

type ProgressCallback = Callable[[float, Evaluation], None]

DEFAULT_MIN_AREA_FRACTION = 0.0005
EXCERPT_FRAME_COUNT = 50
EXCERPT_BUDGET, CLIP_BUDGET = 26, 11  # Passes over the excerpt, and then over the whole clip.
BISECTION_COUNT = 3
MIN_IMPROVEMENT = 1.02  # Factor by which a candidate's score must exceed the best one.
GOOD_SCORE = 0.55  # From this score on, only the nearest values of a parameter are tried.
# A candidate is abandoned if, after a fraction of the frames, it has less than this part of the best one's score there.
CHECKPOINTS = {0.15: 0.8, 0.4: 0.97}
STRICT_CHECKPOINTS = {0.1: 0.95, 0.3: 1.005}  # Once the best candidate is exact and has a good score.
MIN_CHECKPOINT_SCORE = 0.1  # Below this, the frames so far hold too few objects to compare.

# The values to try, in the order of the search. The two lower thresholds are fractions of `object_threshold`.
GRIDS: dict[str, tuple[float, ...]] = {
    "band_count": (2, 3, 4, 6, 8, 11, 16, 28),
    "discharge_step": (12, 20, 32, 64, 128, 255),
    "object_threshold": (30, 60, 90, 130, 165, 200, 230),
    "charge_threshold": (0, 0.5, 0.75, 1),
    "permanence_threshold": (0, 0.1, 0.5, 0.8),
    "recharge_step": (0, 32, 96),
}
_LOWER_THRESHOLDS = ("permanence_threshold", "charge_threshold")
# More starts for `published`. At the first, layer 3 averages over all pixels, which removes speckle; at the second,
# its low thresholds join the edges of an object without texture.
_PUBLISHED_STARTS = (
    {"band_count": 16, "permanence_threshold": 16, "charge_threshold": 0, "object_threshold": 165},
    {"band_count": 6, "permanence_threshold": 0, "charge_threshold": 100, "object_threshold": 100},
)


def _change_settings(settings: DetectorSettings, values: dict[str, int], free_names: list[str]) -> DetectorSettings:
    return replace(settings, **{name: values[name] for name in free_names if name in values})  # type: ignore[arg-type]


def _list_changes(settings: DetectorSettings, name: str, is_local: bool) -> Iterator[dict[str, int]]:
    """Yield each value of the parameter `name`, or only the nearest on each side."""
    layers = settings.layers._asdict()
    unit = layers["object_threshold"] if name in _LOWER_THRESHOLDS else 1
    values = sorted({round(value * unit) for value in GRIDS[name]} | {layers[name]})
    index = values.index(layers[name])
    for value in values[max(index - 1, 0) : index + 2] if is_local else values:
        scaled_names = _LOWER_THRESHOLDS if name == "object_threshold" and layers[name] else ()
        yield {name: value} | {lower: min(layers[lower] * value // layers[name], 255) for lower in scaled_names}


@dataclass
class _Search:
    clip: Clip
    object_count: float
    free_names: list[str]
    budget: int  # Passes over `clip`.
    report_frames: Callable[[int, Evaluation], None]
    _pass_count: float = 0
    _tried: set[DetectorSettings] = field(default_factory=set)
    _completed: list[Evaluation] = field(default_factory=list)
    _best_history: list[Evaluation] = field(default_factory=list)  # The best candidate's evaluation after each frame.

    def _run_candidate(self, settings: DetectorSettings) -> list[Evaluation]:
        """Return the evaluation after each frame, up to the checkpoint at which the candidate is abandoned."""
        is_strict = any(best.is_exact and best.score >= GOOD_SCORE for best in self._best_history[-1:])
        ratios = STRICT_CHECKPOINTS if is_strict else CHECKPOINTS
        checkpoints = {int(fraction * len(self._best_history)): ratio for fraction, ratio in ratios.items()}
        history = []
        for index, evaluation in enumerate(evaluate_frames(self.clip, settings, self.object_count)):
            history.append(evaluation)
            if self._best_history and index in checkpoints:
                best_score = self._best_history[index].score
                if best_score > MIN_CHECKPOINT_SCORE and evaluation.score < checkpoints[index] * best_score:
                    break
        return history

    def _try_candidate(self, settings: DetectorSettings) -> None:
        if settings in self._tried:
            return
        self._tried.add(settings)
        history = self._run_candidate(settings)
        frame_count = self.clip.warm_up_frame_count + len(history)
        if frame_count == len(self.clip.frames):
            self._completed.append(history[-1])
            if not self._best_history or history[-1].score > MIN_IMPROVEMENT * self._best_history[-1].score:
                self._best_history = history
        self._pass_count += frame_count / len(self.clip.frames)
        self.report_frames(frame_count, self._best_history[-1])

    def _bisect_count(self) -> None:
        """Try the parameters halfway between the best candidates that count too few and too many objects."""
        for _ in range(BISECTION_COUNT):
            too_few = [result for result in self._completed if result.mean_count < self.object_count]
            too_many = [result for result in self._completed if result.mean_count > self.object_count]
            if not too_few or not too_many or self._best_history[-1].is_exact:
                return
            first, second = (max(results, key=attrgetter("score")).settings for results in (too_few, too_many))
            middle = {name: (getattr(first, name) + getattr(second, name)) // 2 for name in self.free_names}
            self._try_candidate(_change_settings(first, middle, self.free_names))

    def find_best(self, starts: list[DetectorSettings], is_local: bool) -> Evaluation:
        """Improve one parameter at a time, until none improves or the budget is used."""
        for settings in starts:
            self._try_candidate(settings)
        previous_best = None
        while previous_best is not self._best_history[-1]:
            previous_best = self._best_history[-1]
            for name in self.free_names:
                best = self._best_history[-1]
                for changes in _list_changes(best.settings, name, is_local or best.score >= GOOD_SCORE):
                    if self._pass_count < self.budget - BISECTION_COUNT:
                        self._try_candidate(_change_settings(best.settings, changes, self.free_names))
        self._bisect_count()
        best = self._best_history[-1]
        acceptable = (evaluation for evaluation in self._completed if evaluation.is_acceptable)
        return best if best.is_acceptable else max(acceptable, key=attrgetter("score"), default=best)


def _get_min_area(settings: DetectorSettings, geometry: FrameGeometry) -> int:
    if settings.min_area is not None:
        return settings.min_area
    min_area = round(DEFAULT_MIN_AREA_FRACTION * geometry.source_width * geometry.source_height)
    return min(min_area, settings.max_area // 4) if settings.max_area else min_area


def learn_settings(
    frames: list[ClipFrame],
    geometry: FrameGeometry,
    settings: DetectorSettings,
    object_count: float,
    report_progress: ProgressCallback = lambda fraction, best: None,
) -> Evaluation:
    """Return the best settings found for `object_count` objects per frame; the result may not be acceptable.

    Layer parameters that `settings` specifies stay fixed. `report_progress` gets the fraction of the budget used.
    """
    min_area = _get_min_area(settings, geometry)
    clip = Clip(geometry, frames, find_changed_regions(frames))
    excerpt = clip.select_excerpt(EXCERPT_FRAME_COUNT, min_area)
    max_frame_count = EXCERPT_BUDGET * len(excerpt.frames) + CLIP_BUDGET * len(frames) * (excerpt is not clip)
    processed_frame_count = 0

    def report_frames(frame_count: int, best: Evaluation) -> None:
        nonlocal processed_frame_count
        processed_frame_count += frame_count
        report_progress(min(processed_frame_count / max_frame_count, 1), best)

    free_names = [name for name in GRIDS if getattr(settings, name) is None]
    starts = [_change_settings(replace(settings, min_area=min_area), settings.layers._asdict(), free_names)]
    if settings.model == "published":
        starts += [_change_settings(starts[0], values, free_names) for values in _PUBLISHED_STARTS]
    best = _Search(excerpt, object_count, free_names, EXCERPT_BUDGET, report_frames).find_best(starts, is_local=False)
    if excerpt is clip:
        return best
    search = _Search(clip, object_count, free_names, CLIP_BUDGET, report_frames)
    return search.find_best([best.settings, starts[0]], is_local=True)
