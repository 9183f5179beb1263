"""The testing page of the CTD track: one document of a learning corpus, sent to one bioc service and scored."""
