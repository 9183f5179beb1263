"""The timing limits on which the roles must agree."""

from datetime import timedelta

# The dispatcher commits its claim on a request this long before sending it.
CLAIM_AHEAD = timedelta(seconds=0.6)
# A request that we cannot start within this time of its planned instant is void, so no burst follows our downtime.
MAX_LATENESS = timedelta(seconds=1)
# A change to the plan takes effect this much later, beyond anything already claimed.
REPLAN_MARGIN = timedelta(seconds=2)
# A window that starts this long after the planner first sees it loses no request.
START_MARGIN = REPLAN_MARGIN + timedelta(seconds=1)
# A stamp or result that is this overdue will never come. It exceeds the time that a look-up and a connect may take.
LOST_AFTER = timedelta(seconds=20)
# No request or heartbeat is open for longer: the longest deadline that a challenge may set, and a slow start.
LONGEST_OPEN = timedelta(hours=1) + LOST_AFTER
# For each document of a queue, unless its team lowers it.
QUEUE_TIME_LIMIT = timedelta(seconds=600)

CHECK_EVERY = timedelta(seconds=1)
# Claims pause then. If the check still comes within the spacing below, the pause costs no request.
CHECK_OVERDUE_AFTER = timedelta(seconds=1.5)
MAX_CHECK_SPACING = timedelta(seconds=2.5)
MAX_STALL = timedelta(seconds=0.5)
MAX_CLOCK_STEP = timedelta(seconds=0.1)
