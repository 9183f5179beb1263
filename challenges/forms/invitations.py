from django import forms
from django.contrib.auth.forms import BaseUserCreationForm
from django.http import QueryDict

from challenges.forms.accounts import Worded
from challenges.models import Invitation, User


class AccountForm(Worded, BaseUserCreationForm):
    """The account that an invitation makes."""

    password_label = "Password"

    class Meta:
        model = User
        fields = ["email"]

    def __init__(self, data: QueryDict | None, invitation: Invitation) -> None:
        # Anybody can sign up under any address. Until they verify it, it belongs to whoever is invited by it.
        unverified = User.objects.filter(email=invitation.email, emailaddress__verified=False, last_login=None)
        super().__init__(data, initial={"email": invitation.email}, instance=unverified.first())
        self.fields["email"].disabled = bool(invitation.email)

    def clean_email(self) -> str:
        email: str = self.cleaned_data["email"].lower()
        if User.objects.filter(email=email).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("This address has an account. Log in, then open the link again.")
        return email
