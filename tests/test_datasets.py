"""Downloads come from a loopback server, which holds files made up here."""

import functools
import hashlib
import http.server
import threading
import zipfile

import numpy as np
import pandas as pd
import pytest

import copulax as cx
from copulax import datasets
from copulax.datasets import temperatures, uci

ARFF = (
    "@relation spine\n"
    + "".join(f"@attribute a{k} numeric\n" for k in range(6))
    + "@attribute class {Hernia, Normal}\n@data\n1,2,3,4,5,6.5,Hernia\n"
)
MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec"
STATION = (
    "77,LAKE ,ONT , joined\n77,LAKE ,ONT , jointe\n Year,"
    + "".join(f"  {month}, ," for month in MONTHS.split())
    + "\nAnnee,"
    + " Mois, ," * 12
    + "\n 1980, -9999.9,M,"
    + "  -1.5,a," * 11
)


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("COPULAX_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)


def test_a_download_is_checked_and_then_cached(server, tmp_path, monkeypatch):
    checksum = hashlib.sha256(ARFF.encode()).hexdigest()
    source = uci.VERTEBRAL._replace(address=f"{server}/spine.zip", sha256=checksum)
    monkeypatch.setattr(uci, "VERTEBRAL", source)
    with pytest.raises(cx.CopulaxError, match=r"Fetch http.*put column_3C_weka.arff in .*cache"):
        datasets.vertebral_column()
    zipped(tmp_path / "spine.zip", {source.pattern: ARFF + " "})
    with pytest.raises(cx.InputError, match="not the maker's file"):
        datasets.vertebral_column()
    zipped(tmp_path / "spine.zip", {f"../../{source.pattern}": ARFF})
    datasets.vertebral_column()
    (tmp_path / "spine.zip").unlink()
    frame = datasets.vertebral_column()
    assert frame.loc[0, ["DS", "class"]].tolist() == [6.5, "Hernia"] and frame.attrs["licence"]
    assert [path.parent.name for path in tmp_path.rglob("*.arff")] == ["vertebral"]


def test_temperatures_are_downloaded_and_reshaped(server, tmp_path, monkeypatch):
    rows = [
        ["Stations"],
        temperatures._HEADINGS[3],
        list("abcdef"),
        [77, "BIG_LAKE", "ON", 45, -80, 2],
    ]
    pd.DataFrame(rows).to_excel(tmp_path / "list.xlsx", header=False, index=False)
    zipped(tmp_path / "all.zip", {"folder/mm77.txt": STATION, "notes.doc": ""})
    for sources, name in (temperatures.STATIONS, "list.xlsx"), (temperatures.READINGS, "all.zip"):
        monkeypatch.setitem(sources, 3, sources[3]._replace(address=f"{server}/{name}"))
    frame = datasets.ontario_temperatures()
    assert frame.month.tolist() == list(range(1, 13)) and set(frame.station) == {"BIG LAKE"}
    np.testing.assert_array_equal(frame.temperature[:2], [np.nan, -1.5])
    assert frame.elevation.isna().all()
    with pytest.raises(cx.CopulaxError, match="no longer publishes"):
        datasets.canadian_temperatures(2)


def test_the_makers_files_give_the_tables_made_from_them(data_folder):
    same = functools.partial(pd.testing.assert_frame_equal, check_dtype=False)
    same(datasets.vertebral_column(), pd.read_csv(data_folder / "vertebral/vertebral.csv"))
    same(datasets.power_plant(), pd.read_csv(data_folder / "ccpp/ccpp_sheet5.csv"))
    for generation in (2, 3):
        ready = datasets.ontario_temperatures(generation).query("station == 'TORONTO'")
        raw = datasets.canadian_temperatures(generation, "ON").query("id == '6158355'")
        both = ready.merge(raw, on=["year", "month", "elevation"])
        assert len(both) == len(ready) > 0
        np.testing.assert_array_equal(both.temperature_x, both.temperature_y)
