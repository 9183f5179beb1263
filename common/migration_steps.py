"""A migration operation for changes that touch no table."""

from django.db.migrations import SeparateDatabaseAndState
from django.db.migrations.state import ProjectState


class StateOnly(SeparateDatabaseAndState):
    """Applies its `state_operations` together. Django would otherwise build the models again after each one."""

    def state_forwards(self, app_label: str, state: ProjectState) -> None:
        vars(state).pop("apps", None)  # a cached property
        super().state_forwards(app_label, state)
