"""Encoders, decoders and small heads. Their depth follows the size of the input."""
