"""The layers of object detectors: anchors, proposals, pooling of regions, and suppression of overlapping boxes."""
