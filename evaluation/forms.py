"""The forms that choose a phase and period, export rows, upload runs and start trials."""

from collections.abc import Mapping, Sequence
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.http import Http404, StreamingHttpResponse
from django.utils import timezone

from challenges.access import SignedInRequest
from challenges.models import Phase
from challenges.rate_limits import Rate, count_use
from common.downloads import stream_download
from common.form_errors import get_post_data
from common.time_fields import PeriodBoundField, PeriodFilterForm
from common.uploads import FilesField
from documents.models import CorpusMember, Dataset
from evaluation.access import ResultsReader
from evaluation.leaderboard.csv_exports import TABLES, stream_csv
from evaluation.performance.metrics import Scope, Selection
from evaluation.runs import uploads
from evaluation.runs.uploads import UploadConditions
from servers.models import Entry
from textmining.files.sources import Upload
from textmining.protocols.bioc import CATEGORIES
from textmining.providers import PROVIDERS

EXPORTS = Rate("exports", 60, 3600)
SHOWN_IDS = 3


class SelectionForm(PeriodFilterForm):
    phase = forms.ChoiceField(required=False)
    provider = forms.ChoiceField(
        label="Document source",
        choices=[("", "All"), *PROVIDERS.items()],
        required=False,
        error_messages={"invalid_choice": f"Give one of: {', '.join(PROVIDERS)}."},
    )
    since = PeriodBoundField(required=False)
    until = PeriodBoundField(required=False, closing=True)

    def __init__(
        self,
        query: Mapping[str, Any],
        phases: Sequence[Phase],
        *,
        default: Phase | None = None,
        together: bool = True,
        providers: bool = True,
    ) -> None:
        """With `together`, all phases can be chosen at once. A phase that is not offered gives a 404."""
        given = {name: query.get(name, "") for name in self.base_fields}
        if default and ("phase" not in query or not (together or given["phase"])):
            given["phase"] = default.slug
        super().__init__(given)
        self._phases = {phase.slug: phase for phase in phases}
        choices = [*([("", "All phases")] if together else []), *((slug, slug) for slug in self._phases)]
        if given["phase"] not in dict(choices):
            raise Http404
        self.fields["phase"] = forms.ChoiceField(choices=choices, required=False)
        if not providers:
            del self.fields["provider"]
        zone = timezone.get_current_timezone_name()
        self.fields["since"].label, self.fields["until"].label = f"From ({zone})", f"Until ({zone})"

    def selection(self) -> Selection:
        if not self.is_valid():
            raise ValidationError(self.errors.as_data())
        asked = self.cleaned_data
        scope = Scope(self._phases.get(asked["phase"]), asked["since"], asked["until"])
        return Selection(scope, asked.get("provider", ""))


def build_leaderboard_form(query: Mapping[str, Any], reader: ResultsReader) -> SelectionForm:
    """By default, choose the latest test phase that has begun, or else the latest phase that has begun."""
    phases = reader.phases()
    begun = [phase for phase in phases if phase.starts_at <= timezone.now()] or phases[:1]
    leading = max(begun, key=lambda phase: (phase.kind == Phase.Kind.TEST, phase.starts_at), default=None)
    return SelectionForm(query, phases, default=leading, together=bool(reader.user))


class ExportForm(SelectionForm):
    table = forms.ChoiceField(
        choices=[(name, name.capitalize()) for name in TABLES],
        error_messages=dict.fromkeys(("required", "invalid_choice"), f"Give one of: {', '.join(TABLES)}."),
    )
    server = forms.ChoiceField()
    field_order = ("table", "server")

    def __init__(self, query: Mapping[str, Any], reader: ResultsReader) -> None:
        super().__init__(query, reader.phases(), providers=False)
        self._reader, self._entries = reader, reader.own_entries()
        self.fields["server"] = forms.ChoiceField(
            choices=[("", "All"), *self._entries.values_list("pk", "server__name")],
            required=False,
            error_messages={"invalid_choice": "Give the id of a server whose requests you may see."},
        )

    def file(self) -> StreamingHttpResponse:
        selection, user = self.selection(), self._reader.user
        table, server = self.cleaned_data["table"], self.cleaned_data["server"]
        assert user
        count_use(EXPORTS, user.pk)
        entries = self._entries.filter(pk=server) if server else self._entries
        pieces = stream_csv(table, list(entries.values_list("pk", flat=True)), selection.scope, user)
        parts = [self._reader.challenge.slug, table, server and f"server-{server}", *selection.list_filename_parts()]
        return stream_download(pieces, "-".join(filter(None, parts)) + ".csv")


