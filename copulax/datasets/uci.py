"""Two data sets of the UCI Machine Learning Repository."""

import pandas as pd
from scipy.io import arff

from copulax.datasets.files import Source, obtain
from copulax.io.tables import read_table

_UCI = "https://archive.ics.uci.edu/static/public"
VERTEBRAL = Source(
    "vertebral",
    "column_3C_weka.arff",
    f"{_UCI}/212/vertebral+column.zip",
    "cf768854cf4cf42b3a3b792a239a81ebfd4fbfafc25fbe2a19d15b3f73249879",
)
POWER_PLANT = Source(
    "ccpp",
    "Folds5x2_pp.xlsx",
    f"{_UCI}/294/combined+cycle+power+plant.zip",
    "ccd490981db2a2f079963b3d9f0aea30d9d338900a0285428dfc6385396f4651",
)


def vertebral_column() -> pd.DataFrame:
    """310 patients: the measures PI, PT, LL, SS, PR and DS of pelvis and spine, and a `class`."""
    (file,) = obtain(VERTEBRAL)
    frame = pd.DataFrame(arff.loadarff(file)[0])
    frame = frame.set_axis(["PI", "PT", "LL", "SS", "PR", "DS", "class"], axis=1)
    frame["class"] = frame["class"].map(bytes.decode)
    frame.attrs = {
        "credit": "G. Barreto and A. Neto, Vertebral Column, UCI, doi:10.24432/C5K89B; "
        "collected by H. da Mota",
        "licence": "CC BY 4.0",
    }
    return frame


def power_plant(sheet: int = 5) -> pd.DataFrame:
    """9,568 hours: temperature AT, vacuum V, pressure AP, humidity RH, and the output PE.

    The five sheets hold the same rows in different orders. The thesis trains on the first 6,000 of
    the fifth.
    """
    (file,) = obtain(POWER_PLANT)
    frame = read_table(file, ["AT", "V", "AP", "RH", "PE"], sheet=sheet)
    frame.attrs = {
        "credit": "P. Tüfekci and H. Kaya, Combined Cycle Power Plant, UCI, doi:10.24432/C5002N",
        "licence": "CC BY 4.0",
    }
    return frame
