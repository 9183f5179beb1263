"""The speed and reliability of servers: final outcomes, roll-ups, outages and the e-mails about them."""
