"""The methods that LaCIM is compared with."""
