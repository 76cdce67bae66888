import base64
import io
import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
from lxml import html
from PIL import Image, ImageDraw

from shapeseek.cli.commands.searching import print_hits
from shapeseek.cli.output.report import document
from shapeseek.cli.output.report.contents import search_report
from shapeseek.client import Instance, Item, Query
from tests.backends import PASSWORD
from tests.drawing import FLAG, blob, encoded, fitted, moved, png, scene, write_blobs
from tests.processes import run

MARKUP = '</bdi><script>alert("x")</script>'
ANY_POSE = {"mirror": True, "max_rotation": None}


@pytest.fixture
def report(service, client, tmp_path):
    def written(*command, status=0, place=("--server", service.address)):
        run(*command, "--html", tmp_path / "r.html", "--collection", client.collection, *place, status=status)
        return html.parse(tmp_path / "r.html").getroot()

    return written


def points(article, kind):
    [path] = article.xpath(f".//path[contains(@class, '{kind}')]/@d")
    return np.array(re.findall(r"-?\d+", path), float).reshape(-1, 2)


def gap(article):
    """How far the two overlaid figures part, in thousandths of the panel."""
    first, second = points(article, "first"), points(article, "second")
    return max(abs(cv2.pointPolygonTest(second.astype(np.float32), point, True)) for point in first)


def facts(element):
    return {one.text_content(): one.getnext().text_content() for one in element.iter("dt")}


def pixels(image):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(image.get("href").partition(",")[2]))))


def test_a_search_report_states_the_search_and_lays_the_query_on_each_hit(client, report, tmp_path):
    client.upsert(
        [Item(MARKUP, polygon=FLAG * 50 - 7, metadata={MARKUP: MARKUP, "v": [0.5] * 768})], wait=True
    )
    (query := tmp_path / "q.png").write_bytes(png(moved(FLAG, 70, mirrored=True), 400))
    page = report("search", query, "absent.png", "--filter", f"v > 0 or x = '{MARKUP}'", "-k", 3, status=1)
    stated, [article] = facts(page.find(".//header")), page.xpath("//article")
    assert (stated["Maximum hits"], stated["Collection"]) == ("3", f"{client.collection}, with 1 image")
    assert re.match(r"\d+ \w+ \d{4}, \d\d:\d\d \(UTC[+-]", stated["Made"])
    assert (facts(article)[MARKUP], article.findtext(".//h3/bdi")) == (MARKUP, MARKUP)
    assert MARKUP in stated["Filter"] and len(facts(article)["v"]) < 400
    assert "Same shape" in article.text_content() and facts(article)["Pose"].startswith("mirrored, rotated 7")
    assert gap(article) < 20
    assert "Not searched. Cannot read 'absent.png'" in page.text_content()
    assert not page.xpath("//script | //link | //*[@src]")
    assert all(link.startswith(("#", "data:")) for link in page.xpath("//@href"))


def test_a_duplicates_report_marks_where_two_photographs_differ(service, client, report):
    photo = scene(1, (360, 270))
    ImageDraw.Draw(captioned := photo.copy()).rectangle((30, 30, 110, 60), "white")
    items = [Item("a", encoded(photo)), Item("b", encoded(captioned))]
    client.upsert([*items, Item("c", png(FLAG)), Item("d", png(moved(FLAG, 100), 240))], wait=True)
    page = report("duplicates", place=("--store", service.store))
    assert page.xpath("//main//h2/bdi/text() | //h3/bdi/text()") == ["a", "b", "c", "d"]
    photos, flags = page.xpath("//article")
    assert len(photos.xpath(".//rect[@class='differs']")) == 2 and gap(flags) < 20
    tinted = np.argwhere(np.ptp(pixels(photos.find(".//image")), axis=2) > 40)
    assert len(tinted) and ((tinted > 15) & (tinted < (75, 125))).mean() > 0.95


def test_a_report_shows_the_preview_of_a_file_that_has_gone_and_no_password(new_store, tmp_path):
    folder, store = write_blobs(tmp_path / "art", [0]), new_store()
    run("index", folder, "--store", store)
    (folder / "0.png").unlink()
    run("search", "--id", "art/0.png", "--store", store, "--html", tmp_path / "r.html")
    text = (tmp_path / "r.html").read_text()
    assert ("<image" in text, "No longer" in text, PASSWORD in text) == (True, False, False)


@pytest.mark.parametrize("query_is_page", [True, False])
def test_a_contained_shape_is_boxed_and_traced_in_the_picture_that_holds_it(client, query_is_page, capsys):
    mark, page = fitted(FLAG), scene(2, (800, 600))
    ImageDraw.Draw(page).polygon([tuple(point) for point in mark / 2 + (500, 100)], "black")
    client.upsert([Item("mark", png(FLAG)), Item("page", encoded(page))], wait=True)
    own = [*mark.min(axis=0), *np.ptp(mark, axis=0)]
    inside, into_page = (
        np.divide(own, 2) + np.array([500, 100, 0, 0]),
        [[0.5, 0, 500], [0, 0.5, 100], [0, 0, 1]],
    )
    ids, boxes = ("mark", "page"), (own, list(inside))
    if query_is_page:
        ids, boxes, into_page = ids[::-1], boxes[::-1], np.linalg.inv(into_page)
    instance, result = Instance(0.9, *boxes, np.ravel(into_page).tolist()), client.search(id="mark")
    result = replace(
        result, hits=[replace(result.hits[0], id=ids[1], **vars(instance), instances=[instance])]
    )

    made = search_report(client, "", ANY_POSE, [("q", Query(id=ids[0]), result)])
    [article] = html.fromstring(document.as_html(made)).xpath("//article")
    [large] = article.xpath(".//figure[@class='large']")
    assert large.findtext("figcaption") == ("Query" if query_is_page else "Hit")
    box = {name: float(value) for name, value in large.find(".//rect").items() if name != "class"}
    assert 0.8 * (box["x"] + box["width"] / 2) == pytest.approx(inside[0] + inside[2] / 2, abs=1)
    traced = points(article, "traced")
    assert np.ptp(traced, axis=0).max() == pytest.approx(1_000 / 1.3, abs=15)
    assert traced.min(axis=0) == pytest.approx([150 / 1.3] * 2, abs=15)

    print_hits("q", result)
    assert "{:.0f},{:.0f},{:.0f},{:.0f} of the query".format(*boxes[0]) in capsys.readouterr().out


def test_matches_past_the_limit_are_listed_without_pictures(blobs, monkeypatch, tmp_path):
    monkeypatch.setattr(document, "MAX_PICTURED", 3)
    (query := tmp_path / "q.png").write_bytes(png(blob(1)))
    result = blobs.search(query, k=2)
    page = html.fromstring(
        document.as_html(search_report(blobs, "", ANY_POSE, [("q", Query(query), result)] * 3))
    )
    assert len(page.xpath("//article")) == 3
    assert page.find(".//main").text_content().count(result.hits[1].id) == 3
