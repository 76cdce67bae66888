"""PDF files, and the limits on their reader."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from shapely import affinity

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_PDF_PAGES
from shapeseek.images.figure import figure_of_image
from shapeseek.images.formats import isolation
from shapeseek.images.formats.pdf import pages
from tests.parts import FLAG, filling, pdf_of, pdf_stream, plate

PART = affinity.translate(plate([(20, 20, 3)]), 30, 10)
PLAIN = pdf_of(filling(PART))
FONT = "/MediaBox[0 0 600 100]/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"


def box_of(boundary):
    return pytest.approx([*boundary.points.min(axis=0), *np.ptp(boundary.points, axis=0)], abs=0.3)


@pytest.mark.parametrize(
    "data",
    [PLAIN, pdf_of("1 g " + filling(PART)), pdf_of("1 0 0 rg " + filling(PART)), b"From a mail\n" + PLAIN],
    ids=["black", "white", "red", "late header"],
)
def test_a_page_is_measured_in_points_from_its_top_left(data):
    figure = figure_of_image(data)
    edge, hole = figure.boundaries
    assert box_of(edge) == [30, 30, 100, 60] and box_of(hole) == [47, 67, 6, 6]
    assert float(figure.unit.removesuffix(" mm")) == pytest.approx(25.4 / 72)


def test_a_page_is_cropped_and_rotated_as_it_says():
    figure = figure_of_image(
        pdf_of(filling(PART), page="/MediaBox[0 0 200 100]/CropBox[20 0 150 90]/Rotate 90")
    )
    assert (figure.width, figure.height) == (90, 130) and box_of(figure.boundaries[0]) == [10, 10, 60, 100]


def test_every_page_that_is_not_blank_is_read():
    assert figure_of_image(pdf_of(filling(PART), "", filling(affinity.translate(FLAG, 9, 9)))).pages == [
        0,
        0,
        2,
    ]


def test_a_small_logo_on_a_large_page_keeps_its_detail():
    small = affinity.translate(affinity.scale(PART, 0.1, 0.1), 900, 900)
    _, hole = figure_of_image(pdf_of(filling(small), page="/MediaBox[0 0 2000 3000]")).boundaries
    assert hole.area == pytest.approx(np.pi * 0.3**2, 0.05)


def test_a_region_is_read_by_itself():
    data = pdf_of(filling(PART) + " 150 20 30 40 re f")
    [found] = figure_of_image(data, region=(140, 30, 50, 60)).boundaries
    assert box_of(found) == [150, 40, 30, 40]


def test_threads_read_at_once():
    with ThreadPoolExecutor(2) as threads:
        found = threads.map(figure_of_image, [PLAIN, pdf_of("9 9 30 40 re f")] * 3)
        assert [len(figure.boundaries) for figure in found] == [2, 1] * 3


_KEYS = f"/O<{'1' * 64}>/U<{'2' * 64}>"
_NOTICE = "BT /F 9 Tf 9 50 Td (This is an Adobe Illustrator File that was saved without PDF Content.) Tj ET"
BAD = {
    "truncated": (PLAIN[:40], Reason.DAMAGED_IMAGE, "truncated"),
    "blank": (pdf_of(""), Reason.NO_SHAPE_FOUND, "blank"),
    "long": (pdf_of(*[""] * (MAX_PDF_PAGES + 1)), Reason.LIMIT_EXCEEDED, "pages in a PDF"),
    "locked": (
        pdf_of(
            "", objects=[f"<</Filter/Standard/V 1/R 2/P -4{_KEYS}>>"], trailer="/Encrypt 3 0 R/ID[<00><00>]"
        ),
        Reason.UNSUPPORTED_IMAGE,
        "password",
    ),
    "Illustrator": (
        pdf_of(_NOTICE, page=FONT, objects=["<</AIPrivateData1 null>>"]),
        Reason.UNSUPPORTED_IMAGE,
        "PDF Compatible",
    ),
    "EPS": (b"%!PS-Adobe-3.0", Reason.NOT_AN_IMAGE, "Save it as PDF"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_file_is_refused_with_its_cause(kind):
    data, reason, cause = BAD[kind]
    with pytest.raises(ShapeseekError, match=cause) as raised:
        figure_of_image(data)
    assert raised.value.reason is reason


def test_a_stream_is_never_read_from_another_file(tmp_path):
    (tmp_path / "secret").write_text(filling(PART))
    form = pdf_stream("", f"/Subtype/Form/BBox[0 0 200 100]/F({tmp_path / 'secret'})")
    with pytest.raises(ShapeseekError, match="blank"):
        figure_of_image(pdf_of("/X Do", page="/Resources<</XObject<</X 3 0 R>>>>", objects=[form]))


@pytest.mark.parametrize(("module", "limit"), [(pages, "PDF_SECONDS_A_PAGE"), (isolation, "READER_SECONDS")])
def test_a_file_that_would_take_hours_is_stopped_and_the_next_is_read(monkeypatch, module, limit):
    uses = "/Subtype/Form/BBox[0 0 200 100]/Resources<</XObject<</X {} 0 R>>>>"
    forms = [pdf_stream("/X Do " * 9, uses.format(at + 4)) for at in range(12)]
    forms.append(pdf_stream("0 0 90 90 re f", "/Subtype/Form/BBox[0 0 200 100]"))
    with monkeypatch.context() as patch:
        patch.setattr(module, limit, 0.2)
        with pytest.raises(ShapeseekError, match=r"limit of 0\.2 seconds"):
            figure_of_image(pdf_of("/X Do", page="/Resources<</XObject<</X 3 0 R>>>>", objects=forms))
    assert len(figure_of_image(PLAIN).boundaries) == 2
