from xml.etree import ElementTree

from tests.docs.picture import PICTURE, port_on_a_terminal


def test_the_picture_shows_what_portkit_prints_today():
    pieces = ElementTree.parse(PICTURE).iterfind(".//{*}text")

    drawn = "".join(piece.text or "" for piece in pieces)
    printed = port_on_a_terminal().plain

    assert "".join(drawn.split()) == "".join(printed.split()), "run python -m tests.docs.picture"
