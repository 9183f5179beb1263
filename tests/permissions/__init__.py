"""Tests that request every route as every role, to check who may see and change what."""
