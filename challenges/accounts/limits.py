"""Rate limits for logins, sign-ups and other account actions. docs/accounts.md lists them."""

from challenges.rate_limits import Rate

MINUTE, HOUR, DAY = 60, 3600, 86_400

# These are generous, because a workshop's participants share one network.
LOGINS_FROM_A_NETWORK = Rate("logins from your network", 100, 5 * MINUTE)
SIGN_UPS = Rate("sign-ups from your network", 60, HOUR)
RESETS = Rate("password resets from your network", 30, HOUR)
# The low limit counts each network separately, so that somebody else's guesses do not lock the owner out.
WRONG_PASSWORDS = Rate("wrong passwords for this account", 10, 15 * MINUTE)
LOGINS_TO_AN_ACCOUNT = Rate("logins to this account", 100, HOUR)
PASSWORD_CHANGES = Rate("attempts to change this account", 10, 15 * MINUTE)
ACCOUNT_MAILS = Rate("messages to this address", 5, HOUR)
INVITATIONS = Rate("invitations", 50, DAY)