class _RunForm(forms.Form):
    # An .a2 file without events is empty.
    files = FilesField(label="Predictions", allow_empty_file=True, max_length=255)  # type: ignore[assignment]
    name = forms.CharField(max_length=120, required=False, help_text="Leave it empty to use the file's name.")

    def __init__(self, request: SignedInRequest, dataset: Dataset) -> None:
        super().__init__(get_post_data(request), request.FILES or None, initial=request.GET.dict())
        kind = dataset.task.kind
        self.fields["files"].help_text = f"{dataset.task.task_kind.upload_help} Also as .gz, .zip or .tar.gz."
        formats = [("", "Detect automatically"), *((name, name) for name in uploads.formats_for(kind))]
        self.fields["format"] = forms.ChoiceField(choices=formats, required=False)

    def clean_files(self) -> list[Upload]:
        return [Upload(file.name, file.read()) for file in self.cleaned_data["files"]]


class RunImportForm(_RunForm):
    origin = forms.CharField(max_length=120, help_text="Whose run it is, and from which challenge or paper.")


class RunUploadForm(_RunForm):
    purpose = forms.CharField(widget=forms.HiddenInput, required=False, max_length=16)

    def __init__(self, request: SignedInRequest, conditions: UploadConditions) -> None:
        super().__init__(request, conditions.dataset)
        self.initial["purpose"] = conditions.purpose
        if conditions.purpose == uploads.RunPurpose.FINAL:
            self.fields["name"].help_text += " The published table shows it."
        if len(conditions.teams) > 1:
            self.fields["team"] = forms.TypedChoiceField(choices=[(t.pk, t.name) for t in conditions.teams], coerce=int)
        replaceable = [(run.pk, run.name) for runs in conditions.uploaded.values() for run in runs]
        if replaceable or request.POST.get("replaces"):
            self.fields["replaces"] = forms.TypedChoiceField(
                label="Run to replace",
                choices=[("", "None"), *replaceable],
                coerce=int,
                empty_value=None,
                required=False,
                help_text="That run is withdrawn only if this one is accepted.",
            )


class TrialForm(forms.Form):
    document = forms.CharField(label="Document id", max_length=200)
    server = forms.TypedChoiceField(coerce=int)
    category = forms.ChoiceField(required=False)
    corpus = forms.ChoiceField(label="Learning corpus", required=False)

    def __init__(self, data: Any, initial: Any, services: dict[Entry, list[str]], datasets: list[Dataset]) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        categories = dict.fromkeys([*CATEGORIES.values(), *(name for types in services.values() for name in types)])
        choices: dict[str, list[tuple[Any, str]]] = {
            "server": [(entry.pk, f"{entry.server.name} ({', '.join(types)})") for entry, types in services.items()],
            "category": [("", "The server's own"), *((name, name) for name in categories)],
            "corpus": [("", "Any"), *((each.slug, each.slug) for each in datasets)],
        }
        for name, listed in choices.items():
            self.fields[name].choices = listed  # type: ignore[attr-defined]
        first = CorpusMember.objects.filter(corpus__in=[each.corpus_id for each in datasets[:1]]).order_by("position")
        examples = first.values_list("document__source_id", flat=True)[:SHOWN_IDS]
        self.fields["document"].help_text = f"Such as {', '.join(examples)}."
