"""Monthly mean temperatures of the Adjusted and Homogenized Canadian Climate Data."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from copulax.datasets.files import Source, local, obtain
from copulax.errors import InputError, check_choice
from copulax.io.tables import read_table

_ECCC = "https://crd-data-donnees-rdc.ec.gc.ca/CDAS/products/AHCCD"
# The maker updates the third generation in place, so it has no checksum.
READINGS = {
    2: Source("ontario/raw/gen2", "mm*.txt", None),
    3: Source("ontario/raw/gen3", "mm*.txt", f"{_ECCC}/Homog_monthly_mean_temp_Gen3.zip"),
}
STATIONS = {
    2: Source("ontario/raw/gen2", "Temperature_Stations.xls", None),
    3: Source(
        "ontario/raw/gen3", "Temperature_Stations.xls", f"{_ECCC}/Temperature_Stations_Gen3.xls"
    ),
}
_HEADINGS = {
    2: ["stnid", "Station name", "Prov", "lat (deg)", "long (deg)", "elev (m)"],
    3: ["StnId", "Station name", "Prov", "Lat(deg)", "Long(deg)", "Elev(m)"],
}
_REFERENCES = {
    2: "Vincent et al. (2012), doi:10.1029/2012JD017859",
    3: "Vincent, Hartwell and Wang (2020), doi:10.1080/07055900.2020.1765728",
}
_COLUMNS = ["station", "latitude", "longitude", "elevation", "year", "month", "temperature"]


def canadian_temperatures(generation: int = 3, province: str | None = None) -> pd.DataFrame:
    """A row for each station, year and month, with `temperature` in °C and NaN at the gaps.

    The third generation's list of stations has lost a digit of its elevations. So `elevation`
    comes from the second's, and is NaN where that list is absent or lacks the station.

    Args:
        generation: 3, or 2 if you have its files, which the maker has withdrawn.
        province: Such as "ON"; by default all.
    """
    check_choice("generation", generation, READINGS)
    stations = _stations(obtain(STATIONS[generation])[0], generation)
    if generation == 3:
        earlier = [_stations(file, 2)["elevation"] for file in local(STATIONS[2])]
        stations["elevation"] = earlier[0] if earlier else np.nan
    if province is not None:
        check_choice("province", province, stations["province"].unique().tolist())
        stations = stations[stations["province"] == province]
    files = {file.stem.removeprefix("mm"): file for file in obtain(READINGS[generation])}
    readings = {code: _readings(files[code]) for code in stations.index if code in files}
    if not readings:
        raise InputError(f"None of the {len(files)} files of readings is of a wanted station.")
    frame = pd.concat(readings, names=["id"]).reset_index("id").join(stations, on="id")
    return _credited(frame[["id", "province", *_COLUMNS]].reset_index(drop=True), generation)


def ontario_temperatures(generation: int = 3) -> pd.DataFrame:
    """Ontario's stations from 1978 to 2018, for the `ontario` configs.

    A ready table `ontario/ontario_gen3_*.csv`, or `gen2`, comes before the maker's files.
    """
    check_choice("generation", generation, READINGS)
    for file in local(Source("ontario", f"ontario_gen{generation}_*.csv", None))[:1]:
        return _credited(read_table(file, _COLUMNS, text=["station"]), generation)
    frame: Any = canadian_temperatures(generation, "ON")
    return frame.loc[frame["year"].between(1978, 2018), _COLUMNS].reset_index(drop=True)


def _stations(file: Path, generation: int) -> Any:
    headings = _HEADINGS[generation]
    # The header is repeated in French.
    table = read_table(file, headings, text=headings).iloc[1:].dropna(subset=headings[1:3])
    table = table.set_axis(["id", "station", "province", *_COLUMNS[1:4]], axis=1).set_index("id")
    table = table.assign(
        station=table["station"].str.replace("_", " "),
        province=table["province"].replace("ONT", "ON"),
    )
    return table.astype(dict.fromkeys(_COLUMNS[1:4], float))


def _readings(file: Path) -> Any:
    """After four lines of headings, a year and then each month's value and flag."""
    columns = [0, *range(1, 24, 2)]
    table = pd.read_csv(
        file, skiprows=4, header=None, usecols=columns, index_col=0, encoding="latin-1"
    )
    table = table.mask(table == -9999.9)
    index = pd.MultiIndex.from_product([table.index, range(1, 13)], names=["year", "month"])
    return pd.DataFrame({"temperature": table.to_numpy().ravel()}, index).reset_index()


def _credited(frame: Any, generation: int) -> pd.DataFrame:
    frame.attrs = {
        "credit": f"Data source: Environment and Climate Change Canada. {_REFERENCES[generation]}",
        "licence": "Open Government Licence - Canada",
    }
    return frame
