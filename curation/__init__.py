"""The Django app in which people annotate a corpus in rounds, and publish the result as gold."""
