"""A page used as a browser without JavaScript would: a button sends its own form, and no other."""

from dataclasses import dataclass, field
from html.parser import HTMLParser
from urllib.parse import urljoin

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.cast import text_of


@dataclass
class Form:
    method: str
    action: str
    controls: list[dict] = field(default_factory=list)
    buttons: list[dict] = field(default_factory=list)


class Screen(HTMLParser):
    def __init__(self, member, page):
        super().__init__()
        self.client = member.client
        self._show(self.client.get(member.base + page, follow=True))

    def fills(self, **values):
        """Only what can be seen is typed into. A box takes True or False."""
        for name, value in values.items():
            shown = [c for f in self.forms for c in f.controls if c.get("type") != "hidden"]
            named = [control for control in shown if control.get("name") == name]
            if named[0].get("type") == "radio":
                for control in named:
                    control["checked"] = control["value"] == value
                continue
            [control] = named
            assert value in control.get("options", [value]), control
            control["checked" if control.get("type") == "checkbox" else "value"] = value
        return self

    def uploads(self, text):
        return self.fills(file=SimpleUploadedFile("list.csv", text.encode()))

    def offers(self, label):
        return [(f, b) for f in self.forms for b in f.buttons if b["text"].startswith(label)]

    def presses(self, label, nth=0):
        form, button = self.offers(label)[nth]
        values = {}
        for control in (*form.controls, button):
            is_off = control.get("type") in ("checkbox", "radio") and not control["checked"]
            if "name" in control and "disabled" not in control and not is_off:
                values.setdefault(control["name"], []).append(control["value"])
        self._show(getattr(self.client, form.method)(form.action, values, follow=True))
        return self

    def _show(self, response):
        assert response.status_code == 200
        self.url, self.text = response.wsgi_request.get_full_path(), text_of(response.text)
        self.forms, self._open = [], None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        given = {"value": "", "text": ""} | {name: value or "" for name, value in attributes}
        if tag == "form":
            action = urljoin(self.url, given.get("action", ""))
            self.forms.append(Form(given.get("method", "get"), action))
        elif tag == "option" and "options" in (self._open or {}):
            if not self._open["options"] or "selected" in given:
                self._open["value"] = given["value"]
            self._open["options"].append(given["value"])
        elif tag in ("input", "select", "textarea", "button") and self.forms:
            self._open = given | {"checked": "checked" in given}
            if tag == "select":
                self._open["options"] = []
            if given.get("type") == "checkbox":
                self._open["value"] = given["value"] or "on"
            form = self.forms[-1]
            (form.buttons if tag == "button" else form.controls).append(self._open)

    def handle_data(self, data):
        if self._open:
            self._open["text"] += data

    def handle_endtag(self, tag):
        if tag == "textarea":
            self._open["value"] = self._open["text"].removeprefix("\n")
        if tag in ("select", "textarea", "button"):
            self._open = None
