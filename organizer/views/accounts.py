"""Pages for changing or deleting your account, and for administering other people's."""

from django.contrib import messages
from django.contrib.auth import logout
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.utils.http import urlencode
from django.views.decorators.http import require_POST

from challenges.access import SignedInRequest, open_organized_challenge
from challenges.audit import page_actor
from challenges.forms import AccountSearchForm, AddressChangeForm, PasswordForm, RecoveryForm
from common.form_errors import get_post_data, show_errors_on, show_outcome
from organizer import accounts

ACCOUNTS_PER_PAGE = 50


def change_address(request: SignedInRequest) -> HttpResponse:
    form = AddressChangeForm(get_post_data(request))
    if form.is_valid():
        email, password = form.cleaned_data["email"], form.cleaned_data["current_password"]
        with show_errors_on(form):
            if accounts.request_address_change(request.user, email, password, page_actor(request.user)):
                messages.success(request, "Your address is changed.")
            else:
                messages.success(request, f"To finish, open the link that we have sent to {email}.")
            return redirect("change-address")
    return render(request, "account/address.html", {"form": form})


def confirm_address(request: SignedInRequest, key: str) -> HttpResponse:
    if request.method != "POST":  # mail scanners open links
        return render(request, "account/address_confirm.html")
    with show_outcome(request, "Your address is changed."):
        accounts.confirm_address(request.user, key, page_actor(request.user))
    return redirect("change-address")


def delete_account(request: SignedInRequest) -> HttpResponse:
    form = PasswordForm(get_post_data(request))
    if form.is_valid():
        with show_errors_on(form):
            accounts.delete_account(request.user, form.cleaned_data["current_password"], page_actor(request.user))
            logout(request)
            messages.success(request, "Your account is deleted.")
            return redirect("home")
    return render(request, "account/delete.html", {"form": form})


def account_list(request: SignedInRequest) -> HttpResponse:
    users, form = accounts.accounts_managed_by(request.user), AccountSearchForm(request.GET)
    if form.is_valid():
        users = users.filter(email__contains=form.cleaned_data["address"].lower())
    pages = Paginator(users.prefetch_related("organized", "managed_projects"), ACCOUNTS_PER_PAGE)
    return render(request, "account/list.html", {"form": form, "page": pages.get_page(request.GET.get("page"))})


@require_POST
def manage_account(request: SignedInRequest, user_id: int, action: str) -> HttpResponse:
    user = get_object_or_404(accounts.accounts_managed_by(request.user), pk=user_id)
    with show_outcome(request, f"{user.email} is {action}d."):
        accounts.ACCOUNT_ACTIONS[action](user, page_actor(request.user))
    return redirect(f"{reverse('accounts')}?{urlencode({'address': user.email})}")


def recover(request: SignedInRequest, slug: str) -> HttpResponse:
    challenge = open_organized_challenge(request.user, slug)
    form, link = RecoveryForm(get_post_data(request)), ""
    if form.is_valid():
        with show_errors_on(form):
            link = accounts.make_recovery_link(challenge, form.cleaned_data["email"], page_actor(request.user))
    context = {
        "challenge": challenge,
        "form": form,
        "link": link,
        "people": accounts.get_challenge_users(challenge).order_by("email"),
    }
    return render(request, "account/recovery.html", context)
