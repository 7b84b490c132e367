from django import forms

from memoryadmin.traces.models import MaskPattern, StorePattern, ToolMapping


class ToolMappingForm(forms.ModelForm[ToolMapping]):
    class Meta:
        model = ToolMapping
        fields = ["tool", "does", "content_path", "id_path", "hits_path"]
        labels = {
            "does": "What it does",
            "content_path": "Where the text is",
            "id_path": "Where the record's id is",
            "hits_path": "Where a search's results are",
        }
        help_texts = {
            "content_path": "Such as arguments.note, or arguments.notes[].text for each item of a "
            "list. For a search, within one result: body.",
            "id_path": "Such as result.ref. For a search, within one result: ref.",
            "hits_path": "Such as result.rows. Leave any path empty to try the usual names.",
        }


class StorePatternForm(forms.ModelForm[StorePattern]):
    class Meta:
        model = StorePattern
        fields = ["pattern", "store", "names_subject"]
        labels = {"store": "Name of the grouped store", "names_subject": "The * is the person's id"}
        help_texts = dict.fromkeys(fields, "")
        widgets = {"pattern": forms.TextInput({"placeholder": "user-*"})}


class MaskForm(forms.ModelForm[MaskPattern]):
    sample = forms.CharField(label="Try it on", required=False, max_length=2000, strip=False)

    class Meta:
        model = MaskPattern
        fields = ["label", "regex"]
        labels = {"regex": "Pattern, in RE2 syntax"}
        help_texts = dict.fromkeys(fields, "")
        widgets = {
            "label": forms.TextInput({"placeholder": "member number"}),
            "regex": forms.TextInput({"placeholder": r"M-\d{8}"}),
        }
