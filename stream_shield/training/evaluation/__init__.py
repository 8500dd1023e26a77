"""Tests a policy on recorded quotes, behind the whole engine, before it trades."""
