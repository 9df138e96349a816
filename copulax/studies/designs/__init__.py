"""The kinds of config. A new one is a file in this folder and a line in this list."""

from copulax.studies.design import Design
from copulax.studies.designs.copula_analysis import CopulaAnalysis
from copulax.studies.designs.density_analysis import DensityAnalysis
from copulax.studies.designs.density_estimate import DensityEstimate
from copulax.studies.designs.density_study import DensityStudy
from copulax.studies.designs.grouping_analysis import GroupingAnalysis
from copulax.studies.designs.grouping_study import GroupingStudy
from copulax.studies.designs.hierarchical_analysis import HierarchicalAnalysis
from copulax.studies.designs.hierarchical_study import HierarchicalStudy
from copulax.studies.designs.longitudinal_analysis import LongitudinalAnalysis
from copulax.studies.designs.longitudinal_prediction import LongitudinalPrediction
from copulax.studies.designs.longitudinal_selection import LongitudinalSelection
from copulax.studies.designs.longitudinal_study import LongitudinalStudy
from copulax.studies.designs.margin_analysis import MarginAnalysis
from copulax.studies.designs.mixture_posterior import MixturePosterior
from copulax.studies.designs.own_study import OwnStudy
from copulax.studies.designs.regression_analysis import RegressionAnalysis
from copulax.studies.designs.regression_study import RegressionStudy, SplineStudy
from copulax.studies.designs.returns_analysis import ReturnsAnalysis
from copulax.studies.designs.sampler_comparison import SamplerComparison
from copulax.studies.designs.sampler_inference import SamplerInference

DESIGNS: dict[str, type[Design]] = {
    "own-study": OwnStudy,
    "copula-analysis": CopulaAnalysis,
    "longitudinal-study": LongitudinalStudy,
    "longitudinal-selection": LongitudinalSelection,
    "longitudinal-prediction": LongitudinalPrediction,
    "longitudinal-analysis": LongitudinalAnalysis,
    "hierarchical-study": HierarchicalStudy,
    "grouping-study": GroupingStudy,
    "margin-analysis": MarginAnalysis,
    "hierarchical-analysis": HierarchicalAnalysis,
    "grouping-analysis": GroupingAnalysis,
    "regression-study": RegressionStudy,
    "spline-study": SplineStudy,
    "regression-analysis": RegressionAnalysis,
    "returns-analysis": ReturnsAnalysis,
    "density-study": DensityStudy,
    "density-estimate": DensityEstimate,
    "density-analysis": DensityAnalysis,
    "sampler-comparison": SamplerComparison,
    "sampler-inference": SamplerInference,
    "mixture-posterior": MixturePosterior,
}
