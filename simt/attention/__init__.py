"""Choosing and running an attention kernel for a problem. docs/reference/kernels.md is the reference."""

from simt.attention.caches import check_cache, check_range
from simt.attention.planning import Plan, Stage, plan, scaled_dot_product_attention
from simt.attention.registry import register

__all__ = ["Plan", "Stage", "check_cache", "check_range", "plan", "register", "scaled_dot_product_attention"]
