"""The BeCalm protocol of BioCreative V.5 TIPS: our calls, the callback's bodies, its errors, and offsets."""

from textmining.protocols.becalm.protocol import BeCalm

__all__ = ["BeCalm"]
