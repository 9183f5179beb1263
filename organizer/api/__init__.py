"""The organizers' routes of the REST API. Serializers only read values; the rules are in the functions they call."""
