from django import forms
from django.contrib.auth.forms import BaseUserCreationForm

from challenges.models import User


class AccountForm(BaseUserCreationForm):
    class Meta:
        model = User
        fields = ["email"]

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"].lower()
        if User.objects.filter(email=email).exists():
            raise forms.ValidationError("This address has an account. Log in, then open the link again.")
        return email


class TeamInvitationForm(forms.Form):
    team = forms.CharField(max_length=120, help_text="A new team's name, or an existing one's to add a member.")
