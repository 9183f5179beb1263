"""The organizers' routes of the REST API. Serializers only read values; the functions that they call validate."""
