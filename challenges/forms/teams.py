"""Forms for naming a team, inviting people and asking to join a challenge."""

from typing import Any

from django import forms

from challenges.models import Challenge, Team, User
from common.stale_edits import EditForm


class TeamForm(EditForm, forms.Form):
    name = forms.CharField(label="Team name", max_length=120, help_text="Published results will show it.")


class ColleagueForm(forms.Form):
    email = forms.EmailField(label="Colleague's e-mail address", max_length=254)


class TeamInvitationForm(forms.Form):
    team = forms.CharField(max_length=120, help_text="A new team's name, or an existing one's to add a member.")


class _TeamChoice(forms.ModelChoiceField):
    def label_from_instance(self, obj: Team) -> str:
        return obj.name


class JoinForm(forms.Form):
    """Asks for one of the user's teams, or for the name of a new one."""

    team = _TeamChoice(Team.objects.none(), required=False, empty_label="A new team")
    name = forms.CharField(label="New team's name", max_length=120, required=False)

    def __init__(self, data: Any, user: User, challenge: Challenge, chosen: str | None) -> None:
        teams = user.teams.exclude(participations__challenge=challenge).order_by("name")
        super().__init__(data, initial={"team": chosen or teams.first()})
        if teams:
            self.fields["team"].queryset = teams  # type: ignore[attr-defined]
            self.fields["name"].help_text = "Only for a new team."
        else:
            del self.fields["team"]
            self.fields["name"] = TeamForm().fields["name"]

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data.get("team")) == bool(self.cleaned_data["name"]):
            self.add_error("name", "Either choose one of your teams, or choose a new team and name it.")
