"""Links as portals write them, and the list of those that are missing, which curl must be able to fetch."""

import os
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from leafflow_tasks.labels.links import write_links
from leafflow_tasks.labels.matching import match_labels
from leafflow_tasks.storage.uris import locate
from tests.support.herbarium import write_csv

SITE = "https://example.org"
SPECIFY = f"{SITE}/fileget?coll=Vascular+Plants&type=O&filename=sp12.att.jpg&downloadname=C%20100.jpg"


@pytest.fixture
def match(tmp_path):
    def match(links, images, numbers=None):
        rows = [
            {"catalogNumber": number, "species": f"V{at:02}", "associatedMedia": link}
            for at, (link, number) in enumerate(zip(links, numbers or [""] * len(links), strict=True))
        ]
        return match_labels(write_csv(tmp_path / "records.csv", rows), images)

    return match


@pytest.mark.parametrize(
    "image",
    [
        "sp12.att.jpg",
        "C 100.jpg",
        "fileget?coll=Vascular+Plants&type=O&filename=sp12.att.jpg&downloadname=C 100.jpg",
    ],
)
def test_specify_names_the_file_in_the_query(match, image):
    assert match([SPECIFY, SPECIFY.replace("1", "7")], [image]).rows["name"].to_pylist() == ["V00"]


@pytest.mark.parametrize("name", ["original.jpg", "sheet.jpg"])
@pytest.mark.parametrize("count", [2, 30])
def test_a_stray_file_with_the_name_of_many_links_hides_none(match, name, count):
    found = match([f"{SITE}/photos/{number}/{name}?15930" for number in range(count)], [name])
    assert (len(found.rows), len(set(found.missing_links.values()))) == (0, count)


def test_a_link_and_a_number_that_lead_to_two_records(match):
    links = [f"{SITE}/ABC2_lg.jpg", "", f"{SITE}/ABC3.jpg"]
    found = match(links, ["ABC2_lg.jpg", "ABC3.jpg"], ["ABC1", "ABC2", "ABC3"])
    assert (found.rows["image"].to_pylist(), found.disputes["ABC2_lg.jpg"].kind) == (["ABC3.jpg"], "link")
    # Files and records that are merely counted off meet by chance.
    assert not match([f"{SITE}/2.jpg", f"{SITE}/1.jpg"], ["1.jpg", "2.jpg"], ["1", "2"]).disputes


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(self.path.partition("/")[2][:2].encode())

    def log_message(self, *_):
        pass


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_what_curl_fetches_by_the_list_finds_its_records(match, tmp_path):
    endings = [
        *("original.jpg?15930", "original.jpg?15931", "image", "image", "ABC7.jpg", "same.jpg", "same.JPG"),
        *("full/full/0/default.jpg", "fileget?filename=sp1.att.jpg", "a b[1-3].png", "..%2F..%2Fout.jpg"),
        'x"\\output=elsewhere.jpg',
    ]
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        links = [f"http://127.0.0.1:{server.server_port}/{at:02}/{end}" for at, end in enumerate(endings)]
        numbers = [f"../N {at}" * (at % 2) for at in range(len(links))]
        write_links(match(links, [], numbers).missing_links, locate(tmp_path / "links.txt"))
        (scans := tmp_path / "scans").mkdir()
        command = ["curl", "--disable", "--silent", "--noproxy", "*", "--config", tmp_path / "links.txt"]
        subprocess.run(command, cwd=scans, check=True)
        server.shutdown()
    found = match(links, os.listdir(scans), numbers)
    assert sorted(
        f"V{(scans / row['image']).read_text()}" == row["name"] for row in found.rows.to_pylist()
    ) == [True] * len(links)
    assert (found.missing_links, found.problems) == ({}, [])
