"""The Django app for the teams' annotation servers: their registration, keys, approval and history."""
