from django.db import migrations


def vouch_for_everybody(apps, schema_editor):  # type: ignore[no-untyped-def]
    """Every account so far was made by an invitation, and logs in without verifying."""
    address = apps.get_model("account", "EmailAddress")
    for user in apps.get_model("challenges", "User").objects.all():
        address.objects.get_or_create(user=user, email=user.email, defaults={"verified": True, "primary": True})


class Migration(migrations.Migration):
    dependencies = [("challenges", "0003_accounts"), ("account", "0009_emailaddress_unique_primary_email")]
    operations = [migrations.RunPython(vouch_for_everybody, migrations.RunPython.noop)]
