"""Marker panels: the combiroc method of Ferrari et al. 2025, with held-out validation."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submodules=["plots"],
    submod_attrs={
        "cell_types": ["Panels", "find_panels"],
        "cells": ["expression_table"],
        "cuts": ["Roc"],
        "model": ["Model", "fit_model"],
        "panel": ["Panel", "find_panel"],
        "rank": ["holding", "markers_of", "rank_combinations", "signal_threshold"],
        "read": ["read_table"],
        "recommend": ["recommend_panels"],
        "signature": ["candidate_signature", "random_set_scores", "signature_score"],
        "statistics": ["class_statistics", "marker_statistics"],
        "transfer": ["transfer_models"],
    },
)
