"""Protocols, guidelines and procedures: searching them, quoting them, and pre-screening against them."""
