from playwright.sync_api import expect

IMPORTS = "import numpy as np\nfrom ndviz.api.explore_dtype import explore_dtype\n"


def enter(box, text):
    box.fill(text)
    box.press("Enter")


def test_bits_flip_numbers_are_typed_and_integers_wrap(lab):
    notebook = lab.run(IMPORTS + "w = explore_dtype(1.5, 'float16')\nw")
    root = notebook.page.locator(".ndviz-dtypes")
    stored, sign = root.locator(".stored"), root.get_by_label("sign bit 15")
    sign.click()
    expect(stored).to_have_text("-1.5")
    expect(sign).to_be_focused()
    notebook.page.keyboard.press("Space")
    expect(stored).to_have_text("1.5")

    enter(root.get_by_label("number", exact=True), "0.1")
    expect(stored).to_have_text("0.0999755859375")
    root.get_by_role("button", name="bfloat16").click()
    expect(stored).to_have_text("0.10009765625")
    assert notebook.python("print(w.dtype, w.bits)") == "bfloat16 0011110111001101"
    enter(root.get_by_label("number", exact=True), "<b>1</b>")
    expect(root.get_by_role("alert")).to_contain_text("'<b>1</b>' is not a number")

    expect(root.locator(".result")).to_have_text("= uint8 44")
    root.get_by_label("right type").select_option("int8")
    expect(root.locator(".result")).to_have_text("= int16 300")
    assert not notebook.errors


def test_an_arrays_cast_is_chosen_and_its_cells_give_their_bits(lab):
    notebook = lab.run(IMPORTS + "explore_dtype(np.arange(600.0).reshape(20, 30))")
    root = notebook.page.locator(".ndviz-dtypes")
    expect(root).to_contain_text("uint16 is the smallest that loses nothing")
    root.get_by_label("cast to").select_option("uint8")
    expect(root.locator(".counts")).to_contain_text("344 overflowed")
    index = root.get_by_label("index of the element")
    expect(index).to_have_value("19, 29")
    index.fill("0, 0")
    index.press("Enter")
    root.get_by_title("after [1, 2] = 32").click()
    expect(root.locator(".stored")).to_have_text("32")

    image = root.locator(".ndviz-panel td img").first
    box = image.bounding_box()
    image.click(position={"x": box["width"] - 2, "y": box["height"] - 2})
    expect(index).to_have_value("19, 29")
    expect(root.locator(".stored")).to_have_text("599")

    untrusted = lab.open(notebook.save())
    expect(untrusted.output(0)).to_contain_text("600 exact")
    assert not notebook.errors


def test_a_click_on_a_bit_counts_though_it_also_commits_the_number(lab):
    notebook = lab.run("import ndviz as nv\nnv.explore_dtype('float16')")
    root = notebook.page.locator(".ndviz-dtypes")
    root.get_by_label("number", exact=True).fill("0.25")
    root.get_by_label("sign bit 15: 0").click(delay=400)
    expect(root.locator(".stored")).to_have_text("-0.25")
