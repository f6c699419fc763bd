"""Loopback relays that make FFmpeg's outgoing connections, so that Python verifies each TLS peer.

FFmpeg cannot pin a certificate, and does not apply its TLS options to the segments of a playlist. It therefore speaks
plain HTTP or RTSP to a relay and is denied its own TLS protocol. A relay never holds a camera's password.
"""
