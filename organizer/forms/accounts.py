"""Forms for changing, deleting, recovering and finding accounts."""

from django import forms


class PasswordForm(forms.Form):
    current_password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))


class AddressForm(PasswordForm):
    field_order = ["email"]
    email = forms.EmailField(label="New e-mail address", max_length=254)


class RecoveryForm(forms.Form):
    email = forms.EmailField(label="Their e-mail address", widget=forms.EmailInput({"list": "people"}))


class SearchForm(forms.Form):
    address = forms.CharField(required=False, max_length=254)
