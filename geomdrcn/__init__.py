"""Land-use maps from orthophotos and Sentinel-2 imagery.

Each command is a function here. They load when first used, so that importing the package is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geomdrcn.errors import GeomdrcnError

if TYPE_CHECKING:
    from geomdrcn.api.assessing import AssessResult, assess
    from geomdrcn.api.changing import ChangeResult, change
    from geomdrcn.api.evaluation import EvaluateResult, evaluate
    from geomdrcn.api.explaining import ExplainResult, explain
    from geomdrcn.api.exporting import ExportResult, export
    from geomdrcn.api.inspection import ImageryInfo, ModelInfo, info
    from geomdrcn.api.mapping import MapResult, map
    from geomdrcn.api.sampling import SampleResult, sample
    from geomdrcn.api.surveys import SurveyResult, survey
    from geomdrcn.api.training import TrainResult, train

__version__ = "0.6.1"
__all__ = [
    "AssessResult",
    "ChangeResult",
    "EvaluateResult",
    "ExplainResult",
    "ExportResult",
    "GeomdrcnError",
    "ImageryInfo",
    "MapResult",
    "ModelInfo",
    "SampleResult",
    "SurveyResult",
    "TrainResult",
    "assess",
    "change",
    "evaluate",
    "explain",
    "export",
    "info",
    "map",
    "sample",
    "survey",
    "train",
]
_HOMES = {
    "assessing": ("AssessResult", "assess"),
    "changing": ("ChangeResult", "change"),
    "evaluation": ("EvaluateResult", "evaluate"),
    "explaining": ("ExplainResult", "explain"),
    "exporting": ("ExportResult", "export"),
    "inspection": ("ImageryInfo", "ModelInfo", "info"),
    "mapping": ("MapResult", "map"),
    "sampling": ("SampleResult", "sample"),
    "surveys": ("SurveyResult", "survey"),
    "training": ("TrainResult", "train"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"geomdrcn.api.{module}"), name)
    raise AttributeError(f"module 'geomdrcn' has no attribute '{name}'")
