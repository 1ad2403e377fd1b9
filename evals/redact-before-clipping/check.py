from types import SimpleNamespace

from lessonloop.extract.preview import preview

SECRET = "z" * 30
redactor = SimpleNamespace(for_model=lambda text: text.replace(SECRET, "<SECRET_1>"))
shown = preview(redactor, f"the server refused {SECRET} twice")
assert shown.startswith("the server")
assert "zz" not in shown
