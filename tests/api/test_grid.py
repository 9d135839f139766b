"""The one grid of numbers, which both `show` and `explain` use."""

from itertools import product

from ndviz.display.grid import Entry, GridAxis, grid_html
from tests.pages import parsed


def slots(html):
    """Return the text at each row and column of a table, with every span spread out."""
    texts = {}
    for row, line in enumerate(parsed(str(html)).select("tr")):
        col = 0
        for cell in line.select("td, th"):
            while (row, col) in texts:
                col += 1
            spans = (range(int(cell.get(name, 1))) for name in ("rowspan", "colspan"))
            for down, across in product(*spans):
                texts[row + down, col + across] = cell.get_text()
    return texts


def test_each_element_lies_under_and_beside_the_labels_of_its_index():
    axes = [GridAxis(list(labels), "red") for labels in ("ab", "cd", "ef", "gh", "ij", "klm")]
    names = ["".join(index) for index in product(*(axis.labels for axis in axes))]
    texts = slots(grid_html([Entry(name, "", "") for name in names], axes, across=[2, 3, 5]))
    places = {text: place for place, text in texts.items() if len(text) == len(axes)}
    assert sorted(places) == names
    for name, (row, col) in places.items():
        labels = [texts[row, n] for n in range(3)] + [texts[n, col] for n in range(3)]
        assert "".join(sorted(labels)) == name


def test_every_text_is_escaped():
    text = '"><b>&'
    entry = Entry(text, title=text, style=text, data={"cell": text})
    table = parsed(str(grid_html([entry], [GridAxis([text], text)])))
    assert not table.select("b")
    assert table.th.get_text() == table.td.get_text() == text
    assert table.td["title"] == table.td["data-cell"] == text
