"""The routes of the organizers' pages, and of the pages that change or administer accounts."""

from django.urls import include, path

from organizer.accounts import ACCOUNT_ACTIONS
from organizer.entries import SERVER_DECISIONS, TEAM_DECISIONS
from organizer.views import accounts, admissions, corpora, schedule, setup

_SETUP = [
    path("", setup.overview, name="setup"),
    path("settings/", setup.edit_settings, name="challenge-settings"),
    path("new-phase/", setup.edit_phase, name="new-phase"),
    path("phases/<slug:phase_slug>/", setup.edit_phase, name="edit-phase"),
    path("phases/<slug:phase_slug>/publish/", setup.publish_phase, {"published": True}, name="publish-phase"),
    path("phases/<slug:phase_slug>/unpublish/", setup.publish_phase, {"published": False}, name="unpublish-phase"),
    path("phases/<slug:phase_slug>/delete/", setup.delete_phase, name="delete-phase"),
    path("new-task/", setup.edit_task, name="new-task"),
    path("tasks/<slug:task_slug>/", setup.edit_task, name="edit-task"),
    path("tasks/<slug:task_slug>/delete/", setup.delete_task, name="delete-task"),
    *(
        path(f"tasks/<slug:task_slug>/{verb}/", setup.set_task_flag, {"name": switch, "on": on}, name=name)
        for verb, switch, on, name in (
            ("publish", "published", True, "publish-task"),
            ("unpublish", "published", False, "unpublish-task"),
            ("publish-results", "results_published", True, "publish-task-results"),
            ("hide-results", "results_published", False, "hide-task-results"),
        )
    ),
    path("organizers/add/", setup.add_organizer, name="add-organizer"),
    path("organizers/remove/", setup.remove_organizer, name="remove-organizer"),
    path("upload/", corpora.new_import, {"source": "files"}, name="upload-corpus"),
    path("pubmed/", corpora.new_import, {"source": "pmids"}, name="import-pmids"),
    path("share/", corpora.new_import, {"source": "texts"}, name="share-texts"),
    path("imports/<int:import_id>/", corpora.import_report, name="import"),
    path("imports/<int:import_id>/cancel/", corpora.cancel_import, name="cancel-import"),
    path("corpora/<slug:corpus_slug>/", corpora.corpus, name="corpus"),
    path("corpora/<slug:corpus_slug>/settings/", corpora.edit_settings, name="corpus-settings"),
    path("corpora/<slug:corpus_slug>/gold/", corpora.new_import, {"source": "gold"}, name="correct-gold"),
    path("corpora/<slug:corpus_slug>/delete/", corpora.delete_corpus, name="delete-corpus"),
    path("new-window/", schedule.edit_window, name="new-window"),
    path("windows/<slug:window_slug>/", schedule.edit_window, name="edit-window"),
    path("windows/<slug:window_slug>/pause/", schedule.pause_window, {"paused": True}, name="pause-window"),
    path("windows/<slug:window_slug>/resume/", schedule.pause_window, {"paused": False}, name="resume-window"),
    path("windows/<slug:window_slug>/delete/", schedule.delete_window, name="delete-window"),
]
_ADMISSIONS = [
    path("", admissions.overview, name="admissions"),
    path("new-server/", admissions.enter_server, name="enter-server"),
    path("servers/<int:entry_id>/", admissions.edit_server, name="edit-entry"),
    path("types/<str:name>/accept/", admissions.accept_type, name="accept-proposed-type"),
    *(
        path(f"teams/<int:team_id>/{each}/", admissions.decide_on_team, {"decision": each}, name=f"{each}-team")
        for each in TEAM_DECISIONS
    ),
    *(
        path(f"servers/<int:entry_id>/{each}/", admissions.decide_on_server, {"decision": each}, name=f"{each}-entry")
        for each in SERVER_DECISIONS
    ),
]
urlpatterns = [
    path("account/address/", accounts.change_address, name="change-address"),
    path("account/address/<str:key>/", accounts.confirm_address, name="confirm-address"),
    path("account/delete/", accounts.delete_account, name="delete-account"),
    path("accounts/", accounts.account_list, name="accounts"),
    *(
        path(f"accounts/<int:user_id>/{action}/", accounts.manage_account, {"action": action}, name=f"{action}-account")
        for action in ACCOUNT_ACTIONS
    ),
    path("challenges/<slug:slug>/recover/", accounts.recover, name="recovery-link"),
    path("new-challenge/", setup.new_challenge, name="new-challenge"),
    path("challenges/<slug:slug>/setup/", include(_SETUP)),
    path("challenges/<slug:slug>/admissions/", include(_ADMISSIONS)),
    path("challenges/<slug:slug>/periods/", schedule.list_periods, name="periods"),
    path("challenges/<slug:slug>/periods/<int:gap_id>/end/", schedule.end_period, name="end-period"),
    path("challenges/<slug:slug>/periods/<int:gap_id>/withdraw/", schedule.withdraw_period, name="withdraw-period"),
    path("challenges/<slug:slug>/servers/<int:entry_id>/planned-load/", schedule.planned_load, name="planned-load"),
    path("challenges/<slug:slug>/audit/", setup.audit_log, name="audit-log"),
]
