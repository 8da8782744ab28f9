"""Proposed rules, and contexts that the user gives."""
