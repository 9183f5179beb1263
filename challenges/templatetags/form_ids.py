"""Extends `{% csrf_token %}` to give every form a random id, by which a repeated post is recognised."""

import secrets

from django import template
from django.template.defaulttags import CsrfTokenNode
from django.utils.html import format_html

from challenges.repeated_posts import FORM_ID

register = template.Library()


@register.simple_tag(takes_context=True)
def csrf_token(context: template.Context) -> str:
    token = CsrfTokenNode().render(context)
    return format_html('{}<input type="hidden" name="{}" value="{}">', token, FORM_ID, secrets.token_hex(32))
